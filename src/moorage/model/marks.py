"""The mark: the only proof that a resource is ours. It travels in the call that creates the resource.

    moorage:1:SCOPE:OWNER:UID:KEY

`1` is the format's version, and a mark with a higher one counts as somebody else's. Names enter as hashes (SHA-256
in lower-case base32), so that a mark fits the tightest limit, Nova's 60 characters for a tag, and holds nothing that
a filter would read as a wildcard or a separator.

Octavia and Nova carry the mark as a tag. A load balancer or a server also has the tags `moorage:1` and
`moorage:1:SCOPE:OWNER`, to be found by. Neutron takes no tags in a create, so there the mark ends the description, in
square brackets, as it does for volumes. For secrets and server groups it ends the name. A floating IP that gets its
mark later gets it as a tag, which overrides the description's: on ML2/OVN an update of any field interrupts traffic.

On a shared load balancer each owner has its own mark, with the key `lb` for the holder and `guest` for the rest. A
floating IP that is to outlive its owner also has the tag `moorage-keep`. One that is lent to a Gateway keeps its
mark, and has the tag `moorage-loan:LENDER:BORROWER` with the `OWNER` of each.
"""

import base64
import functools
import hashlib
import re
import sys
from collections.abc import Collection, Iterable

from msgspec import Struct

from moorage.model import owners
from moorage.model.owners import OwnerKind

PREFIX = "moorage:"
FORMAT_TAG = "moorage:1"
TEXT_LIMIT = 255  # of a name or a description, in every service

_KEY = r"[a-z0-9.-]{1,16}"
_MARK = re.compile(rf"moorage:1:([a-z2-7]{{12}}):([a-z][a-z2-7]{{12}}):([a-z2-7]{{6}}):({_KEY})")
_SCOPE_AS_ID = re.compile(r"moorage:1:([a-z2-7]{12})")
_FILTER_TAG = re.compile(r"moorage:1(:[a-z2-7]{12}:[a-z][a-z2-7]{12})?")
_ANY_FORMAT = re.compile(r"moorage:[0-9]+(:|\Z)")  # a user's `moorage:production` is none of ours
_SUFFIX = re.compile(r" ?\[(moorage:[0-9]+:[^\s\[\]]+)\]\Z")


class Mark(Struct, frozen=True, order=True):
    scope: str  # 12 characters of a hash of the cluster's id
    owner: str  # a letter for the kind of owner, and 12 characters of a hash of kind, namespace and name
    uid: str  # 6 characters of a hash of the owner's UID. A successor of the same name inherits
    key: str  # the logical key, or its hash if it is longer than 16 characters or not plain

    def __str__(self) -> str:
        return f"{self.owner_tag}:{self.uid}:{self.key}"

    @property
    def owner_tag(self) -> str:
        """What all marks of one owner share. A same-named successor has the same, and so inherits."""
        return f"{FORMAT_TAG}:{self.scope}:{self.owner}"


UNREADABLE = Mark("?", "?", "?", "?")
"""Stands for a mark of a later format: somebody's, and certainly not ours."""


def split_label(label: str) -> tuple[str, str]:
    """Returns the kind and the key in an owner's label."""
    kind, _, key = label.partition(" ")
    return kind, key


class Owner(Struct, frozen=True):
    """What resources are made for, in the hashed form of its marks."""

    scope: str
    hash: str
    uid: str
    label: str  # for people, such as "Service default/web"

    @classmethod
    def of(cls, cluster_id: str, kind: OwnerKind, namespace: str, name: str, uid: str) -> "Owner":
        return cls(
            scope=scope_of(cluster_id),
            hash=kind.letter + digest(f"{kind.letter}/{namespace}/{name}", 12),
            uid=digest(uid, 6),
            label=f"{kind.title} {namespace}/{name}" if namespace else f"{kind.title} {name}",
        )

    @property
    def kind(self) -> OwnerKind | None:
        """Its kind, or None for one that a later release has added."""
        return owners.BY_LETTER.get(self.hash[0])

    @property
    def tag(self) -> str:
        return f"{FORMAT_TAG}:{self.scope}:{self.hash}"

    def mark(self, key: str) -> Mark:
        return Mark(self.scope, self.hash, self.uid, short(key))

    def made(self, mark: Mark) -> bool:
        return mark.owner == self.hash and mark.scope == self.scope


@functools.lru_cache(maxsize=8192)  # every pass asks again for those of its owner
def digest(text: str, length: int) -> str:
    return base64.b32encode(hashlib.sha256(text.encode()).digest()[:15]).decode().lower()[:length]


def scope_of(cluster_id: str) -> str:
    """The scope that marks hold for a cluster's id."""
    known = _SCOPE_AS_ID.fullmatch(cluster_id)
    return known[1] if known else digest(cluster_id, 12)


def id_of(scope: str) -> str:
    """An id that has this scope, for a cluster whose own is lost: a hash cannot be reversed."""
    return f"{FORMAT_TAG}:{scope}"


@functools.lru_cache(maxsize=4096)
def short(key: str) -> str:
    """A logical key as marks and ledgers hold it: itself if it is short and plain, or else its hash."""
    return key if re.fullmatch(_KEY, key) else digest(key, 16)


def in_tags(tags: Iterable[str]) -> tuple[Mark, ...]:
    return tuple(_parse(tag) for tag in tags if _ANY_FORMAT.match(tag) and not _FILTER_TAG.fullmatch(tag))


def in_text(text: str) -> tuple[Mark, ...]:
    found = _SUFFIX.search(text)
    return (_parse(found[1]),) if found else ()


def as_tags(mark: Mark) -> list[str]:
    """The tags of a root resource. Tag filters match whole tags, so each way to search needs its own."""
    return [FORMAT_TAG, mark.owner_tag, str(mark)]


def as_suffix(text: str, mark: Mark | None) -> str:
    """`text` with `mark` in place of any that it had, cut so that the whole mark fits."""
    text = _SUFFIX.sub("", text)
    if mark is None:
        return text
    suffix = f" [{mark}]"
    return (text[: TEXT_LIMIT - len(suffix)] + suffix).lstrip()


def retagged(tags: Iterable[str], marks: Collection[Mark]) -> list[str]:
    """`tags` with exactly these marks, where UNREADABLE stands for those that it has of a later format."""
    later = (UNREADABLE,) if UNREADABLE in marks else None
    kept = [tag for tag in tags if tag and (not _ANY_FORMAT.match(tag) or in_tags([tag]) == later)]
    return list(dict.fromkeys(kept + [tag for mark in marks if mark != UNREADABLE for tag in as_tags(mark)]))


def _parse(text: str) -> Mark:
    found = _MARK.fullmatch(text)
    return Mark(*map(sys.intern, found.groups())) if found else UNREADABLE
