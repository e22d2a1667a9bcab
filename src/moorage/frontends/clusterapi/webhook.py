"""The webhook that the API server calls: conversion between the two shapes, and CAPO's validation paths."""

import asyncio
import logging
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web
from msgspec import Struct

from moorage.frontends.clusterapi.api import conversion, fields
from moorage.frontends.clusterapi.api.objects import OpenStackCluster, OpenStackMachine
from moorage.frontends.shared.controller import serving
from moorage.frontends.shared.controller.process import Process

log = logging.getLogger(__name__)

CAPOS_CERTIFICATES = Path("/tmp/k8s-webhook-server/serving-certs")
BODY_LIMIT = 64 * 2**20  # a whole list may be converted in one call

_VALIDATED: dict[str, type[OpenStackCluster | OpenStackMachine]] = {
    each.KIND: each for each in (OpenStackCluster, OpenStackMachine)
}


class _Request(Struct, rename="camel"):
    uid: str
    desired_api_version: str = msgspec.field(default="", name="desiredAPIVersion")
    objects: list[dict[str, Any]] = []
    object: dict[str, Any] | None = None
    old_object: dict[str, Any] | None = None


class _Review(Struct, rename="camel"):
    api_version: str
    kind: str
    request: _Request


def converted(request: _Request) -> dict[str, Any]:
    """Returns the response to a ConversionReview."""
    version = request.desired_api_version.rpartition("/")[2]
    try:
        objects = [conversion.convert(each, version) for each in request.objects]
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        return {"result": {"status": "Failure", "message": str(error)}}
    return {"result": {"status": "Success"}, "convertedObjects": objects}


def admitted(request: _Request) -> dict[str, Any]:
    """Returns the response to an AdmissionReview.

    It refuses at once the edits that the controller would refuse later.
    """
    shape = _VALIDATED.get(str((request.object or {}).get("kind")))
    if shape and request.old_object:
        old, new = (msgspec.convert(each, shape) for each in (request.old_object, request.object))
        if old.spec != new.spec and (problem := fields.edited(new)):
            return {"allowed": False, "status": {"code": 422, "message": problem.message}}
    return {"allowed": True}


def application() -> web.Application:
    """Returns the web application that answers both kinds of review."""

    async def answer(request: web.Request) -> web.Response:
        try:
            review = msgspec.json.decode(await request.read(), type=_Review)
            response = (converted if request.path == "/convert" else admitted)(review.request)
        except (msgspec.MsgspecError, RecursionError) as error:
            raise web.HTTPBadRequest(text=f"not a review: {error}") from None
        body = {"apiVersion": review.api_version, "kind": review.kind}
        return web.json_response({**body, "response": {"uid": review.request.uid, **response}})

    found = web.Application(client_max_size=BODY_LIMIT)
    found.router.add_post("/convert", answer)
    # CAPO's webhook configurations fail closed, so where they are left installed their paths have to answer.
    found.router.add_post("/{path:(?:validate|mutate)-infrastructure-[a-z0-9-]+}", answer)
    return found


async def serve(process: Process) -> None:
    """Serves the webhook until it is cancelled.

    Standbys do so too, since the Service sends calls to every replica.
    """
    options = process.options
    folder = options.webhook_cert_dir or CAPOS_CERTIFICATES
    if not options.webhook_port:
        return
    if not options.webhook_cert_dir and not (folder / "tls.crt").exists():
        log.warning(
            "without --webhook-cert-dir there is no conversion webhook, so only one API version works"
        )
        return
    tls = serving.tls_from_files(folder / "tls.crt", folder / "tls.key")
    async with serving.listening(application(), options.bind_address, options.webhook_port, tls):
        # Our own caches may need conversions, and a Service sends nothing to a Pod that is not ready.
        process.ready()
        await asyncio.Event().wait()
