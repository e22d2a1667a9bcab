"""Logs as text or as JSON lines. Fields travel in `extra`: `log.info("created", extra={"owner": key})`."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Literal, TextIO

from moorage.support.telemetry.text import printable

LogFormat = Literal["text", "json"]

# Manifests written for OCCM pass --v=1 or --v=2 as a matter of course; 4 is its level for debugging.
DEBUG_VERBOSITY = 4

_STANDARD = frozenset(vars(logging.makeLogRecord({}))) | {"message", "asctime"}


def configure(format: LogFormat = "text", verbosity: int = 0, stream: TextIO | None = None) -> None:
    """Sets up logging. Libraries stay at warnings whatever the verbosity, since their debug output holds tokens."""
    handler = logging.StreamHandler(stream or sys.stderr)
    handler.setFormatter(JsonFormatter() if format == "json" else TextFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("moorage").setLevel(logging.DEBUG if verbosity >= DEBUG_VERBOSITY else logging.INFO)


class TextFormatter(logging.Formatter):
    """One line for each record. Only a traceback adds more, and those are indented."""

    def format(self, record: logging.LogRecord) -> str:
        words = [_time(record), f"{record.levelname:<7}", printable(record.getMessage())]
        words += [f"{name}={_word(str(value))}" for name, value in _fields(record).items()]
        trace = self.formatException(record.exc_info).split("\n") if record.exc_info else []
        return "\n    ".join([" ".join(words), *map(printable, trace)])


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        for name, value in _fields(record).items():
            entry.setdefault(name, value)
        return json.dumps(entry, default=str)


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def _fields(record: logging.LogRecord) -> dict[str, object]:
    return {
        name: value for name, value in vars(record).items() if name not in _STANDARD and value is not None
    }


def _word(text: str) -> str:
    if text and text.isprintable() and not any(each in text for each in ' "='):
        return text
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'
