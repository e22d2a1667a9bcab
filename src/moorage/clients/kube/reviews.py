"""Asks the API server who somebody is, and what they may do."""

import asyncio
import hashlib
from enum import Enum, auto
from typing import Any

from msgspec import field

from moorage.clients.kube.api import Api
from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.objects import Model, Object, ResourceType, key_of
from moorage.support.clock import Clock

REMEMBERED = 256  # tokens
ALLOWED_FOR = 120.0  # seconds, after which a right that was taken away counts
DENIED_FOR = 10.0
AT_ONCE = 4  # reviews, since anybody who reaches the port can cause one

_POD_NAME = "authentication.kubernetes.io/pod-name"


class _User(Model, frozen=True):
    username: str = ""
    uid: str = ""
    groups: tuple[str, ...] = ()
    extra: dict[str, tuple[str, ...]] = field(default_factory=dict)


class _Answer(Model, frozen=True):
    authenticated: bool = False
    allowed: bool = False
    user: _User = _User()
    user_info: _User = _User()


class _Review(Object, frozen=True):
    status: _Answer = _Answer()


def _type(group: str, kind: str) -> ResourceType[_Review]:
    return ResourceType(f"{group}.k8s.io", "v1", f"{kind.lower()}s", kind, False, _Review)


TOKEN_REVIEWS = _type("authentication", "TokenReview")
SELF_REVIEWS = _type("authentication", "SelfSubjectReview")
ACCESS_REVIEWS = _type("authorization", "SubjectAccessReview")


class Verdict(Enum):
    ALLOWED = auto()
    UNKNOWN_TOKEN = auto()
    FORBIDDEN = auto()


class Reviewer:
    """Decides whether a bearer token may get a path, by the cluster's own rules for `nonResourceURLs`."""

    def __init__(self, api: Api, clock: Clock, path: str) -> None:
        self._api = api
        self._clock = clock
        self._path = path
        self._verdicts: dict[bytes, tuple[Verdict, float]] = {}  # with their ends, by the token's hash
        self._slots = asyncio.Semaphore(AT_ONCE)

    async def verdict(self, token: str) -> Verdict:
        """Raises `KubeError` if the API server cannot or will not say."""
        if not (token and token.isascii()):
            return Verdict.UNKNOWN_TOKEN
        key = hashlib.sha256(token.encode()).digest()
        verdict, until = self._verdicts.get(key, (Verdict.UNKNOWN_TOKEN, 0.0))
        if self._clock.monotonic() < until:
            return verdict
        if self._slots.locked():
            raise KubeError(Failure.UNAVAILABLE, "too many tokens are being reviewed")
        async with self._slots:
            verdict = await self._review(token)
        if len(self._verdicts) >= REMEMBERED:  # a refusal ends soonest, and so goes first
            del self._verdicts[min(self._verdicts, key=lambda each: self._verdicts[each][1])]
        lasts = ALLOWED_FOR if verdict is Verdict.ALLOWED else DENIED_FOR
        self._verdicts[key] = verdict, self._clock.monotonic() + lasts
        return verdict

    async def _review(self, token: str) -> Verdict:
        found = (await self._api.create(TOKEN_REVIEWS, "", {"spec": {"token": token}})).status
        if not found.authenticated:
            return Verdict.UNKNOWN_TOKEN
        user = found.user
        asked: dict[str, Any] = {
            "user": user.username,
            "uid": user.uid,
            "groups": user.groups,
            "extra": user.extra,
        }
        asked["nonResourceAttributes"] = {"path": self._path, "verb": "get"}
        answer = await self._api.create(ACCESS_REVIEWS, "", {"spec": asked})
        return Verdict.ALLOWED if answer.status.allowed else Verdict.FORBIDDEN


async def own_pod(api: Api) -> str:
    """Returns the key of the Pod that our token is bound to, if any. The hostname may be the Node's."""
    user = (await api.create(SELF_REVIEWS, "", {})).status.user_info
    namespace = user.username.removeprefix("system:serviceaccount:").partition(":")[0]
    return next((key_of(namespace, name) for name in user.extra.get(_POD_NAME, ())), "")
