"""What a front end hands to the engine for one pass."""

from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

from moorage.model.marks import Owner
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Stack
from moorage.model.step import Step


class LedgerStore(Protocol):
    """Wherever the owner's ledger is kept: an annotation, a status, a file."""

    def load(self) -> str | None: ...

    async def save(self, text: str) -> None:
        """Stores the text, and returns only when it would survive a crash."""


class Unstored:
    """A ledger store that is only memory, for an owner that no longer exists or for a dry run."""

    def __init__(self, text: str | None = None) -> None:
        self._text = text

    def load(self) -> str | None:
        return self._text

    async def save(self, text: str) -> None:
        self._text = text


class Job(Struct, frozen=True):
    """One owner, with how to build its Stack, where its ledger is kept, and whom to tell."""

    owner: Owner
    build: Callable[[Snapshot], Stack]  # pure; may be run several times, and may raise Halt
    ledger: LedgerStore
    wake: Callable[[], None] = lambda: None  # asks for another pass
    leaving: bool = False  # the Stack wants nothing, and Ready lets the owner go
    # Returns all besides the cloud that `build` reads, so that it need not run while that is equal; or None.
    inputs: Callable[[], object] = lambda: None
    stores_last_ledger: bool = False  # the caller stores `Report.ledger`, with whatever else it writes then
    paused: Callable[[], bool] = lambda: False  # asked before each write
    superseded: Callable[[], bool] = lambda: False  # likewise: the owner has begun to leave since
    accepted: Callable[[Step], None] = lambda step: None  # told of each write at once; a pass can be long
