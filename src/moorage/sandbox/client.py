"""A plain JSON client for OpenStack and Kubernetes, independent of the ones that the engine uses."""

import contextlib
import http.client
import json
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode, urlsplit

from moorage.support.errors import UserError


@dataclass(frozen=True)
class JsonReply:
    status: int
    body: Any  # decoded if it is JSON, else bytes
    headers: http.client.HTTPMessage


class HttpError(UserError):
    def __init__(self, method: str, url: str, reply: JsonReply) -> None:
        super().__init__(f"{method} {url} got {reply.status}: {reply.body}")
        self.status = reply.status
        self.body = reply.body


class Client:
    """Calls one base URL. `request` returns any reply; the verbs return its body, and raise `HttpError` from 400 up."""

    def __init__(
        self, url: str, headers: Callable[[], Mapping[str, str]] = dict, tls: ssl.SSLContext | None = None
    ) -> None:
        self.url = url
        self._headers = headers
        self._tls = tls

    def request(self, method: str, path: str, body: Any = None, headers: Mapping[str, str] = {}) -> JsonReply:
        url = urlsplit(self.url)
        sent = {"Accept": "application/json", **self._headers()}
        if body is not None and not isinstance(body, bytes):
            body, sent["Content-Type"] = json.dumps(body).encode(), "application/json"
        connection = (
            http.client.HTTPSConnection(url.netloc, timeout=300, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(url.netloc, timeout=300)
        )
        with contextlib.closing(connection):
            connection.request(method, url.path + path, body, {**sent, **headers})
            response = connection.getresponse()
            content = response.read()
        is_json = content and "json" in response.headers.get("Content-Type", "")
        return JsonReply(response.status, json.loads(content) if is_json else content, response.headers)

    def expect(self, method: str, path: str, body: Any = None, headers: Mapping[str, str] = {}) -> JsonReply:
        """Returns the reply, or raises `HttpError` if its status is 400 or more."""
        reply = self.request(method, path, body, headers)
        if reply.status >= 400:
            raise HttpError(method, self.url + path, reply)
        return reply

    def get(self, path: str, /, **query: Any) -> Any:
        return self.expect("GET", f"{path}?{urlencode(query, doseq=True)}" if query else path).body

    def post(self, path: str, body: Any = None) -> Any:
        return self.expect("POST", path, body).body

    def put(self, path: str, body: Any = None) -> Any:
        return self.expect("PUT", path, body).body

    def patch(self, path: str, body: Any) -> Any:
        """A JSON merge patch, as Kubernetes takes it."""
        return self.expect("PATCH", path, body, {"Content-Type": "application/merge-patch+json"}).body

    def delete(self, path: str) -> Any:
        return self.expect("DELETE", path).body
