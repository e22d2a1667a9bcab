"""The command line. Modules here import the rest of the program only once a command runs."""
