"""The resources of Nova."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform import values
from moorage.frontends.terraform.patterns import (
    VALUE_SPECS,
    LinkType,
    QuotaType,
    differences,
    entries,
    set_entries,
    verb,
)
from moorage.frontends.terraform.resource import Edit, ManagedType
from moorage.frontends.terraform.schema import (
    BOOL,
    LIST,
    NUMBER,
    SET,
    STRING,
    block,
    computed,
    kept,
    optional,
    required,
)
from moorage.frontends.terraform.types.compute.instance import INSTANCE
from moorage.frontends.terraform.types.compute.launch import ALL_FLAVORS
from moorage.frontends.terraform.validation import is_set
from moorage.frontends.terraform.values import State
from moorage.model.kind import Kind, Row
from moorage.model.kinds import cinder, nova
from moorage.model.step import Step
from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.engine.direct import Operation


class KeyPairType(ManagedType):
    """A key pair. It is a user's, and Nova makes the keys if it is given none."""

    def kind_for(self, state: State) -> Kind:
        return key_pairs_of(state["user_id"])

    def new_secret(self, planned: State) -> str:
        return "" if is_set(planned["public_key"]) else "private_key"


def key_pairs_of(user: Any) -> Kind:
    return nova.KEY_PAIR.using(query={"user_id": user}) if is_set(user) else nova.KEY_PAIR


class ServerGroupType(ManagedType):
    """A server group."""

    async def create_body(self, cloud: Operation, planned: State) -> Row:
        body = await super().create_body(cloud, planned)
        if body.get("policies") != ["anti-affinity"]:
            body.pop("rules", None)  # no other policy has any
        if "policies" in body and await cloud.version(self.kind.api) >= (2, 64):
            [body["policy"]] = body.pop("policies")
        return body

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        return await group_extras(cloud, row, before)

    def adjusted(self, config: State, prior: State, planned: State) -> State:
        return {} if planned["policies"] == ["anti-affinity"] else {"rules": prior["rules"]}


async def group_extras(cloud: Operation, row: Row, before: State) -> Row:
    """Returns a server group's policy and rules in the form of the schema, whichever microversion gave them."""
    if "policy" not in row:
        return {}
    return {"policies": [row["policy"]], "rules": {"max_server_per_host": 0, **(row.get("rules") or {})}}


class VolumeAttachmentType(ManagedType):
    """A volume on a server."""

    async def complete(self, cloud: Operation, row: Row, planned: State) -> bool:
        """Waits for Cinder. Nova shows the attachment at once, and takes it back if it fails."""
        if any(each["ignore_volume_confirmation"] for each in planned["vendor_options"]):
            return False
        volume = await cloud.read_at_rest(cinder.VOLUME, planned["volume_id"]) or {}
        if planned["instance_id"] not in (each["server_id"] for each in volume.get("attachments", ())):
            raise UserError(
                f"Nova could not attach the volume, which is {volume.get('status', 'gone')}. Its logs say why."
            )
        return False

    def shown(self, row: Row, before: State) -> State:
        """Keeps a configured `device`. It is only a wish, which most hypervisors ignore."""
        return super().shown(row | ({"device": before["device"]} if is_set(before["device"]) else {}), before)


class FlavorType(ManagedType):
    """A flavor, whose extra specs take calls of their own."""

    async def complete(self, cloud: Operation, row: Row, planned: State) -> bool:
        return is_set(planned["extra_specs"]) and await set_entries(
            cloud, nova.FLAVOR_SPECS, row["id"], {}, planned["extra_specs"]
        )

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        await super().update(cloud, row, edit)
        await set_entries(
            cloud, nova.FLAVOR_SPECS, row["id"], edit.prior["extra_specs"], edit.planned["extra_specs"]
        )

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        return await flavor_specs(cloud, row, before)


async def flavor_specs(cloud: Operation, row: Row, before: State) -> Row:
    """Returns a flavor's extra specs where its row lacks them, as it does before microversion 2.61."""
    return {} if "extra_specs" in row else {"extra_specs": await entries(cloud, nova.FLAVOR_SPECS, row["id"])}


class FlavorAccessType(LinkType):
    """A project's access to a private flavor."""

    async def add(self, cloud: Operation, state: State) -> None:
        if not await self.fetch(cloud, state):
            await cloud.update([self._action(state, "addTenantAccess")])

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        await cloud.remove(self._action(state, "removeTenantAccess"))

    def _action(self, state: State, name: str) -> Step:
        return verb(
            nova.SERVER_FLAVOR, state["flavor_id"], nova.ACTION, {name: {"tenant": state["tenant_id"]}}
        )


class AggregateType(ManagedType):
    """A host aggregate, which gets its hosts and its metadata by actions."""

    async def complete(self, cloud: Operation, row: Row, planned: State) -> bool:
        async def act(name: str, **arguments: Any) -> None:
            await cloud.update([verb(self.kind, row["id"], nova.ACTION, {name: arguments})])

        actual, wanted = own_metadata(row.get("metadata") or {}), planned["metadata"] or {}
        if actual != wanted:
            await act("set_metadata", metadata=dict.fromkeys(actual) | wanted)
        coming, going = differences(row.get("hosts"), planned["hosts"])
        for name, hosts in (("remove_host", going), ("add_host", coming)):
            for host in hosts:
                await act(name, host=host)
        return True

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        await super().update(cloud, row, edit)
        await self.complete(cloud, row, edit.planned)

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        await self.complete(cloud, row, state | {"hosts": []})
        await super().delete(cloud, row, state)


def own_metadata(metadata: Row) -> Row:
    """Returns an aggregate's metadata without its zone, which Nova keeps there."""
    return {key: value for key, value in metadata.items() if key != "availability_zone"}


def swap(megabytes: Any) -> int:
    return int(megabytes or 0)  # none is "" before microversion 2.75


RULES = block(optional("max_server_per_host", type=NUMBER, between=(1, 2**31)))
_INSTANCE_ID = required("instance_id", "", replaces=True)

RESOURCES = (
    INSTANCE,
    KeyPairType(
        "compute_keypair_v2",
        nova.KEY_PAIR,
        VALUE_SPECS,
        required("name"),
        kept("public_key", normal=str.strip, write=str),
        kept("user_id", unread=True),
        computed("private_key", sensitive=True),
        computed("fingerprint"),
        id="{id*}",
    ),
    ServerGroupType(
        "compute_servergroup_v2",
        nova.SERVER_GROUP,
        VALUE_SPECS,
        required("name"),
        optional("policies", single=True),
        kept("rules", type=LIST, single=True, block=RULES),
        computed("members"),
    ),
    ManagedType(
        "compute_interface_attach_v2",
        nova.SERVER_INTERFACE,
        _INSTANCE_ID,
        kept("port_id", conflicts="network_id fixed_ip"),
        kept("network_id", "net_id"),
        kept(
            "fixed_ip",
            "fixed_ips",
            type=STRING,
            normal=values.address,
            write=lambda address: [{"ip_address": address}],
            read=lambda addresses: addresses[0]["ip_address"] if addresses else "",
        ),
        parent="instance_id",
        lane="instance_id",
        id="{instance_id}/{id}",
        any_of="port_id network_id",
    ),
    VolumeAttachmentType(
        "compute_volume_attach_v2",
        nova.VOLUME_ATTACHMENT,
        _INSTANCE_ID,
        required("volume_id", "volumeId"),
        kept("device", replaces=False),
        optional("tag", unread=True),
        optional("multiattach", "", type=BOOL, replaces=True, unread=True),
        optional(
            "vendor_options",
            "",
            type=SET,
            single=True,
            block=block(optional("ignore_volume_confirmation", type=BOOL, default=False)),
        ),
        parent="instance_id",
        lane="instance_id",
        id="{instance_id}/{id}",
    ),
    FlavorType(
        "compute_flavor_v2",
        ALL_FLAVORS,
        kept("flavor_id", "id"),
        required("name ram vcpus disk"),
        optional("description"),
        optional("swap", read=swap),
        optional("ephemeral", "OS-FLV-EXT-DATA:ephemeral"),
        optional("rx_tx_factor", "rxtx_factor", default=1),
        optional("is_public", "os-flavor-access:is_public", initial=False),
        kept("extra_specs", apart=True),
    ),
    FlavorAccessType(
        "compute_flavor_access_v2",
        nova.FLAVOR_ACCESS,
        required("flavor_id tenant_id", "", replaces=True),
        parent="flavor_id",
        key="tenant_id",
        id="{flavor_id}/{tenant_id}",
    ),
    AggregateType(
        "compute_aggregate_v2",
        nova.AGGREGATE,
        required("name"),
        optional("zone", "availability_zone"),
        optional("hosts", apart=True),
        optional("metadata", apart=True, read=own_metadata),
    ),
    QuotaType("compute_quotaset_v2", nova.QUOTA, kept(" ".join(nova.QUOTA.fields))),
)
