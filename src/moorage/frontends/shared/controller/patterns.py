"""Regular expressions that come from users or from the cloud."""

from typing import Any


def compiled(pattern: str) -> Any:
    """None if it is not one. The syntax is Go's, and no pattern can make a match hang."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        return None
