"""What the builder of a group is told of the cluster."""

from collections.abc import Callable

from msgspec import Struct

from moorage.clients.kube.objects import Service
from moorage.frontends.ingress.groups import ClassByName
from moorage.frontends.shared.controller.sources import MemberSources
from moorage.frontends.shared.controller.tls.bundles import Bundles
from moorage.support.config import CloudConfig


class BuildInputs(Struct, frozen=True):
    """All that a group's Stack depends on, besides its Ingresses and the cloud."""

    config: CloudConfig  # its [LoadBalancer] section holds the settings for Ingresses
    cluster: str
    members: MemberSources
    service: Callable[[str, str], Service | None]
    class_by_name: ClassByName
    bundles: Bundles
    is_taken: Callable[[str, str], bool]  # whether a namespace other than this one publishes this address
