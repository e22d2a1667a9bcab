"""Every kind of resource that we read or write, each described once.

A `Kind` in any module of this package is registered by being there. Code that needs "all kinds that ..." asks the
functions below each time, and keeps no list of its own.
"""

import importlib
import pkgutil

from moorage.model.kind import Kind, MarkIn, Parent

_MODULES = [importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]

BY_NAME: dict[str, Kind] = {
    kind.name: kind for module in _MODULES for kind in vars(module).values() if isinstance(kind, Kind)
}
"""The registry. A test adds a kind with `monkeypatch.setitem(kinds.BY_NAME, kind.name, kind)`."""


def every() -> list[Kind]:
    return list(BY_NAME.values())


def with_marks() -> list[Kind]:
    """Returns the kinds to list in order to find all that owners have: those with a mark and no parent."""
    return [kind for kind in every() if kind.mark is not MarkIn.NOWHERE and not kind.parents]


def always_present() -> list[Kind]:
    """Returns the kinds of which every project has one, so that an empty list shows a credential to be blind."""
    return [kind for kind in every() if kind.always_present]


def children(kind: Kind) -> list[tuple[Kind, Parent]]:
    """Returns the kinds directly below this one, each with its link to it."""
    return [(each, each.parents[0]) for each in every() if each.parents and each.parents[0].kind is kind]
