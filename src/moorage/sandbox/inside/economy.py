# mypy: disable-error-code="import-not-found, import-untyped", allow-subclassing-any, allow-untyped-decorators
"""Spares the services work whose result cannot have changed. Their answers stay the same."""

import functools
import importlib
import time
import uuid
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import webob

READ_LIFETIME = 10.0  # seconds for which a remembered answer may outlive its token
MOST_READS = 1000


def load_policies_once() -> None:
    """oslo.policy looks for changed files before each check, and Neutron makes a check for each field."""
    from oslo_policy.policy import Enforcer

    load = Enforcer.load_rules

    def load_rules(self: Any, force_reload: bool = False) -> None:
        if force_reload or not self.rules or getattr(self, "loaded", None) != len(self.registered_rules):
            load(self, force_reload)
            self.loaded = len(self.registered_rules)

    Enforcer.load_rules = load_rules


def load_relations_by_key() -> None:
    """Some relations are loaded by subquery, which SQLAlchemy builds anew each time. Call before import."""
    from sqlalchemy.orm import RelationshipProperty, strategies

    RelationshipProperty.strategy_for(lazy="subquery")(strategies._SelectInLoader)


def remember_signatures() -> None:
    """Pecan inspects several functions for each request, and defines a new class for each result."""
    from pecan import util

    inspect = functools.lru_cache(maxsize=4096)(util._getargspec)
    util._getargspec = lambda method: inspect(getattr(method, "__func__", method))


def keep_amphora_certificate() -> None:
    """Octavia makes an RSA key for each amphora's agent, and the sandbox has no agents."""
    from octavia.certificates.generator.local import LocalCertGenerator

    generate = functools.cache(LocalCertGenerator.generate_cert_key_pair)
    LocalCertGenerator.generate_cert_key_pair = staticmethod(lambda cn, validity: generate("any", validity))


def keep_network_driver() -> None:
    """Octavia builds one for each task and each member, and each asks Neutron for its extensions."""
    from octavia.common import utils

    utils.get_network_driver = functools.cache(utils.get_network_driver)


def remember_sdk_fields() -> None:
    """The SDK, with which Octavia calls Neutron, searches a class for its fields several times per object."""
    sdk = importlib.import_module("openstack.resource").Resource
    search = sdk._attributes_iterator.__func__
    found: Any = functools.cache(lambda *arguments, **options: tuple(search(*arguments, **options)))
    sdk._attributes_iterator = classmethod(found)


def remember_reads(app: WSGIApplication) -> WSGIApplication:
    """For a service that takes one request at a time, and whose data changes only by its own API.

    Octavia asks Neutron for the same subnet once for each member.
    """
    answers: dict[object, tuple[float, Any]] = {}

    def remembering(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = webob.Request(environ)
        if request.method != "GET":
            answers.clear()
            return app(environ, start_response)
        key = (request.url, *(request.headers.get(name) for name in ("X-Auth-Token", "Accept")))
        expires, response = answers.get(key, (0.0, None))
        if time.monotonic() < expires:
            response.headers["X-Openstack-Request-Id"] = f"req-{uuid.uuid4()}"
        else:
            response = request.get_response(app)
            if len(answers) >= MOST_READS:
                answers.clear()
            if response.status_code == 200:
                answers[key] = time.monotonic() + READ_LIFETIME, response
        start_response(response.status, list(response.headerlist))
        return [response.body]

    return remembering
