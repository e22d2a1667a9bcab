"""A note of each create, made before it is sent, so that a run that is killed leaves nothing unaccounted for.

Each process has a folder below Terraform's data folder, which it keeps locked, and a file there for each create. A
note goes when its resource is known to be in the state: when Terraform ends in good order after hearing of it, or
when a later run shows us its id. What an unlocked folder still holds is therefore in no state, and the next create
with the same arguments takes it over.

A provider is not told a resource's address, so a digest of the arguments stands for it. No argument is stored but
the name. If the folder cannot be written, there are no notes.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import re
import secrets
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from moorage.frontends.terraform import values
from moorage.frontends.terraform.resource import ManagedType
from moorage.frontends.terraform.values import State

if TYPE_CHECKING:
    from moorage.engine.direct import Attempt

_VERSION = 1


@dataclass
class Note:
    """One create, as it is stored."""

    type: str
    name: str
    digest: str
    import_id: str  # with ID in place of an id that is not known
    sent_at: float = 0.0
    before: list[str] = field(default_factory=list)
    id: str = ""
    missed: bool = False  # a later run has been through the state without meeting it
    version: int = _VERSION


class Journal:
    """This process's notes, and those that earlier ones have left."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._own = folder / secrets.token_hex(8)
        self._lock: int | None = None
        self._left: dict[str, dict[Path, Note]] = defaultdict(dict)  # by type
        self._delivered: list[Path] = []

    def open(self) -> None:
        """Reads the notes of the processes that have ended."""
        for run in sorted(self._folder.glob("*")):
            with contextlib.suppress(OSError):
                os.close(_locked(run))
                for path in sorted(run.glob("*.json")):
                    if note := _read(path):
                        self._left[note.type][path] = note

    def left(self) -> Iterator[tuple[Path, Note]]:
        for notes in self._left.values():
            yield from notes.items()

    def has_left(self, resource: ManagedType) -> bool:
        return bool(self._left[resource.name])

    def in_state(self, resource: ManagedType, state: State, *, imported: bool = False) -> None:
        """Notes that the state has this resource, so that no create may take it over."""
        notes = self._left[resource.name]
        for path, note in list(notes.items()):
            id = resource.cloud_id(state)
            same = note.import_id == resource.import_id({"id": id}, state)
            if same or (imported and not note.id and note.name == resource.title(state)):
                del notes[path]
                _remove(path)
            elif not note.id and id not in note.before:
                note.before.append(id)
                _store(path, note)

    def entry(self, resource: ManagedType, planned: State, project: str) -> Entry:
        """Returns the journal of one create, with the note of an earlier one that had the same arguments."""
        note = Note(resource.name, resource.title(planned), _digest(resource, planned, project), "")
        path, notes = self._own / f"{secrets.token_hex(8)}.json", self._left[resource.name]
        self._hold()
        # Those with an id go first, so that a twin's resource is not taken for a candidate of one without.
        for old in sorted(
            (each for each in notes if notes[each].digest == note.digest), key=lambda each: not notes[each].id
        ):
            del notes[old]
            with contextlib.suppress(OSError):  # another configuration of this provider has taken it
                old.rename(path)
                note = _read(path) or note
                note.before += [each.id for each in notes.values() if each.id]
                break
        return Entry(path, note, resource, planned)

    def delivered(self, entry: Entry) -> None:
        """Notes that Terraform is being told the id. It may yet die before it stores the state."""
        self._delivered.append(entry.path)

    def release(self) -> None:
        """Lets the next run read our notes."""
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def close(self) -> None:
        """Ends a run that Terraform has ended in good order."""
        for path in self._delivered:
            _remove(path)
        for path, note in self.left():
            if not note.missed and path.exists():
                note.missed = True
                _store(path, note)
        self.release()
        with contextlib.suppress(OSError):
            self._own.rmdir()

    def _hold(self) -> None:
        if self._lock is None:
            with contextlib.suppress(OSError):
                self._own.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._lock = _locked(self._own)


class Entry:
    """The engine's `Journal` for one create."""

    def __init__(self, path: Path, note: Note, resource: ManagedType, planned: State) -> None:
        from moorage.engine.direct import Attempt

        self.path = path
        self._note = note
        self._resource = resource
        self._planned = planned
        self.earlier = Attempt(note.sent_at, frozenset(note.before), note.id) if note.sent_at else None

    def write(self, attempt: Attempt | None) -> None:
        if attempt is None:
            _remove(self.path)
            return
        note = self._note
        note.sent_at, note.before, note.id = attempt.sent_at, sorted(attempt.before), attempt.id
        note.import_id = self._resource.import_id({"id": attempt.id or "ID"}, self._planned)
        _store(self.path, note)


def folder_in(data_folder: Path) -> Path:
    """Returns the folder for the state in use. One data folder can serve several workspaces, backends and modules."""
    workspace, backend = os.environ.get("TF_WORKSPACE", ""), None
    with contextlib.suppress(OSError):
        workspace = workspace or (data_folder / "environment").read_text().strip()
    with contextlib.suppress(OSError, ValueError, LookupError):
        backend = json.loads((data_folder / "terraform.tfstate").read_bytes())["backend"]["config"]
    module = os.path.relpath(Path.cwd(), data_folder.absolute())
    which = values.json_text([workspace or "default", backend, module])
    return data_folder / "moorage-journal" / hashlib.sha256(which.encode()).hexdigest()[:12]


def run_is_partial() -> bool:
    """Says whether Terraform was told to look at only a part of the state, or at another. It tells no provider."""
    words = [text for name, text in os.environ.items() if name.startswith("TF_CLI_ARGS")]
    with contextlib.suppress(OSError):
        words += os.fsdecode(Path(f"/proc/{os.getppid()}/cmdline").read_bytes()).split("\0")
    return bool(re.search(r"(^|\s)--?(target|exclude|state)\b", " ".join(words)))


def _digest(resource: ManagedType, planned: State, project: str) -> str:
    """Returns a digest of the arguments. If any is a secret, it is one that makes guessing slow."""
    arguments = {name: value for name, value in planned.items() if name != "timeouts"}
    text = values.pack([resource.name, project, arguments])
    if any(
        each.sensitive and values.known(planned[each.name]) and planned[each.name]
        for each in resource.attributes
    ):
        return hashlib.scrypt(text, salt=project.encode(), n=2**14, r=8, p=1, dklen=32).hex()
    return hashlib.sha256(text).hexdigest()


def _locked(folder: Path) -> int:
    """Returns a descriptor that holds the folder's lock, or raises `OSError` if a process has it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _read(path: Path) -> Note | None:
    with contextlib.suppress(OSError, ValueError, TypeError):
        note = Note(**json.loads(path.read_bytes()))
        return note if note.version == _VERSION else None
    return None


def _store(path: Path, note: Note) -> None:
    with contextlib.suppress(OSError):
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(asdict(note)))
        draft.replace(path)


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
