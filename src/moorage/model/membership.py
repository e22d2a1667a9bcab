"""The annotation `moorage/member-of`, which says in JSON of which group an Ingress is a member.

One without it is the founder of the group that has its own name. Each policy of any other member has that member's
name as its description. Users can edit the annotation, so it names no namespace: a group is of the object's own, or
is shared by the consent of a class.
"""

import functools
from collections.abc import Mapping

import msgspec
from msgspec import Struct

ANNOTATION = "moorage/member-of"


class Membership(Struct, frozen=True, omit_defaults=True):
    group: str  # the name that enters the marks
    shared: bool = False  # it spans namespaces, and has none
    asked: str = ""  # the name that the object gave when it joined, if any
    leads: bool = False  # its annotations are the group's settings
    inherited: dict[str, str] = {}  # the group's settings, so that they outlast the member that gave them

    def namespace(self, own: str) -> str:
        """Returns the group's namespace, given the object's."""
        return "" if self.shared else own

    def encode(self) -> str:
        return msgspec.json.encode(self, order="deterministic").decode()


def of(annotations: Mapping[str, str]) -> Membership | None:
    """Returns the membership in these annotations, or None if there is none that can be read."""
    return _decoded(annotations[ANNOTATION]) if ANNOTATION in annotations else None


@functools.lru_cache(maxsize=4096)
def _decoded(text: str) -> Membership | None:
    try:
        found = msgspec.json.decode(text, type=Membership)
    except (msgspec.MsgspecError, RecursionError):
        return None
    return found if found.group and "/" not in found.group else None
