"""Resources that are entries in another resource's list: routes, and a port's security groups.

Others write those lists too, so only the entries in question are added and removed.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform import mapping, values
from moorage.frontends.terraform.patterns import LinkType, differences
from moorage.frontends.terraform.resource import Edit, ManagedType
from moorage.frontends.terraform.schema import BOOL, SET, block, computed, optional, required
from moorage.frontends.terraform.values import State
from moorage.model.kind import Kind, Row
from moorage.model.kinds import neutron
from moorage.model.step import Action, Step

if TYPE_CHECKING:
    from moorage.engine.direct import Operation


async def _change(cloud: Operation, kind: Kind, id: str, field: str, old: list[Any], new: list[Any]) -> None:
    """Adds the entries that come before it removes those that go, so that no traffic is dropped in between."""
    coming, going = differences(old, new)
    what = field.replace("_", " ")
    if coming:
        await cloud.update([Step(Action.ATTACH, kind, what, "they are planned so", id, body={field: coming})])
    if going:
        await cloud.remove(Step(Action.DETACH, kind, what, "they are planned so", id, body={field: going}))


def _routes(states: Iterable[State]) -> list[Row]:
    return [mapping.create_body(_ROUTE, each) for each in states]


class RouteType(LinkType):
    """One route of a router, or one that a subnet's DHCP hands out."""

    def __init__(self, kind: Kind, field: str) -> None:
        self._field = field
        owner = f"{kind.singular}_id"
        super().__init__(
            f"networking_{kind.singular}_route_v2",
            kind,
            required(owner, "", replaces=True),
            required("destination_cidr", "", replaces=True, normal=values.cidr),
            required("next_hop", "", replaces=True, normal=values.address),
            key=owner,
            id=f"{{{owner}}}-route-{{destination_cidr*}}-{{next_hop}}",
        )

    async def add(self, cloud: Operation, state: State) -> None:
        await _change(cloud, self.kind, self.cloud_id(state), self._field, [], _routes([state]))

    async def fetch(self, cloud: Operation, state: State) -> Row | None:
        row = await cloud.read_with_others(self.kind, self.cloud_id(state))
        return row if row and _routes([state])[0] in row[self._field] else None

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        await _change(cloud, self.kind, row["id"], self._field, _routes([state]), [])


class RoutesType(ManagedType):
    """All the routes of a router."""

    async def create(self, cloud: Operation, planned: State, config: State) -> Row:
        planned["id"] = planned["router_id"]
        await _change(cloud, self.kind, planned["id"], "routes", [], _routes(planned["routes"]))
        return await cloud.need(self.kind, planned["id"])

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        await _change(
            cloud,
            self.kind,
            row["id"],
            "routes",
            _routes(edit.prior["routes"]),
            _routes(edit.planned["routes"]),
        )

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        await _change(cloud, self.kind, row["id"], "routes", _routes(state["routes"]), [])


class PortGroupsType(ManagedType):
    """Some of a port's security groups, or with `enforce` all of them."""

    async def create(self, cloud: Operation, planned: State, config: State) -> Row:
        planned["id"] = planned["port_id"]
        await self._set(cloud, await cloud.need(self.kind, planned["id"]), [], planned)
        return await cloud.need(self.kind, planned["id"])

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        await self._set(cloud, row, edit.prior["security_group_ids"], edit.planned)

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        await self._set(cloud, row, state["security_group_ids"], state | {"security_group_ids": []})

    async def _set(self, cloud: Operation, row: Row, old: list[str], wanted: State) -> None:
        old = row["security_groups"] if wanted["enforce"] else old
        await _change(cloud, self.kind, row["id"], "security_groups", old, wanted["security_group_ids"])

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        ours = before["security_group_ids"] or ()
        return {
            "security_group_ids": [id for id in row["security_groups"] if before["enforce"] or id in ours]
        }


_ROUTE = block(
    required("destination_cidr", "destination", normal=values.cidr),
    required("next_hop", "nexthop", normal=values.address),
)

RESOURCES = (
    RouteType(neutron.ROUTER, "routes"),
    RouteType(neutron.SUBNET, "host_routes"),
    RoutesType(
        "networking_router_routes_v2",
        neutron.ROUTER,
        required("router_id", "", replaces=True),
        optional("routes", block=_ROUTE),
        key="router_id",
        id="{router_id}",
    ),
    PortGroupsType(
        "networking_port_secgroup_associate_v2",
        neutron.PORT,
        required("port_id", "", replaces=True),
        required("security_group_ids", type=SET),
        optional("enforce", "", type=BOOL, default=False),
        computed("all_security_group_ids", "security_groups", follows="security_group_ids enforce"),
        key="port_id",
        id="{port_id}",
    ),
)
