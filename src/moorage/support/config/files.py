"""Reads configuration files as people save them, and remembers which were read."""

import io
import json
import os
import re
from collections.abc import Mapping, Sized
from pathlib import Path

from moorage.support.errors import UserError

SIZE_LIMIT = 1024 * 1024  # what a Kubernetes Secret can hold
INVISIBLE = re.compile(r"[^\S \t\r\n]|[\u200b-\u200f\ufeff]")  # what pasting from a web page brings along


class Files:
    """Reads this machine's text files, and lists them in `read` so that they can be watched."""

    def __init__(self) -> None:
        self.read: list[Path] = []
        self.environment: Mapping[str, str] = os.environ  # which may name more of them

    def exists(self, path: str) -> bool:
        return os.path.isfile(path)  # noqa: PTH113 (unlike pathlib's, it takes a closed folder as "not here")

    def content(self, path: Path, limit: int) -> bytes:
        return read_bytes(path, limit)

    def text(self, path: Path | str, what: str, limit: int = SIZE_LIMIT) -> str:
        """Returns the text of a file. `what` names it in the error if it cannot be read."""
        try:
            path = Path(path).expanduser()
            data = self.content(path, limit)
        except OSError as error:
            raise UserError(f"cannot read {what} {str(path)!r}: {error.strerror}") from None
        except (ValueError, RuntimeError):  # a NUL, or the home of a user who does not exist
            raise UserError(f"cannot read {what} {str(path)!r}: not a valid path") from None
        self.read.append(path)
        return decode(data, str(path), limit)


def read_bytes(path: Path, limit: int = SIZE_LIMIT) -> bytes:
    """Reads a file, but never further than the limit. Raises `OSError` or `UserError`."""
    with path.open("rb") as file:
        data = file.read(limit + 1)
    check_size(data, str(path), limit)
    return data


def check_size(data: Sized, source: str, limit: int = SIZE_LIMIT) -> None:
    if len(data) > limit:
        raise UserError(f"{source} is larger than the limit of {limit // 2**20} MiB")


def without_invisible(text: str) -> str:
    """Returns the text with plain spaces for odd ones, and without the characters that have no width."""
    return INVISIBLE.sub(lambda odd: " " if odd[0].isspace() else "", text)


def is_blank(text: str) -> bool:
    """Whether a text shows nothing. `echo "$UNSET" | base64` and its like leave a line end for no value."""
    return not INVISIBLE.sub("", text).strip()


def decode(data: bytes, source: str, limit: int = SIZE_LIMIT) -> str:
    """Returns the text of a file in a Unicode encoding, without a byte order mark and with plain line ends."""
    check_size(data, source, limit)
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{source}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None
