"""The tags that a Service asks for beside Moorage's own."""

from collections.abc import Mapping

from moorage.frontends.services.names import PREFIX
from moorage.frontends.shared.controller.annotations import Annotations
from moorage.model import marks
from moorage.model.kind import Kind
from moorage.model.kinds.octavia import LISTENER, LOAD_BALANCER, POOL
from moorage.model.reasons import Reason

MOST_TAGS = 50

_ANNOTATIONS = {LOAD_BALANCER: "load-balancer-tags", LISTENER: "listener-tags", POOL: "pool-tags"}


def asked_for(given: Annotations) -> Mapping[Kind, tuple[str, ...]]:
    """Returns the usable tags of each kind that has any."""
    found = {kind: _usable(given, name) for kind, name in _ANNOTATIONS.items() if given.has(name)}
    return {kind: tags for kind, tags in found.items() if tags}


def _usable(given: Annotations, name: str) -> tuple[str, ...]:
    tags: list[str] = []
    for tag in dict.fromkeys(filter(None, map(str.strip, given.text(name).split(",")))):
        if len(tags) == MOST_TAGS:
            given.notice(
                Reason.ANNOTATION_IGNORED, f"{given.full(name)}: only the first {MOST_TAGS} tags count."
            )
            break
        if objection := _objection(tag):
            given.notice(
                Reason.ANNOTATION_IGNORED, f"{given.full(name)}: {tag[:80]!r} {objection}, and is left out."
            )
        else:
            tags.append(tag)
    return tuple(tags)


def _objection(tag: str) -> str:
    if tag.startswith(PREFIX) or not marks.retagged([tag], ()):
        return "would pass for a proof of ownership"
    return f"is longer than {marks.TEXT_LIMIT} characters" if len(tag) > marks.TEXT_LIMIT else ""
