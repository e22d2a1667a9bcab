"""Installs what runs in the cluster beside Kubernetes: the cloud controller, backups, storage and the user's own."""

import contextlib

import msgspec

from moorage.clients.kube.waiting import NotYet
from moorage.frontends.cluster.addons import backups, cinder, manifests
from moorage.frontends.cluster.addons.manifests import Document
from moorage.frontends.cluster.cloud import builder, storage
from moorage.frontends.cluster.controller import daemonset
from moorage.frontends.cluster.kube import applying, delivery, helper_pods
from moorage.frontends.cluster.kube.client import ClusterClient
from moorage.frontends.cluster.kube.connection import AdminConnection
from moorage.frontends.cluster.rollout.found import FoundCluster
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.settings.spec import StorageSettings
from moorage.model.marks import digest
from moorage.model.outcome import Notice
from moorage.model.reasons import Reason
from moorage.support.config import files
from moorage.support.errors import UserError


class Addons:
    """One command's add-ons. A manifest that cannot be read holds back only the manifests."""

    def __init__(self, session: CommandSession, cluster: FoundCluster) -> None:
        self._session = session
        self._spec = cluster.spec
        self._record = cluster.record
        self._storage: StorageSettings | None = None
        self._own: list[Document] = []
        self._unreadable: UserError | None = None

    async def load(self) -> "Addons":
        """Reads the cloud and the user's manifests."""
        spec, session = self._spec, self._session
        self._storage = await session.observe(lambda snapshot: storage.resolve(snapshot, spec, self._record))
        try:
            for location in spec.addons:
                self._own += manifests.parse(await self._text_of(location), location)
        except UserError as error:
            self._unreadable = error
        return self

    @property
    def pending(self) -> bool:
        """Whether they differ from those that were last applied."""
        return self._digest() != self._record.addons or bool(self._unreadable)

    def notices(self) -> list[Notice]:
        """Returns what a plan says of them."""
        if self._unreadable:
            return [Notice(Reason.ADDONS, f"No manifest of `addons` can be applied: {self._unreadable}.")]
        titles = [
            *["the Cinder driver"] * bool(self._storage),
            *["scheduled backups"] * bool(self._backups("")),
        ]
        named = ", ".join((*titles, *self._spec.addons))
        return [Notice(Reason.ADDONS, f"These will be applied: {named}.")] if named and self.pending else []

    async def apply(self, kubernetes: ClusterClient) -> None:
        """Applies them all. Objects that are no longer named stay, since data may depend on them."""
        await kubernetes.until("the backups' CronJob", lambda: self._apply_backups(kubernetes))
        if self._storage:
            await applying.apply_storage(kubernetes, self._driver(), self._storage)
        if self._unreadable:
            raise UserError(f"no manifest of `addons` was applied: {self._unreadable}")
        await applying.apply_all(kubernetes, self._own)
        self._record.addons = self._digest()
        await self._session.state.save_record(self._record)

    async def change_controller(self, connection: AdminConnection) -> None:
        """Sends the cloud controller, if it is to run another image or release."""
        if daemonset.origin(self._spec) == self._record.controller_image:
            return
        kubernetes = await connection.kubernetes()
        if self._spec.cloud_controller.image:
            await connection.require("the cloud controller keeps its image")
        elif await kubernetes.outage():
            return

        async def deliver() -> None:
            # A cluster that is still coming up gets it during the wait for its Nodes.
            with contextlib.suppress(NotYet):
                await self.deliver_controller(kubernetes)
                await self._apply_backups(kubernetes)  # they run the same code

        await kubernetes.until("the cloud controller to be changed", deliver)

    async def deliver_controller(self, kubernetes: ClusterClient) -> delivery.DaemonSet:
        daemons = await delivery.deliver(kubernetes.api, self._spec)
        self._record.controller_image = daemonset.origin(self._spec)
        await self._session.state.save_record(self._record)
        return daemons

    async def _apply_backups(self, kubernetes: ClusterClient) -> None:
        if not self._backups(""):
            await applying.remove_backups(kubernetes.api)
            return
        if not (members := await helper_pods.static_pods(kubernetes.api, "etcd")):
            raise NotYet("no member of etcd is Ready")
        await self._session.state.save_record(self._record)  # with the key
        for document in self._backups(members[min(members)].spec.containers[0].image):
            await applying.apply(kubernetes.api, document)

    def _backups(self, etcd_image: str) -> list[Document]:
        bucket = self._session.state.bucket
        return (
            backups.documents(self._spec, bucket, self._record.backup_recipient(), etcd_image)
            if bucket
            else []
        )

    def _driver(self) -> list[Document]:
        if not self._storage:
            return []
        cluster = builder.volume_owner(self._spec.name, self._record.uid)
        return cinder.driver(self._spec, self._storage, self._record.kubernetes_version, cluster)

    def _digest(self) -> str:
        texts = [each.text for each in (*self._backups(""), *self._driver(), *self._own)]
        return digest(msgspec.json.encode([self._storage, texts]).decode(), 12) if texts else ""

    async def _text_of(self, location: str) -> str:
        if "://" not in location:
            return files.Files().text(location, "the manifest", manifests.SIZE_LIMIT)
        data = await self._session.download(location, self._spec.downloads.mirror_ca, manifests.SIZE_LIMIT)
        return files.decode(data, location, manifests.SIZE_LIMIT)
