"""One request, sent once: measured, and its failure given a meaning."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from moorage.clients.openstack.classify import READS, classify, one_line
from moorage.clients.openstack.decoding import json_object
from moorage.clients.openstack.limiter import retry_after
from moorage.model.apis import CloudApi
from moorage.model.refusal import CloudError, Meaning
from moorage.model.step import Content
from moorage.support.clock import Clock
from moorage.support.http import Request, Response, Transport, TransportError
from moorage.support.telemetry.metrics import Metrics

_SECRET_FIELDS = ("password", "secret", "payload", "user_data", "adminPass")
_UPLOAD_TIMEOUT = 24 * 3600.0  # a file may have any size, so its caller sets the limit


class Call(Struct, frozen=True):
    """A request to a service, before it is authorised."""

    api: CloudApi
    method: str
    url: str
    label: str  # in metrics
    body: object = None
    headers: Mapping[str, str] = {}
    collection: str = ""  # the key of the reply's rows, if it is a list
    raw: bool = False  # the reply's body is no JSON, or there is none

    @property
    def reads(self) -> bool:
        """Whether it changes nothing, and so may be repeated."""
        return self.method in READS

    def __repr__(self) -> str:
        return f"{self.method} {urlsplit(self.url).path or '/'}"


class Reply(Struct, frozen=True):
    """A successful reply."""

    body: dict[str, Any]  # {} when there is none
    headers: Mapping[str, str] = {}
    request_id: str = ""
    content: bytes = b""  # of a raw call


class Refusal(CloudError):
    """A CloudError as this package sees it: `status` is 0 if no reply came."""

    status = 0

    @property
    def transient(self) -> bool:
        """Whether the same request might well work in a moment."""
        uncertain = self.meaning in (Meaning.UNAVAILABLE, Meaning.UNKNOWN_RESULT)
        return uncertain and not 300 <= self.status <= 404


class Wire(Struct, frozen=True):
    """Turns calls into HTTP requests, and their responses into replies or refusals."""

    transport: Transport
    clock: Clock
    metrics: Metrics
    timeout: float
    user_agent: str

    async def send(self, call: Call, authorization: Mapping[str, str]) -> Reply:
        """Sends the call once, and returns its reply or raises a `Refusal`."""
        request = self._request(call, authorization)
        started = self.clock.monotonic()
        try:
            reply = self._read(call, await self._exchange(call, request), authorization)
        except Refusal:
            self.metrics.api_call(call.label, self.clock.monotonic() - started, True)
            raise
        self.metrics.api_call(call.label, self.clock.monotonic() - started, False)
        return reply

    def _request(self, call: Call, authorization: Mapping[str, str]) -> Request:
        content = _content(call.body)
        own = {"Accept": "application/json", "User-Agent": self.user_agent}
        headers = {**own, **content.headers, **call.headers, **authorization}
        for name, value in (*content.headers.items(), *call.headers.items()):
            if not re.fullmatch(r"[!-9;-~]+", name) or not value.isprintable():
                raise Refusal(
                    Meaning.INVALID,
                    call.api,
                    one_line(f"not sent: no header can be {name}, or have its value"),
                )
        timeout = _UPLOAD_TIMEOUT if content.file else self.timeout
        return Request(call.method, call.url, headers, content.data or None, timeout, content.file)

    async def _exchange(self, call: Call, request: Request) -> Response:
        try:
            return await self.transport.send(request)
        except TransportError as error:
            meaning = Meaning.UNKNOWN_RESULT if error.sent and not call.reads else Meaning.UNAVAILABLE
            detail = f"{call.api.name} at {urlsplit(call.url).netloc} did not answer {call!r}: {error}"
            raise Refusal(meaning, call.api, one_line(detail)) from None

    def _read(self, call: Call, response: Response, authorization: Mapping[str, str]) -> Reply:
        status, headers = response.status, response.headers
        request_id = one_line(
            headers.get("x-openstack-request-id") or headers.get("x-compute-request-id", "")
        )
        if 200 <= status < 300 and call.raw:
            return Reply({}, headers, request_id, response.body)
        if 200 <= status <= 300:  # a list of versions comes as 300
            body = json_object(response.body, call.collection)
            bodiless = not call.reads and (status in (202, 204) or response.body.strip() in (b"", b"null"))
            if (body is not None or bodiless) and (status < 300 or call.label == "version_list"):
                return Reply(body or {}, headers, request_id)
            meaning = Meaning.UNAVAILABLE if call.reads else Meaning.UNKNOWN_RESULT
            text = "the reply is not what the API defines; a proxy may have answered"
        else:
            meaning, complaint = classify(call.api, call.method, response)
            text = f"{complaint.code}: {complaint.text}" if complaint.code else complaint.text
            if 300 < status < 400:
                text = f"a redirect to {headers.get('location', 'nowhere')}, which is not followed"
        text = one_line(text, [*_secrets(call.body), *authorization.values()])
        refusal = Refusal(
            meaning,
            call.api,
            f"{call.api.name} answered {status} to {call!r}" + (f": {text}" if text else ""),
            request_id=request_id,
            retry_after=retry_after(response, self.clock),
        )
        refusal.status = status
        raise refusal


def _content(body: object) -> Content:
    if body is None or isinstance(body, Content):
        return body or Content()
    return Content(msgspec.json.encode(body), headers={"Content-Type": "application/json"})


def _secrets(body: object) -> Iterable[str]:
    if isinstance(body, dict):
        for key, value in body.items():
            if key in _SECRET_FIELDS and isinstance(value, str):
                yield value
            yield from _secrets(value)
