"""What users do to Services, and what outsiders do to the cloud."""

import asyncio

from tests.fakes.kube import service
from tests.simulation.balancing import BalancerActions, behind
from tests.simulation.run import LEDGER
from tests.simulation.scenarios.services import intent, values
from tests.simulation.scenarios.services.intent import (
    CERTIFICATE,
    FORWARDED,
    ID,
    INTERNAL,
    NAMES,
    PREFIX,
    PROXY,
    given,
    is_internal,
    is_live,
)

SOCKETS = ((80, "TCP"), (443, "TCP"), (8080, "TCP"), (53, "UDP"))
KEEP = PREFIX + "keep-floatingip"
RESTRICTED = {"loadBalancerSourceRanges": ["192.0.2.0/24"]}
# With no route to the Pods and no IPv6 subnet, these cannot be served as they ask.
UNSERVABLE = (
    {"allocateLoadBalancerNodePorts": False},
    {"ipFamilyPolicy": "RequireDualStack", "ipFamilies": ["IPv4", "IPv6"]},
)


class Actions(BalancerActions):
    def __init__(self, scenario):
        super().__init__(scenario)
        self.services = scenario.oracle.services
        self.has_deleted_a_listener = False

    def weights(self):
        if self.scenario.crowded and len(self.services()) == 1 and self._hosts():
            return {self.share: 1}
        return {
            self.create: 4,
            self.share: 4,
            self.delete: 3,
            self.recreate: 1.5,
            self.change_ports: 3,
            self.change_setting: 3,
            self.change_protocol: 2.5,
            self.mistype: 7,
            self.ask_the_impossible: 1,
            self.change_type: 1.5,
            self.change_side: 2,
            self.choose_address: 2,
            self.wait_for_address: 1,
            self.pause: 1,
            self.point_elsewhere: 0.7,
            self.lose_annotations: 0.7,
            self.lose_cluster_id: 1,
            self.change_node: 4,
            self.change_health: 2,
            **self.zone_weights(),
            self.roll: 2,
            self.hide_nodes: 1.5,
            self.rename_subnet: 0.7,
            self.name_doomed_subnet: 1.5,
            self.delete_resource: 3,
            self.edit_resource: 2,
            self.put_in_error: 1,
            self.add_foreign_listener: 0.7,
            self.add_own_group: 1.5 if self.scenario.groups else 0.01,
        }

    # Users

    def _ports(self):
        return self.random.sample(SOCKETS, self.random.choice((1, 1, 2)))

    def _any(self):
        name = self.pick(self.services())
        return name, self.services().get(name)

    def _free_names(self):
        return [name for name in NAMES if name not in self.services()]

    def _mistake(self):
        """Draws one wrong or odd annotation. Those that ask for protection come up more often."""
        ids = self.scenario.ids
        protective = {name: values.WRONG[name] for name in (INTERNAL, intent.RANGES)}
        table = self.random.choices((values.WRONG, values.ODD, protective), (5, 4, 1))[0]
        return dict([self.random.choice(values.pairs(table, ids))])

    def edit(self, name, annotations=None, **spec):
        if (annotations or {}).get(ID):
            self.scenario.pointers.add(name)
        changes = {"metadata": {"annotations": annotations or {}}, "spec": spec}
        self.kube.patch("Service", intent.key(name), changes)
        return f"user: edits {name}: {annotations or ''} {spec or ''}"

    def create(self, name=None, annotations=None, ports=None, **spec):
        name, chance = name or self.pick(self._free_names()), self.scenario.chance
        if not name:
            return None
        if annotations is None:
            odds = {INTERNAL: 0.25, KEEP: 0.1, intent.REPLACE: 0.15}
            annotations = {key: "true" for key, odd in odds.items() if chance(odd)}
            annotations |= {intent.SHARE_WITH: "default,team"} if chance(0.7) else {}
            annotations |= self._mistake() if chance(0.25) else {}
            spec |= RESTRICTED if chance(0.12) else {}
            spec |= {"externalTrafficPolicy": "Local"} if chance(0.12) else {}
            spec |= self.random.choice(UNSERVABLE) if chance(0.03) else {}
        if ID in annotations:
            self.scenario.pointers.add(name)
        ports = ports or self._ports()
        self.kube.apply(
            service(name, ports, namespace=intent.namespace(name), annotations=annotations, **spec)
        )
        return f"user: creates {intent.key(name)} {ports} {annotations} {spec or ''}"

    def share(self):
        id, internal = self.pick(self._hosts() * 4 + [(self.scenario.users_balancer["id"], True)])
        taken = [port for each in self.services().values() for _, port in intent.ports(each)]
        free = [socket for socket in SOCKETS if socket[0] not in taken and self.scenario.chance(0.9)]
        annotations = {ID: id, INTERNAL: str(internal != self.scenario.chance(0.05)).lower()}
        return self.create(annotations=annotations, ports=free[:1])

    def _hosts(self):
        return [(given(each, ID), is_internal(each)) for each in self.services().values() if given(each, ID)]

    def delete(self, name=None):
        if name := name or self._any()[0]:
            self.kube.delete("Service", intent.key(name))
            return f"user: deletes {name}"
        return None

    def recreate(self):
        """The finalizer is taken off by hand, and the successor is there at once."""
        name, _ = self._any()
        if not name or not self.scenario.run.at_rest() or name in self.scenario.pointers:
            return None
        self.kube.patch("Service", intent.key(name), {"metadata": {"finalizers": None}})
        if name in self.services():
            self.delete(name)
        line = self.create(name)
        self.kube.patch("Service", intent.key(name), {"metadata": {"finalizers": [self.scenario.finalizer]}})
        return f"{line}, having removed its namesake by force"

    def change_ports(self):
        name, _ = self._any()
        return name and self.edit(name, ports=service(name, self._ports())["spec"]["ports"])

    def change_setting(self):
        (name, _), choice = self._any(), self.random.choice
        annotations, spec = choice(
            [
                ({PREFIX + "connection-limit": choice(("100", "500", None))}, {}),
                ({intent.MONITOR: choice(("true", "false"))}, {}),
                ({KEEP: choice(("true", "false"))}, {}),
                ({intent.SHARE_WITH: choice(("default,team", None))}, {}),
                ({}, {"sessionAffinity": choice(("ClientIP", "None"))}),
                ({}, {"externalTrafficPolicy": choice(("Local", "Cluster"))}),
                ({}, choice((RESTRICTED, {"loadBalancerSourceRanges": None}))),
            ]
        )
        return name and self.edit(name, annotations, **spec)

    def change_protocol(self):
        """Asks for plain TCP, PROXY, HTTP or TLS. Not every secret holds a certificate that this Service may use."""
        (name, _), ids = self._any(), self.scenario.ids
        secrets = [{CERTIFICATE: ids[each]} for each in ("certificate", "no_certificate", "key_of_team")]
        chosen = self.random.choice([{}, {PROXY: "true"}, {FORWARDED: "true"}, *secrets])
        return name and self.edit(name, dict.fromkeys((PROXY, FORWARDED, CERTIFICATE)) | chosen)

    def mistype(self):
        (name, _), annotations = self._any(), self._mistake()
        makes_internal = annotations.keys() & {INTERNAL, *intent.LIKE_INTERNAL}
        return name and self.edit(name, annotations, **({"loadBalancerIP": None} if makes_internal else {}))

    def ask_the_impossible(self):
        (name, _), ports = self._any(), service(ports=self._ports())["spec"]["ports"]
        return name and self.edit(name, ports=ports, **self.random.choice(UNSERVABLE))

    def change_type(self):
        name, current = self._any()
        return name and self.edit(name, type="NodePort" if is_live(current) else "LoadBalancer")

    def change_side(self):
        name, current = self._any()
        return name and self.edit(
            name, {INTERNAL: str(not is_internal(current)).lower()}, loadBalancerIP=None
        )

    def choose_address(self):
        """Asks mostly for a free one of the project's; else for one that is taken, or that the project lacks."""
        name, current = self._any()
        existing = [row["floating_ip_address"] for row in self.project.rows("floatingip")]
        address = self.pick(
            [self.scenario.spare["floating_ip_address"]] * 4 + existing + ["127.24.9.9", None]
        )
        return name and not is_internal(current) and self.edit(name, loadBalancerIP=address)

    def wait_for_address(self):
        """A new Service asks for the address of another, which keeps it and is deleted."""
        name, current = self._any()
        floating = name and behind(self.project, intent.published(current))[0]
        if not floating or not self._free_names():
            return None
        lines = (
            self.edit(name, {KEEP: "true"}),
            self.create(annotations={}, loadBalancerIP=floating["floating_ip_address"]),
            self.delete(name),
        )
        return "; ".join(lines)

    def pause(self):
        name, current = self._any()
        return name and self.edit(name, {intent.PAUSED: None if intent.is_paused(current) else "true"})

    def point_elsewhere(self):
        name, _ = self._any()
        return name and self.edit(name, {ID: self.pick(self.project.rows("loadbalancer"))["id"]})

    def lose_annotations(self):
        """Does as `kubectl replace` does, or garbles the ledger. That remembers writes in doubt, so there are none."""
        name, _ = self._any()
        lost = {ID: None, intent.ADDRESS: None, LEDGER: self.pick((None, None, "{", "[]"))}
        return name and self.scenario.run.at_rest() and self.edit(name, lost)

    # Outsiders

    def name_doomed_subnet(self):
        """A Service names one of the two spare subnets, which its operator tries to delete ten seconds later."""
        which, annotation = self.random.choice(
            (("inner", "subnet-id"), ("inner", "member-subnet-id"), ("outer", "floating-subnet-id"))
        )
        id, (name, _) = self.scenario.ids[f"{which}_subnet"], self._any()

        def delete_subnet():
            return self._delete_subnet(id, is_routed=which == "inner")

        async def later():
            await asyncio.sleep(10)
            self.scenario.run.perform(delete_subnet)

        if name:
            self.scenario.run.spawn(later())
        return name and self.edit(name, {PREFIX + annotation: id})

    def _delete_subnet(self, id, *, is_routed):
        # Octavia keeps a port in each subnet that has members, which the model does not show.
        subnet = self.cloud.row("subnet", id)
        if not subnet or len(subnet.private.holders) > is_routed or self.project.rows("member", subnet_id=id):
            return None
        if is_routed:
            path = f"/routers/{self.project.router_id}/remove_router_interface"
            self.project.call("PUT", "network", path, {"subnet_id": subnet["id"]})
        self.cloud.admin.delete("subnet", subnet["id"])
        return f"operator: deletes the subnet {subnet['id']}"

    def destroy(self, row):
        line = super().destroy(row)
        self.has_deleted_a_listener |= row.kind in ("listener", "loadbalancer")
        return line

    def edit_resource(self):
        changes = {
            "loadbalancer": {"admin_state_up": False},
            "listener": self.random.choice(({"connection_limit": 7}, {"default_pool_id": None})),
            "member": {"weight": 0},
            "floatingip": {"port_id": None},
        }
        row = self._made(*changes, "pool")
        if row and row.kind == "pool":
            self.scenario.run.give(
                self.project.create("member", row["id"], address="10.0.99.9", protocol_port=1)
            )
            return f"outsider: adds a member to pool {row['id']}"
        if row:
            self.project.update(row.kind, row["id"], **changes[row.kind])
            if self.scenario.profile == "ovn" and "default_pool_id" in changes[row.kind]:
                # OVN never ends this write, so its author has the operator free the load balancer.
                self.cloud.force("loadbalancer", row.parent["id"], "ACTIVE")
        return row and f"outsider: gives {row.kind} {row['id']} {changes[row.kind]}"

    def add_foreign_listener(self):
        """Octavia has no conditional delete, so this is done only to one whose delete cannot be under way."""
        name, current = self._any()
        balancer = name and behind(self.project, intent.published(current))[1]
        deleting = any(call.method == "DELETE" for call in self.scenario.run.in_flight())
        if not balancer or deleting or not self.scenario.versions(name).steadily(is_live):
            return None
        port = self.random.choice((9000, 443))
        self.project.create("listener", loadbalancer_id=balancer["id"], protocol="TCP", protocol_port=port)
        self.scenario.with_foreign_listener.append(balancer)
        return f"outsider: adds a listener for port {port} to {balancer['id']}"
