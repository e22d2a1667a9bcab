"""What a Gateway last had that was accepted, as JSON in its annotation `moorage/last-accepted`.

A slip in a Gateway or its class must cost no traffic, and its Routes, Pods, grants and certificates go on changing
meanwhile. So they are served from this. Users can edit it, so it opens no port and never says who may connect.
"""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from moorage.frontends.gateway.objects import Gateway, ListenerSpec
from moorage.frontends.gateway.settings import LAST_ACCEPTED, Parameters


class LastAccepted(Struct, frozen=True):
    listeners: tuple[ListenerSpec, ...]  # as its spec had them
    defaults: dict[str, str]  # the parameters of its class
    proxy: bool  # whether that class had a proxy


def text(gateway: Gateway, parameters: Parameters) -> str:
    record = LastAccepted(gateway.spec.listeners, dict(parameters.defaults), parameters.proxy)
    return msgspec.json.encode(record, order="sorted").decode()


def of(gateway: Gateway) -> LastAccepted | None:
    try:
        return msgspec.json.decode(gateway.metadata.annotations.get(LAST_ACCEPTED, ""), type=LastAccepted)
    except msgspec.DecodeError:
        return None


def parameters_for(gateway: Gateway, of_class: Parameters) -> Parameters:
    """Returns the parameters to serve a Gateway by. They keep their `problem`."""
    last = of(gateway) if of_class.problem else None
    return (
        replace(of_class, defaults={**of_class.defaults, **last.defaults}, proxy=last.proxy)
        if last
        else of_class
    )
