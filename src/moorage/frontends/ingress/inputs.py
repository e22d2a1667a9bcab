"""What the builder of an Ingress is told of the cluster."""

from collections.abc import Callable

from msgspec import Struct

from moorage.clients.kube.objects import Service
from moorage.frontends.ingress.certificates import Bundle
from moorage.frontends.shared.controller.backends import Backends
from moorage.support.config import CloudConfig


class BuildInputs(Struct, frozen=True):
    """All that an Ingress's Stack depends on, besides the Ingress and the cloud."""

    config: CloudConfig  # its [LoadBalancer] section holds the settings for Ingresses
    cluster: str
    nodes: Backends
    service: Callable[[str, str], Service | None]
    bundle: Callable[[str, str], Bundle | str | None]
    certificate_names: Callable[[str], tuple[str, ...] | None]  # by a bundle's key, if they are known
    is_taken: Callable[[str, str], bool]  # whether a namespace other than this one publishes this address
