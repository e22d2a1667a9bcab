"""The one exception that is shown to people as it is."""


class UserError(Exception):
    """Something that the user can put right. Its text names the cause and holds no secret."""
