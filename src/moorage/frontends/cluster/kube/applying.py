"""Applies manifests on the server's side, which stores nothing for an object that is as wanted."""

import functools
from collections.abc import Sequence
from typing import Any

from msgspec import field

from moorage.clients.kube.api import Api
from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.objects import SECRETS, Object, ResourceType
from moorage.frontends.cluster.addons import backups, cinder, essentials
from moorage.frontends.cluster.addons.manifests import Document
from moorage.frontends.cluster.kube.client import SYSTEM, ClusterClient
from moorage.frontends.cluster.settings.spec import StorageSettings


class Budget(Object, frozen=True):
    spec: dict[str, Any] = field(default_factory=dict)


BUDGETS = ResourceType("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget", True, Budget)
CRON_JOBS = ResourceType("batch", "v1", "cronjobs", "CronJob", True, Object)
STORAGE_CLASSES = ResourceType("storage.k8s.io", "v1", "storageclasses", "StorageClass", False, Object)


async def apply(api: Api, document: Document) -> None:
    type = await api.discover(document.api_version, document.kind)
    await api.apply(type, document.namespace or "default", document.name, document.text)


async def apply_all(kubernetes: ClusterClient, documents: Sequence[Document]) -> None:
    """Applies them in order. Each waits for what an earlier one brings, such as its kind or a webhook."""
    for document in documents:
        await kubernetes.until(
            f"{document} to be applied", functools.partial(apply, kubernetes.api, document)
        )


async def apply_storage(
    kubernetes: ClusterClient, driver: Sequence[Document], settings: StorageSettings
) -> None:
    """Applies the driver and its StorageClass, which is the default unless another one is."""
    api = kubernetes.api

    async def apply_class() -> None:
        classes = {each.key: each for each in await api.list(STORAGE_CLASSES)}
        ours = classes.pop(cinder.CLASS, None)
        taken = any(each.metadata.annotations.get(cinder.DEFAULT) == "true" for each in classes.values())
        document = cinder.storage_class(settings, default=not taken)
        try:
            await apply(api, document)
        except KubeError as error:
            if not (ours and error.meaning is Failure.INVALID):
                raise
            # Its parameters cannot change, and no volume depends on it.
            await api.delete(STORAGE_CLASSES, ours)
            await apply(api, document)

    await apply_all(kubernetes, driver)
    await kubernetes.until("the StorageClass to be applied", apply_class)


async def guard_dns(kubernetes: ClusterClient) -> None:
    """Gives CoreDNS a disruption budget, unless it has one. A Pod that has two cannot be evicted at all."""

    async def guard() -> None:
        budgets = await kubernetes.api.list(BUDGETS, SYSTEM)
        ours = [each for each in budgets if each.metadata.name == essentials.DNS_BUDGET.name]
        selectors = (each.spec.get("selector") or {} for each in budgets if each not in ours)
        if any(each.get("matchLabels") == essentials.DNS_LABELS for each in selectors):
            for each in ours:
                await kubernetes.api.delete(BUDGETS, each)
        elif not ours:
            await apply(kubernetes.api, essentials.DNS_BUDGET)

    await kubernetes.until("CoreDNS's disruption budget", guard)


async def remove_backups(api: Api) -> None:
    """Deletes the backups' CronJob and its Secret, if they exist."""
    for type in (CRON_JOBS, SECRETS.metadata_only()):
        if found := await api.fetch(type, SYSTEM, backups.NAME):
            await api.delete(type, found)
