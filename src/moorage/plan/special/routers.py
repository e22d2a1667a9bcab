"""Routers and subnets, and the interfaces that join them."""

from moorage.model import networking
from moorage.model.kind import Row
from moorage.model.kinds.neutron import ADD_INTERFACE, PORT, REMOVE_INTERFACE, ROUTER, SUBNET, is_interface
from moorage.model.snapshot import Missing
from moorage.model.stack import Interface
from moorage.model.step import Action, Step
from moorage.plan.draft import Draft
from moorage.plan.hooks import Hooks
from moorage.plan.special.ports import report_users

_NEUTRONS_OWN = ("network:dhcp", "network:distributed", "network:router_centralized_snat")
_OVN_PROBES = "ovn-lb-hm:distributed"


def plan_interface(draft: Draft, interface: Interface) -> None:
    """Joins the router to the subnet, unless it has a port there."""
    router, subnet = draft.resolve(interface.router_id), draft.resolve(interface.subnet_id)
    if isinstance(router, str):
        for port in draft.snapshot.where(PORT, device_id=router):
            if any(fixed["subnet_id"] == subnet for fixed in port["fixed_ips"]):
                draft.found(interface.key, port)
                return
    draft.add(
        Step(
            Action.UPDATE,
            ROUTER,
            interface.key,
            "it has no interface on the subnet",
            router,
            body={"subnet_id": subnet},
            verb=ADD_INTERFACE,
            lane=router,
        )
    )


class RouterHooks(Hooks):
    def free(self, draft: Draft, key: str, row: Row) -> bool:
        interfaces = [port for port in draft.snapshot.where(PORT, device_id=row["id"]) if is_interface(port)]
        report_users(draft, ROUTER, row, interfaces)
        return not interfaces


class SubnetHooks(Hooks):
    def free(self, draft: Draft, key: str, row: Row) -> bool:
        """Takes routers and OVN's probes off the subnet, once nobody else is on it."""
        ports = [
            port
            for port in draft.snapshot.where(PORT, network_id=row["network_id"])
            if any(fixed["subnet_id"] == row["id"] for fixed in port["fixed_ips"])
            and port.get("device_owner") not in _NEUTRONS_OWN
        ]
        # The router stays for as long as anybody else is on the subnet, whose traffic it carries.
        if others := [port for port in ports if not (is_interface(port) or _is_for_probes(port, row))]:
            report_users(draft, SUBNET, row, others)
            return False
        for port in ports:
            if is_interface(port):
                _remove_interface(draft, key, row, port["device_id"])
            else:
                reason = "the OVN provider has left it on a subnet with nothing to probe"
                draft.add(Step(Action.DELETE, PORT, f"probes of {key}", reason, port["id"]))
        return not ports


def _is_for_probes(port: Row, subnet: Row) -> bool:
    """Says whether OVN's monitors probe from it. It is leaked if the last member goes after its own port."""
    return port.get("device_owner") == _OVN_PROBES and port.get("name") == f"ovn-lb-hm-{subnet['id']}"


def _remove_interface(draft: Draft, key: str, subnet: Row, router_id: str) -> None:
    router = draft.snapshot.get(ROUTER, router_id)
    reason = "its subnet is being deleted"
    # Neutron keeps an interface for as long as a route leads through it.
    routes = [] if isinstance(router, Missing) else router.get("routes") or []
    if dead := [route for route in routes if networking.inside(route["nexthop"], subnet["cidr"])]:
        draft.add(Step(Action.DETACH, ROUTER, key, reason, router_id, body={"routes": dead}, lane=router_id))
    else:
        body = {"subnet_id": subnet["id"]}
        verb = REMOVE_INTERFACE
        draft.add(Step(Action.UPDATE, ROUTER, key, reason, router_id, body=body, verb=verb, lane=router_id))
