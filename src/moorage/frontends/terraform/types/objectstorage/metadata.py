"""Metadata, which Swift takes as headers."""

from moorage.model.kind import Row


def metadata_headers(of: str, old: Row | None, new: Row | None) -> Row:
    """Returns the headers that set metadata. An empty one removes its key."""
    changes = {key.lower(): "" for key in old or {}} | {
        key.lower(): value for key, value in (new or {}).items()
    }
    return {f"x-{of}-meta-{key}": value for key, value in changes.items()}
