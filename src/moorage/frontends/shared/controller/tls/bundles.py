"""Reads the TLS Secrets before a pass, so that building its Stack needs no call."""

from collections.abc import Iterable

from moorage.clients.kube.api import Api
from moorage.clients.kube.errors import Failure, KubeError
from moorage.clients.kube.informer import Informer
from moorage.clients.kube.objects import SECRETS, Object, key_of
from moorage.frontends.shared.controller.tls.certificates import Bundle, Unusable, bundle_of
from moorage.support.clock import Clock

_REMEMBERED = 10_000  # certificates whose names are kept after their Secrets have changed


class Bundles:
    """Holds only the Secrets that are in use. All others are known by their metadata alone."""

    def __init__(self, api: Api, secrets: Informer[Object], clock: Clock) -> None:
        self._clock = clock
        self._api = api
        self._secrets = secrets
        self._loaded: dict[str, tuple[str | None, Bundle | str]] = {}
        self._names: dict[str, tuple[str, ...]] = {}  # by bundle, the least recently loaded first

    def names_of(self, key: str) -> tuple[str, ...] | None:
        """Returns the names in the certificate of a bundle's key, if this process has ever loaded that."""
        return self._names.get(key)

    def get(self, namespace: str, name: str) -> Bundle | str | None:
        """Returns a Secret's bundle, or a text that says why there is none. None if it has not been loaded."""
        loaded = self._loaded.get(key_of(namespace, name))
        if loaded and isinstance(loaded[1], Bundle):
            return loaded[1].validity_problem(self._clock.now()) or loaded[1]
        return loaded[1] if loaded else None

    async def load(self, namespace: str, name: str) -> None:
        """Reads a Secret, unless the version that is loaded is current."""
        key, seen = key_of(namespace, name), self._secrets.get(namespace, name)
        if seen and self._loaded.get(key, (None,))[0] == seen.metadata.resource_version:
            return
        try:
            secret = await self._api.fetch(SECRETS, namespace, name) if seen else None
        except KubeError as error:
            if error.meaning is not Failure.FORBIDDEN:
                raise
            self._loaded[key] = None, "may not be read by the controller"
            return
        version = secret.metadata.resource_version if secret else None
        try:
            self._loaded[key] = version, bundle_of(secret) if secret else "does not exist"
        except Unusable as why:
            self._loaded[key] = version, str(why)
        if isinstance(bundle := self._loaded[key][1], Bundle):
            self._names.pop(bundle.key, None)
            self._names[bundle.key] = bundle.names
            if len(self._names) > _REMEMBERED:
                del self._names[next(iter(self._names))]

    def keep_only(self, keys: Iterable[str]) -> None:
        self._loaded = {key: self._loaded[key] for key in keys if key in self._loaded}
