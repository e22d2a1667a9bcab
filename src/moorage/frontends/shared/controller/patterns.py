"""Regular expressions that come from users or from the cloud."""

from typing import Any


def compiled(pattern: str) -> Any:
    """Compiles a pattern, or returns None if it is none. The syntax is Go's, and no match can hang."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        return None
