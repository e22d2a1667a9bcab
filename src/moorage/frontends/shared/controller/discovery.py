"""Which version of a custom resource the API server serves."""

import asyncio
import logging

from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.objects import ResourceType, T
from moorage.frontends.shared.controller.process import Process

log = logging.getLogger(__name__)


async def installed(process: Process, *versions: ResourceType[T]) -> ResourceType[T] | None:
    """Returns the first of these that the API server serves. It waits out a server that cannot say."""
    failures = 0
    for version in versions:
        while True:
            try:
                await process.api.list(
                    version.metadata_only(), process.options.namespace, fields="metadata.name=-"
                )
                return version
            except KubeError as error:
                if error.meaning is Failure.UNSUPPORTED:
                    break
                failures += 1
                log.warning("%s; trying again", error)
                await asyncio.sleep(process.clock.backoff(failures, 0.5, 30))
    return None


async def required(process: Process, versions: tuple[ResourceType[T], ...]) -> ResourceType[T]:
    """Returns the first of these that is served, and waits if none is: providers are often installed together."""
    tries = 0
    while not (found := await installed(process, *versions)):
        tries += 1
        log.warning("the CRD %s.%s is not installed; waiting for it", versions[0].plural, versions[0].group)
        await asyncio.sleep(process.clock.backoff(tries, 1, 30))
    return found
