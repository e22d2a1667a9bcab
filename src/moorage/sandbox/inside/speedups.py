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
    """Stops oslo.policy from looking for changed files before each check, of which Neutron makes one for each field."""
    from oslo_policy.policy import Enforcer

    load = Enforcer.load_rules

    def load_rules(self: Any, force_reload: bool = False) -> None:
        if force_reload or not self.rules or getattr(self, "loaded", None) != len(self.registered_rules):
            load(self, force_reload)
            self.loaded = len(self.registered_rules)

    Enforcer.load_rules = load_rules


def load_relations_by_key() -> None:
    """Loads relations by key and not by subquery, which SQLAlchemy builds anew each time.

    Call it before the models load.
    """
    from sqlalchemy.orm import RelationshipProperty, strategies

    RelationshipProperty.strategy_for(lazy="subquery")(strategies._SelectInLoader)


def remember_signatures() -> None:
    """Caches Pecan's inspection of functions, which it repeats for each request."""
    from pecan import util

    inspect = functools.lru_cache(maxsize=4096)(util._getargspec)
    util._getargspec = lambda method: inspect(getattr(method, "__func__", method))


def keep_amphora_certificate() -> None:
    """Reuses one certificate for all amphorae. Octavia would make an RSA key for each, though none is used."""
    from octavia.certificates.generator.local import LocalCertGenerator

    generate = functools.cache(LocalCertGenerator.generate_cert_key_pair)
    LocalCertGenerator.generate_cert_key_pair = staticmethod(lambda cn, validity: generate("any", validity))


def keep_network_driver() -> None:
    """Reuses one network driver.

    Octavia would build one for each task and member, and each asks Neutron for its extensions.
    """
    from octavia.common import utils

    utils.get_network_driver = functools.cache(utils.get_network_driver)


def remember_sdk_fields() -> None:
    """Caches the fields of each class of the SDK, which searches for them several times for each object."""
    sdk = importlib.import_module("openstack.resource").Resource
    search = sdk._attributes_iterator.__func__
    found: Any = functools.cache(lambda *arguments, **options: tuple(search(*arguments, **options)))
    sdk._attributes_iterator = classmethod(found)


def remember_reads(app: WSGIApplication) -> WSGIApplication:
    """Wraps an API so that it repeats its answers to GETs until the next write.

    Octavia asks Neutron for the same subnet once for each member. The service must take one request at a time, and
    its data must change only by its own API.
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
