"""Keeps a Secret for as long as something will need it for its teardown.

Deleting a namespace, or a whole manifest, deletes the Secret at the same moment as the cluster.
"""

from collections.abc import Callable, Iterable

from moorage.clients.kube.edits import add_finalizer, remove_finalizer
from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.informer import Informer
from moorage.clients.kube.objects import Object, split_key
from moorage.clients.kube.queue import WorkQueue
from moorage.frontends.clusterapi.controllers.identities import SECRET_NAMES
from moorage.frontends.shared.controller.process import Process
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason

FINALIZER = "moorage/identity"


class SecretFinalizers:
    """Puts our finalizer on Secrets, and takes it off those that no object needs."""

    def __init__(
        self, process: Process, secrets: Informer[Object], needed: Callable[[], Iterable[str]]
    ) -> None:
        """`needed` gives the keys of the Secrets of all objects that have our finalizer."""
        self._api = process.api
        self._namespace = process.options.namespace
        self._secrets = secrets
        self._needed = needed
        self._running = False  # the operator's commands only look
        self._queue = WorkQueue("Secret", self._review, process.clock, on_bug=process.on_bug)

    async def run(self) -> None:
        self._running = True
        self.review()
        await self._queue.run()

    async def protect(self, key: str) -> None:
        """Puts the finalizer on this Secret. Raises `Halt` if we may not."""
        namespace, name = split_key(key)
        # One that we do not watch would never be released.
        if not self._running or self._namespace not in ("", namespace):
            return
        secret = self._secrets.get(namespace, name) or await self._api.fetch(SECRET_NAMES, namespace, name)
        try:
            if secret and not secret.metadata.deletion_timestamp:
                await add_finalizer(self._api, SECRET_NAMES, secret, FINALIZER)
        except KubeError as error:
            if error.meaning is not Failure.FORBIDDEN:
                raise
            message = f"The Secret {key} cannot be held for the teardown: {error}."
            remedy = "Let Moorage's ServiceAccount patch Secrets, which CAPO's role does not allow."
            raise Halt(Blocked(Reason.FORBIDDEN, message, remedy)) from None

    def review(self) -> None:
        """Asks for a look at all finalizers. Call it when an object may have stopped needing its Secret."""
        self._queue.add("all", after=0.5)

    async def _review(self, _: str) -> None:
        protected = [each for each in self._secrets.items() if FINALIZER in each.metadata.finalizers]
        needed = set(self._needed())
        for secret in protected:
            if secret.key not in needed:
                await remove_finalizer(self._api, SECRET_NAMES, secret, FINALIZER)
                needed = set(self._needed())
