"""What a leader says of itself so that commands need no flags: the JSON annotation `moorage/settings` of its Lease.

It holds no secret: of cloud.conf it has all but [Global], and of the credentials only where they are. Each leader
writes it anew, and the commands refuse a version that they do not know.
"""

import logging

import msgspec
from msgspec import Struct

from moorage.clients.kube import reviews
from moorage.clients.kube.errors import KubeError
from moorage.frontends.shared.controller.options import Options
from moorage.frontends.shared.controller.process import Process
from moorage.support.config import CloudConfig

log = logging.getLogger(__name__)

ANNOTATION = "moorage/settings"
VERSION = 1

# The flags that bear on which owners there are, and on what each wants.
FLAGS = (
    *("controllers", "cluster-name", "cluster-id", "load-balancer-class", "namespace", "watch-filter"),
    *("configure-cloud-routes", "allocate-node-cidrs", "cluster-cidr"),
)
_SECTIONS = (
    "load_balancer",
    "load_balancer_classes",
    "networking",
    "route",
    "metadata",
    "moorage",
    "ingress",
)


class Source(Struct, frozen=True, omit_defaults=True):
    """Where the credentials are: the Pod, and within it the paths."""

    pod: str = ""
    cloud_config: str = ""
    ingress_config: str = ""
    files: tuple[str, ...] = ()  # those two, and all that they lead to


class Announcement(Struct, frozen=True, kw_only=True):
    version: int
    flags: dict[str, str]  # those that bear on owners
    settings: dict[str, object]  # by section, with `_` in the keys of cloud.conf
    credentials: Source  # the Pod, and the paths within it

    @classmethod
    def of(cls, options: Options, config: CloudConfig, pod: str) -> "Announcement":
        values = {name: getattr(options, name.replace("-", "_")) for name in FLAGS}
        values["controllers"] = ",".join(options.controllers)
        files = tuple(map(str, config.files))
        source = Source(pod, str(options.cloud_config or ""), str(options.config or ""), files)
        # With --os-cloud, the files alone would yield other credentials than those in use.
        source = Source() if options.os_cloud else source
        return cls(
            version=VERSION,
            flags={name: str(value) for name, value in values.items() if value not in (None, "")},
            settings={name: msgspec.to_builtins(getattr(config, name)) for name in _SECTIONS},
            credentials=source,
        )

    def config(self) -> CloudConfig:
        """Returns the settings, without credentials. Raises `msgspec.ValidationError`."""
        return msgspec.convert(
            {name: self.settings[name] for name in _SECTIONS if name in self.settings}, CloudConfig
        )


async def make(process: Process, config: CloudConfig) -> None:
    """Has the announcement written with the next renewal of the Lease."""
    try:
        pod = await reviews.own_pod(process.api) if process.options.leader_elect else ""
    except KubeError as error:
        log.info("commands will not find this controller's credentials: %s", error)
        pod = ""
    process.announce(
        {ANNOTATION: msgspec.json.encode(Announcement.of(process.options, config, pod)).decode()}
    )
