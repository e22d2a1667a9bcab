"""Finds the running controllers by what they announce on their Leases, so that a command needs no flags.

Only the Leases of one namespace are trusted, by default kube-system. Whoever may write one chooses which
resources `gc` judges, and to which cloud a Secret of the cluster is sent.
"""

import logging
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from moorage.clients.kube.api import Api
from moorage.clients.kube.objects import LEASES, Lease
from moorage.frontends.operations import pod_files
from moorage.frontends.shared.controller import announcement, flags
from moorage.frontends.shared.controller.announcement import Announcement, Source
from moorage.frontends.shared.controller.options import Options
from moorage.support.config import CloudConfig, Credentials, load
from moorage.support.errors import UserError

log = logging.getLogger(__name__)

RUNNING_WITHIN = 120.0  # seconds since the last renewal, which leaves room for clocks that disagree


class UnreadableSettings(UserError):
    """A controller has announced settings, and so the defaults would be wrong, but they cannot be used."""


class Controller(Struct, frozen=True):
    """The flags and settings with which a command looks at the cluster."""

    options: Options
    config: CloudConfig
    lease: str = ""  # the key of the one that it was found by
    secrets: tuple[str, ...] = ()  # the keys of those that its credentials came from
    lacks_credentials: str = ""  # why


class _Found(Struct, frozen=True):
    lease: Lease
    announced: Announcement
    options: Options
    config: CloudConfig

    @property
    def renewed(self) -> float:
        text = self.lease.spec.renew_time
        return datetime.fromisoformat(text).timestamp() if text else 0.0

    def is_running(self, now: float) -> bool:
        return bool(self.lease.spec.holder_identity) and now - self.renewed < RUNNING_WITHIN


async def find(api: Api, arguments: Sequence[str], own: Credentials | None, now: float) -> list[Controller]:
    """Returns the controllers that these flags choose, with those flags in place of theirs.

    Without the user's `own` credentials, each gets its own if they can be read.
    """
    asked, given = flags.parse(arguments), flags.names_in(arguments)
    leases = await api.list(LEASES, asked.leader_elect_resource_namespace or "kube-system")
    named = (each for each in leases if asked.leader_elect_resource_name in ("", each.metadata.name))
    found = sorted(filter(None, map(_read, named)), key=lambda each: -each.renewed)
    # If none serves what is asked for, the user wants to see what it would do.
    chosen = [each for each in found if _serves(each.options, asked, given)] or found[:1]
    running = [each for each in chosen if each.is_running(now)]
    for each in (each for each in chosen if each not in running):
        left_out = f"; to see its owners, give --leader-elect-resource-name={each.lease.metadata.name}"
        log.warning("no controller holds the Lease %s%s", each.lease.key, left_out if running else "")

    controllers, named_controllers = [], asked.controllers if "controllers" in given else ()
    for each, options in _without_repeats(running or chosen, arguments, named_controllers):
        controller = Controller(options, each.config, each.lease.key)
        if own:
            controller = replace(controller, config=replace(each.config, credentials=own))
        elif options.own_credentials:
            controller = await _with_credentials(api, controller, each.announced.credentials)
        controllers.append(controller)
    return controllers


def _read(lease: Lease) -> _Found | None:
    if not (text := lease.metadata.annotations.get(announcement.ANNOTATION)):
        return None
    try:
        announced = msgspec.json.decode(text, type=Announcement)
        if announced.version != announcement.VERSION:
            raise UserError("they are those of a later release")
        return _Found(lease, announced, flags.parse(_arguments(announced)), announced.config())
    except (msgspec.MsgspecError, UserError) as error:
        raise UnreadableSettings(
            f"cannot use the settings on the Lease {lease.key}: {error}; give --cloud-config"
        ) from None


def _arguments(announced: Announcement) -> list[str]:
    return [f"--{name}={announced.flags[name]}" for name in announcement.FLAGS if name in announced.flags]


def _serves(options: Options, asked: Options, given: set[str]) -> bool:
    return (
        ("controllers" not in given or not set(options.controllers).isdisjoint(asked.controllers))
        and ("load-balancer-class" not in given or options.load_balancer_class == asked.load_balancer_class)
        and (not (asked.namespace and options.namespace) or options.namespace == asked.namespace)
    )


def _without_repeats(
    found: Sequence[_Found], arguments: Sequence[str], named: tuple[str, ...]
) -> Iterator[tuple[_Found, Options]]:
    """Yields each with its options. Where two have served the same owners, the one that ran last counts."""
    served = set[tuple[str, ...]]()
    for each in found:
        options = flags.parse([*_arguments(each.announced), *arguments])
        wanted = named or each.options.controllers
        wanted = tuple(filter(each.options.enabled, wanted)) or wanted
        where = (options.load_balancer_class or "", options.namespace, options.watch_filter)
        if new := tuple(name for name in wanted if (name, *where) not in served):
            served.update((name, *where) for name in new)
            yield each, replace(options, controllers=new)


async def _with_credentials(api: Api, controller: Controller, source: Source) -> Controller:
    try:
        if not (source.pod and (source.cloud_config or source.ingress_config)):
            raise UserError("it has them from no file of a Pod")
        files = await pod_files.read(api, source.pod, source.files)
        cloud_config, ingress = (
            Path(each) if each else None for each in (source.cloud_config, source.ingress_config)
        )
        credentials = load(cloud_config, None, ingress, files).credentials
        if credentials.needs_plugin:
            raise UserError("they need a plugin, which might read this machine's files")
    except UserError as error:
        return replace(controller, lacks_credentials=f"cannot read the controller's credentials: {error}")
    return replace(
        controller, config=replace(controller.config, credentials=credentials), secrets=tuple(files.secrets)
    )
