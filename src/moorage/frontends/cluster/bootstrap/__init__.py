"""What a server is told when it is made. Start at `userdata`; `bootstrap.sh` then runs on the server."""
