"""Puts a controller together from the front ends that its flags enable."""

import asyncio
import logging
import pkgutil
from collections.abc import Callable

from moorage.frontends.shared.controller.options import BALANCING, FRONT_ENDS, Options
from moorage.frontends.shared.controller.process import Process
from moorage.frontends.shared.controller.runtime import FrontEnd, Runtime
from moorage.frontends.shared.controller.survey import Survey
from moorage.support.config import CloudConfig, cloudconf, load
from moorage.support.config.files import Files
from moorage.support.config.watch import watch_credentials
from moorage.support.errors import UserError
from moorage.support.http import Transport

log = logging.getLogger(__name__)


def load_config(options: Options) -> CloudConfig:
    """Returns the settings, with credentials only if an enabled front end needs the controller's own."""
    if not (options.own_credentials or options.os_cloud):
        path = options.cloud_config  # for its [Moorage] section
        return cloudconf.parse(Files().text(path, "the cloud config"), str(path)) if path else CloudConfig()
    return load(options.cloud_config, options.os_cloud, options.config)


def enabled(runtime: Runtime) -> list[FrontEnd]:
    """Returns the front ends that the flags ask for and the settings allow. Only those are imported."""
    options, config = runtime.options, runtime.config
    switched_off = {
        "service": not config.load_balancer.enabled,
        "route": not (options.configure_cloud_routes and config.route.router_id),
    }
    found: list[FrontEnd] = [
        pkgutil.resolve_name(path)(runtime)
        for name, path in FRONT_ENDS.items()
        if name in options.controllers and not switched_off.get(name)
    ]
    if not found:
        raise UserError("no controller is enabled; see --controllers")
    return found


async def always(process: Process) -> None:
    """Runs what every replica runs, whether it leads or not."""
    if process.options.enabled("cluster-api"):
        from moorage.frontends.clusterapi import webhook

        await webhook.serve(process)


async def work(
    process: Process,
    config: CloudConfig,
    transport: Transport | None = None,
    reload: Callable[[], CloudConfig] | None = None,
) -> None:
    """Runs the front ends, as the leader does. `reload` reads the configuration again when its files change."""
    for warning in config.warnings:
        log.warning(warning)
    own = process.options.own_credentials
    started = Runtime(process, config, transport).started(own_credentials=own)
    async with started as runtime, asyncio.TaskGroup() as tasks:
        if reload and own:
            tasks.create_task(watch_credentials(config, reload, runtime.engine.cloud.replace_credentials))
        front_ends = enabled(runtime)
        for front_end in front_ends:
            await front_end.start()
        process.ready()
        if process.metrics.facts and any(map(process.options.enabled, BALANCING)):
            tasks.create_task(Survey(runtime, process.metrics.facts).run())
        for front_end in front_ends:
            tasks.create_task(front_end.run())
