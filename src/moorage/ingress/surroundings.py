"""What the builder of an Ingress is told of the cluster."""

from collections.abc import Callable

from msgspec import Struct

from moorage.config import CloudConfig
from moorage.controller.backends import Backends
from moorage.ingress.certificates import Bundle
from moorage.kube.objects import Service


class Surroundings(Struct, frozen=True):
    """All that an Ingress's Stack depends on, besides the Ingress and the cloud."""

    config: CloudConfig  # its [LoadBalancer] section holds the settings for Ingresses
    cluster: str
    nodes: Backends
    service: Callable[[str, str], Service | None]
    bundle: Callable[[str, str], Bundle | str | None]
    is_taken: Callable[[str, str], bool]  # whether a namespace other than this one publishes this address
