"""Carries one fact from a plan to its apply: which load balancers, pools and policies are to be deleted.

A parent in ERROR lets none of its children be deleted, and Terraform deletes children first. Such a child may
leave the state only if the parent goes in the same run. Terraform tells a provider that in the plan alone, and
starts another process for the apply, so the plan leaves an empty file for each parent in Terraform's data folder.
Without the file, the child's delete fails and it stays in the state.
"""

import contextlib
from pathlib import Path
from urllib.parse import quote


class PlannedDeletions:
    """The ids that the last plan deletes, as a set that outlives the process."""

    def __init__(self, data_folder: Path) -> None:
        self._folder = data_folder / "moorage-deletions"

    def __contains__(self, id: object) -> bool:
        return self._file(str(id)).exists()

    def add(self, id: str) -> None:
        with contextlib.suppress(OSError):  # a folder that cannot be written must not fail a plan
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file(id).touch()

    def discard(self, id: str) -> None:
        with contextlib.suppress(OSError):
            self._file(id).unlink()

    def _file(self, id: str) -> Path:
        return self._folder / f"id-{quote(id, safe='')[:200]}"
