"""Leads from an `identityRef` to an engine. Each Secret has its own, so tenants share no token and no read."""

import contextlib
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from moorage.clients.kube.informer import Informer
from moorage.clients.kube.objects import SECRETS, Object, key_of, split_key
from moorage.clients.kube.selectors import LabelSelector
from moorage.engine.engine import Engine
from moorage.frontends.clusterapi.api import objects
from moorage.frontends.clusterapi.api.neighbours import NAMESPACES
from moorage.frontends.clusterapi.api.objects import ClusterIdentity
from moorage.frontends.clusterapi.api.specs.identity import IdentityRef
from moorage.frontends.shared.controller import discovery
from moorage.frontends.shared.controller.runtime import Runtime
from moorage.model.marks import Owner
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.support.config import Credentials, credentials_from_untrusted_yaml
from moorage.support.config.files import Files, decode
from moorage.support.errors import UserError

SECRET_NAMES = SECRETS.metadata_only()  # the only form in which Secrets are cached


class _Source(NamedTuple):
    secret: str
    cloud: str
    region: str


class _Tenant(Struct):
    """An engine, with the credential that it was made from and the owners that use it."""

    source: _Source
    credentials: Credentials
    version: tuple[str, str]  # of the Secret
    engine: Engine
    closing: contextlib.AsyncExitStack
    users: set[str] = set()


class Identities:
    """The engines that are in use. Each is closed when its last owner has left it."""

    def __init__(self, runtime: Runtime, shared: Informer[ClusterIdentity] | None) -> None:
        self._runtime = runtime
        self._api = runtime.process.api
        path = runtime.options.ca_certs
        self._default_ca = Files().text(path, "--ca-certs") if path else ""
        self.shared = shared
        self.secrets = runtime.process.informers.of(SECRET_NAMES, runtime.options.namespace)
        self._tenants: dict[_Source, list[_Tenant]] = {}  # several while a credential is being replaced
        self._uses: dict[str, tuple[_Tenant, Owner]] = {}  # by the owner's hash

    @classmethod
    async def watched(cls, runtime: Runtime) -> "Identities":
        """Returns an instance whose caches are filled."""
        process = runtime.process
        type = await discovery.installed(process, objects.IDENTITIES)
        identities = cls(runtime, process.informers.of(type) if type else None)
        await process.informers.synced()
        return identities

    def secret_key(self, namespace: str, ref: IdentityRef | None) -> str:
        """Returns the key of the Secret that a reference leads to, or an empty string."""
        if ref is None or not ref.name:
            return ""
        if ref.type == "Secret":
            return key_of(namespace, ref.name)
        shared = self.shared and self.shared.get("", ref.name)
        return (
            key_of(shared.spec.secret_ref.namespace, shared.spec.secret_ref.name)
            if shared and shared.spec
            else ""
        )

    def leading_to(self, secret: Object) -> list[str]:
        """Returns the keys by which a Secret can be named: its own, and those of its OpenStackClusterIdentities."""
        shared = self.shared.items() if self.shared else []
        refs = ((each.key, each.spec.secret_ref) for each in shared if each.spec)
        return [secret.key, *(key for key, ref in refs if key_of(ref.namespace, ref.name) == secret.key)]

    async def engine(self, owner: Owner, namespace: str, ref: IdentityRef) -> Engine:
        """Returns the engine for this owner, or raises `Halt`.

        No pass over the owner may be running, since its former engine may be closed.
        """
        try:
            await self._check_access(namespace, ref)
            tenant = await self._tenant(_Source(self.secret_key(namespace, ref), ref.cloud_name, ref.region))
        except Halt:
            await self.release(owner.hash)
            raise
        before = self._uses.get(owner.hash)
        tenant.users.add(owner.hash)
        self._uses[owner.hash] = (tenant, owner)
        if before and before[0] is not tenant:
            await self._leave(*before)
        return tenant.engine

    async def release(self, owner_hash: str) -> None:
        """Notes that an owner needs its engine no more."""
        if use := self._uses.pop(owner_hash, None):
            await self._leave(*use)

    async def close(self) -> None:
        for owner_hash in list(self._uses):
            await self.release(owner_hash)

    async def _leave(self, tenant: _Tenant, owner: Owner) -> None:
        tenant.engine.forget(owner)
        tenant.users.discard(owner.hash)
        if not tenant.users:
            if others := [each for each in self._tenants.pop(tenant.source) if each is not tenant]:
                self._tenants[tenant.source] = others
            await tenant.closing.aclose()

    async def _tenant(self, source: _Source) -> _Tenant:
        """Returns the tenant of these credentials. The Secret is read only if it has changed."""
        namespace, name = split_key(source.secret)
        cached = self.secrets.get(namespace, name)
        for tenant in self._tenants.get(source, ()):
            if cached and tenant.version == _version(cached):
                return tenant

        secret = await self._api.fetch(SECRETS, namespace, name)
        if secret is None or "clouds.yaml" not in secret.data:
            raise _invalid(
                f"The Secret {source.secret} {'has no key clouds.yaml' if secret else 'does not exist'}."
            )
        try:
            ca = decode(secret.data.get("cacert", b""), "cacert")
            # CAPO's scripts write one newline for a cloud that has no private CA.
            ca = ca if ca.strip() else self._default_ca
            credentials = credentials_from_untrusted_yaml(secret.data["clouds.yaml"], source.cloud, ca)
        except UserError as error:
            raise _invalid(f"In the Secret {source.secret}: {error}.") from None
        credentials = replace(credentials, region=source.region or credentials.region)

        for tenant in self._tenants.get(source, ()):
            if tenant.credentials == credentials:
                tenant.version = _version(secret)
                return tenant
        closing = contextlib.AsyncExitStack()
        engine = await closing.enter_async_context(self._runtime.engine_for(credentials))
        tenant = _Tenant(source, credentials, _version(secret), engine, closing)
        self._tenants.setdefault(source, []).append(tenant)
        return tenant

    async def _check_access(self, namespace: str, ref: IdentityRef) -> None:
        """Raises `Halt` unless the reference leads to a Secret that this namespace may use."""
        if not self.secret_key(namespace, ref):
            kind = "Secret" if ref.type == "Secret" else "OpenStackClusterIdentity"
            raise _invalid(f"The {kind} {ref.name!r} does not exist.")
        shared = self.shared.get("", ref.name) if self.shared and ref.type != "Secret" else None
        if shared and shared.spec and (selector := shared.spec.namespace_selector):
            labels = (await self._api.get(NAMESPACES, "", namespace)).metadata.labels
            if not msgspec.convert(selector, LabelSelector, from_attributes=True).selects(labels):
                raise _invalid(f"The OpenStackClusterIdentity {ref.name} is not for namespace {namespace}.")


def _version(secret: Object) -> tuple[str, str]:
    return secret.metadata.uid, secret.metadata.resource_version


def _invalid(message: str) -> Halt:
    return Halt(Blocked(Reason.INVALID_IDENTITY, message, "Correct it, or spec.identityRef."))
