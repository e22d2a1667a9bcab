"""The loops that serve each kind of object, and the credentials that they use."""
