"""The key that encrypts a state in an object store. It is an age identity, so age's own program can use it too."""

import contextlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path

import pyrage

from moorage.clients.objects.folder import explained
from moorage.support.config.files import Files, without_invisible
from moorage.support.errors import UserError

VARIABLE = "MOORAGE_STATE_KEY"


class StateKey:
    """The identities in `$MOORAGE_STATE_KEY`, or else in a file. The first encrypts, and any of them decrypts."""

    def __init__(self, environment: Mapping[str, str], say: Callable[[str], None]) -> None:
        base = environment.get("XDG_CONFIG_HOME", "")
        self._file = (Path(base) if base.startswith("/") else Path.home() / ".config") / "moorage/state.key"
        self._given = environment.get(VARIABLE)
        self._source = str(self._file) if self._given is None else f"${VARIABLE}"
        self._say = say
        self._identities = self._read()

    def encrypt(self, data: bytes) -> bytes:
        """Returns the data encrypted. The first use makes a key if there is none."""
        if not self._identities:
            self._make()
        return bytes(pyrage.encrypt(data, [self._identities[0].to_public()]))

    def decrypt(self, data: bytes, what: str) -> bytes:
        if not self._identities:
            raise UserError(f"{what} is encrypted; put its key into ${VARIABLE} or {self._file}")
        try:
            return bytes(pyrage.decrypt(data, self._identities))
        except (pyrage.DecryptError, OSError) as error:
            if "No matching keys" in str(error):
                raise UserError(f"the key in {self._source} is not the one that opens {what}") from None
            raise UserError(f"{what} is damaged ({error}); delete it to go back to the one before") from None

    def _read(self) -> list[pyrage.x25519.Identity]:
        if self._given is None and not self._file.exists():
            return []
        text = Files().text(self._file, "the state's key") if self._given is None else self._given
        words = [
            word for line in without_invisible(text).splitlines() for word in line.partition("#")[0].split()
        ]
        with contextlib.suppress(pyrage.IdentityError):
            if words:
                return [pyrage.x25519.Identity.from_str(word) for word in words]
        raise UserError(f"{self._source} must hold an age key, which begins with AGE-SECRET-KEY-1")

    def _make(self) -> None:
        with explained(f"write {self._file}"), contextlib.suppress(FileExistsError):
            self._file.parent.mkdir(0o700, parents=True, exist_ok=True)
            with os.fdopen(os.open(self._file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                print(pyrage.x25519.Identity.generate(), file=file, flush=True)
                os.fsync(file.fileno())
            self._say(
                f"The state is encrypted with a new key, which is in {self._file}. Keep a copy somewhere safe: "
                f"without it, neither the state nor a backup can be read. Others put it into ${VARIABLE}."
            )
        self._identities = self._read()
