"""Other people's text, made safe to show."""


def printable(text: str) -> str:
    """Escapes whatever could move the cursor, start a new line or reverse the writing direction."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def shortened(text: str, limit: int) -> str:
    """Returns at most `limit` bytes of UTF-8, ending in "..." if anything was cut."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return data.decode()
    return data[: limit - 3].decode(errors="ignore") + "..."
