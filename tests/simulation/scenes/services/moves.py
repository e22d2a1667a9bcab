"""What users do to Services, and what outsiders do to the cloud."""

from tests.fakes.kube import service
from tests.simulation.balancing import Upheavals, behind
from tests.simulation.scenes.services import slips, wishes
from tests.simulation.scenes.services.wishes import ID, INTERNAL, NAMES, PREFIX, flag, given, live

SOCKETS = ((80, "TCP"), (443, "TCP"), (8080, "TCP"), (53, "UDP"))


class Moves(Upheavals):
    def __init__(self, scene):
        super().__init__(scene)
        self.services = scene.oracle.services

    def weights(self):
        if self.scene.crowded and len(self.services()) == 1 and self._hosts():
            return {self.share: 1}
        return {
            self.create: 4,
            self.share: 4,
            self.delete: 3,
            self.recreate: 1.5,
            self.change_ports: 3,
            self.change_setting: 3,
            self.slip: 3,
            self.rename_subnet: 0.7,
            self.roll: 1.5,
            self.change_type: 1.5,
            self.change_side: 2,
            self.choose_address: 2,
            self.pause: 1,
            self.point_elsewhere: 0.7,
            self.lose_annotations: 0.7,
            self.churn: 4,
            self.vandalise: 3,
            self.tamper: 2,
            self.break_down: 1,
            self.squat: 0.7,
            self.regroup: 1.5 if self.scene.groups else 0.01,
        }

    # Users

    def _ports(self):
        return self.dice.sample(SOCKETS, self.dice.choice((1, 1, 2)))

    def _any(self):
        name = self.pick(self.services())
        return name, self.services().get(name)

    def edit(self, name, annotations=None, **spec):
        self.kube.patch(
            "Service", wishes.key(name), {"metadata": {"annotations": annotations or {}}, "spec": spec}
        )
        return f"user: edits {name}: {annotations or ''} {spec or ''}"

    def create(self, name=None, annotations=None, ports=None):
        name = name or self.pick(name for name in NAMES if name not in self.services())
        if not name:
            return None
        spec = {}
        if annotations is None:
            odds = {INTERNAL: 0.25, PREFIX + "keep-floatingip": 0.1, wishes.REPLACE: 0.15}
            annotations = {key: "true" for key, odd in odds.items() if self.scene.chance(odd)}
            annotations |= {wishes.SHARE_WITH: "default,team"} if self.scene.chance(0.7) else {}
            annotations |= [self.dice.choice(slips.SLIPS)[:2]] if self.scene.chance(0.15) else []
            spec = {"loadBalancerSourceRanges": ["192.0.2.0/24"]} if self.scene.chance(0.15) else {}
        if ID in annotations:
            self.scene.pointers.add(name)
        ports = ports or self._ports()
        self.kube.apply(
            service(name, ports, namespace=wishes.namespace(name), annotations=annotations, **spec)
        )
        return f"user: creates {wishes.key(name)} {ports} {annotations} {spec or ''}"

    def share(self):
        id, internal = self.pick(self._hosts() * 4 + [(self.scene.users_balancer["id"], True)])
        taken = [port for each in self.services().values() for _, port in wishes.listeners(each)]
        free = [socket for socket in SOCKETS if socket[0] not in taken and self.scene.chance(0.9)]
        annotations = {ID: id, INTERNAL: str(internal != self.scene.chance(0.05)).lower()}
        return self.create(annotations=annotations, ports=free[:1])

    def _hosts(self):
        return [(given(s, ID), flag(s, INTERNAL)) for s in self.services().values() if given(s, ID)]

    def delete(self, name=None):
        if name := name or self._any()[0]:
            self.kube.delete("Service", wishes.key(name))
            return f"user: deletes {name}"
        return None

    def recreate(self):
        """Impatiently: the finalizer is taken off by hand, and the successor is there at once."""
        name, _ = self._any()
        if not name or not self.scene.stage.at_rest() or self.scene.points(name):
            return None
        self.kube.patch("Service", wishes.key(name), {"metadata": {"finalizers": None}})
        if name in self.services():
            self.delete(name)
        self.create(name)
        self.kube.patch("Service", wishes.key(name), {"metadata": {"finalizers": [self.scene.finalizer]}})
        return f"user: replaces {name} by force: {self.services()[name]['metadata'].get('annotations')}"

    def change_ports(self):
        name, _ = self._any()
        return name and self.edit(name, ports=service(name, self._ports())["spec"]["ports"])

    def change_setting(self):
        (name, _), choice = self._any(), self.dice.choice
        edits = [
            ({PREFIX + "connection-limit": choice(("100", "500", None))}, {}),
            ({PREFIX + "enable-health-monitor": choice(("true", "false"))}, {}),
            ({}, {"sessionAffinity": choice(("ClientIP", "None"))}),
            ({}, {"externalTrafficPolicy": choice(("Local", "Cluster"))}),
            ({}, {"loadBalancerSourceRanges": choice((["192.0.2.0/24"], None))}),
        ]
        if self.scene.profile != "ovn":
            for proxy, forwarded in (("true", None), (None, "true"), (None, None)):
                edits.append(({PREFIX + "proxy-protocol": proxy, PREFIX + "x-forwarded-for": forwarded}, {}))
        annotations, spec = choice(edits)
        return name and self.edit(name, annotations, **spec)

    def slip(self):
        name, _ = self._any()
        annotation, value, _ = self.dice.choice(slips.SLIPS)
        spec = {"loadBalancerIP": None} if annotation == INTERNAL else {}
        return name and self.edit(name, {annotation: value}, **spec)

    def change_type(self):
        name, current = self._any()
        return name and self.edit(name, type="NodePort" if live(current) else "LoadBalancer")

    def change_side(self):
        name, current = self._any()
        return name and self.edit(
            name, {INTERNAL: str(not flag(current, INTERNAL)).lower()}, loadBalancerIP=None
        )

    def choose_address(self):
        """Mostly a free one of the project's; else one that is taken, or that the project does not have."""
        name, current = self._any()
        held = [row["floating_ip_address"] for row in self.project.rows("floatingip")]
        address = self.pick([self.scene.spare["floating_ip_address"]] * 4 + held + ["127.24.9.9", None])
        return name and not flag(current, INTERNAL) and self.edit(name, loadBalancerIP=address)

    def pause(self):
        name, current = self._any()
        return name and self.edit(name, {wishes.PAUSED: None if flag(current, wishes.PAUSED) else "true"})

    def point_elsewhere(self):
        name, _ = self._any()
        if name:
            self.scene.pointers.add(name)
        return name and self.edit(name, {ID: self.pick(self.project.rows("loadbalancer"))["id"]})

    def lose_annotations(self):
        """As `kubectl replace` does. The ledger is what remembers writes in doubt, so there are none."""
        name, _ = self._any()
        lost = dict.fromkeys((ID, wishes.ADDRESS, "moorage/ledger"))
        return name and self.scene.stage.at_rest() and self.edit(name, lost)

    # Outsiders

    def rename_subnet(self):
        subnet = self.cloud.rows("subnet", network_id=self.project.external_network_id)[0]
        subnet["name"] = "outside" if subnet["name"].startswith("pub") else "public"
        return f"operator: calls the external subnet {subnet['name']}"

    def tamper(self):
        changes = {
            "loadbalancer": {"admin_state_up": False},
            "listener": self.dice.choice(({"connection_limit": 7}, {"default_pool_id": None})),
            "member": {"weight": 0},
            "floatingip": {"port_id": None},
        }
        row = self._made(*changes, "pool")
        if row and row.kind == "pool":
            self.scene.stage.give(
                self.project.create("member", row["id"], address="10.0.99.9", protocol_port=1)
            )
            return f"outsider: adds a member to pool {row['id']}"
        if row:
            self.project.update(row.kind, row["id"], **changes[row.kind])
            if self.scene.profile == "ovn" and "default_pool_id" in changes[row.kind]:
                # OVN never ends this write, so its author has the operator free the load balancer.
                self.scene.world.cloud.force("loadbalancer", row.parent["id"], "ACTIVE")
        return row and f"outsider: gives {row.kind} {row['id']} {changes[row.kind]}"

    def squat(self):
        """Octavia has no conditional delete, so this is done only to one whose delete cannot be under way."""
        name, current = self._any()
        balancer = name and behind(self.project, wishes.published(current))[1]
        if not balancer or not self.scene.history.steadily("Service", wishes.key(name), live):
            return None
        port = self.dice.choice((9000, 443))
        self.project.create("listener", loadbalancer_id=balancer["id"], protocol="TCP", protocol_port=port)
        self.scene.squatted.append(balancer)
        return f"outsider: adds a listener for port {port} to {balancer['id']}"
