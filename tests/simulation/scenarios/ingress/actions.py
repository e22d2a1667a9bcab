"""What users do to Ingresses, Services and Secrets, and what outsiders do to the cloud."""

from tests.harness.ingress import specification
from tests.harness.ingress.manifests import PREFIX, ingress, node_port_service, pair
from tests.simulation.balancing import BalancerActions, given
from tests.simulation.run import LEDGER
from tests.simulation.scenarios.ingress import intent, values
from tests.simulation.scenarios.ingress.intent import BACKENDS, NAMES, SECRETS, is_live
from tests.simulation.scenarios.ingress.values import INTERNAL, PAUSED, PLAIN, RANGES, REPLACE

COVERS = ([], [], ["a.example"], ["b.example"], ["*.example"])


class Actions(BalancerActions):
    deletable = (*BalancerActions.deletable, "l7policy", "l7rule", "secret")
    fallible = (*BalancerActions.fallible, "l7policy", "l7rule")

    def __init__(self, scenario):
        super().__init__(scenario)
        self.ingresses = scenario.oracle.ingresses
        self.deleted_a_secret = False

    def weights(self):
        return {
            self.create: 2,
            self.delete: 1,
            self.change_routes: 8,
            self.change_default: 2,
            self.change_tls: 4,
            self.change_setting: 2,
            self.mistype: 4,
            self.change_class: 0.7,
            self.change_service: 2,
            self.rotate: 5,
            self.break_secret: 2,
            self.expire: 1.5,
            self.lose_ledger: 0.7,
            self.lose_cluster_id: 0.7,
            self.change_node: 2,
            self.change_health: 1,
            **self.zone_weights(),
            self.roll: 1.5,
            self.hide_nodes: 1,
            self.rename_subnet: 2 if self.scenario.names_subnet else 0.01,
            self.delete_resource: 2,
            self.edit_resource: 2,
            self.put_in_error: 1.5,
            self.add_own_group: 0.7 if self.scenario.groups else 0.01,
        }

    # Users

    def _any(self):
        name = self.pick(self.ingresses())
        return name, self.ingresses().get(name)

    def _route(self):
        return specification.draw_route(self.random, BACKENDS)

    def _tls(self):
        return [
            (name, self.pick(COVERS)) for name in self.random.sample(list(SECRETS), self.pick((0, 1, 1, 2)))
        ]

    def annotate(self, name, annotations):
        self.world.annotate(name, annotations, "Ingress")
        return f"user: annotates {name}: {annotations}"

    def edit(self, name, **changes):
        current = self.ingresses()[name]
        fields = {
            "routes": intent.routes(current),
            "default": intent.default(current),
            "tls": intent.tls(current),
        }
        spec = ingress(name, **fields | changes)["spec"]
        if not spec.keys() & {"rules", "defaultBackend"}:
            return None  # Kubernetes would refuse it
        parts = {key: spec.get(key) for key in ("rules", "defaultBackend", "tls")}
        self.kube.patch("Ingress", f"default/{name}", {"spec": parts})
        return f"user: edits {name}: {changes}"

    def create(self, name=None, **fields):
        name = name or next((name for name in NAMES if name not in self.ingresses()), None)
        if not name:
            return None
        odds = {(INTERNAL, "false"): 0.6, (REPLACE, "true"): 0.15, (PLAIN, "serve"): 0.15}
        odds[self._mistake()] = 0.25
        fields = fields or {
            "routes": [self._route() for _ in range(self.random.randint(1, 3))],
            "default": self.pick((None, None, *BACKENDS[:2])),
            "tls": self._tls(),
            "annotations": dict(item for item, odd in odds.items() if self.scenario.chance(odd)),
        }
        self.kube.apply(ingress(name, class_name=intent.CLASSES[name], **fields))
        return f"user: creates {name} {fields}"

    def delete(self, name=None):
        if name := name or self._any()[0]:
            self.kube.delete("Ingress", f"default/{name}")
        return name and f"user: deletes {name}"

    def change_routes(self):
        name, current = self._any()
        if not name:
            return None
        routes, drawn = intent.routes(current), self._route()
        action = self.pick(("add", "remove", 0, 1, 1, 2, 3, 3)) if routes else "add"
        if action == "add":
            return self.edit(name, routes=[*routes, drawn])
        old = routes.pop(self.random.randrange(len(routes)))
        if action != "remove":
            routes.append((*old[:action], drawn[action], *old[action + 1 :]))
        return self.edit(name, routes=routes)

    def change_default(self):
        name, _ = self._any()
        return name and self.edit(name, default=self.pick((None, *BACKENDS)))

    def change_tls(self):
        name, _ = self._any()
        return name and self.edit(name, tls=self._tls())

    def change_setting(self):
        choices = {
            INTERNAL: ("true", "false"),
            PLAIN: ("serve", "closed", None),
            RANGES: ("192.0.2.0/24", None),
            PREFIX + "timeout-client-data": ("7000", None),
            PAUSED: ("true",),
        }
        (name, current), key = self._any(), self.pick(choices)
        return name and self.annotate(
            name, {key: self.pick(v for v in choices[key] if v != given(current, key))}
        )

    def _mistake(self):
        return self.pick(values.pairs(self.pick((values.WRONG, values.ODD))))

    def mistype(self):
        name, _ = self._any()
        return name and self.annotate(name, dict([self._mistake()]))

    def change_class(self):
        name, current = self._any()
        if name:
            wanted = "nginx" if is_live(current) else intent.CLASSES[name]
            self.kube.patch("Ingress", f"default/{name}", {"spec": {"ingressClassName": wanted}})
        return name and f"user: gives {name} the class {wanted}"

    def change_service(self):
        name = self.pick(BACKENDS)
        if self.world.service(name):
            self.kube.delete("Service", f"default/{name}")
            if self.scenario.chance(0.5):
                return f"user: deletes the Service {name}"
        policy = self.pick(("Cluster", "Local"))
        self.kube.apply(node_port_service(name, externalTrafficPolicy=policy))
        return f"user: makes the Service {name} anew, with a new node port and the policy {policy}"

    def rotate(self, name=None, version=None):
        name, version = name or self.pick(SECRETS), version or self.pick(intent.VERSIONS)
        self.kube.apply(pair(SECRETS[name], version).secret(name))
        return f"user: gives the Secret {name} certificate {version}"

    def break_secret(self):
        name = self.pick(SECRETS)
        if self.kube.get("Secret", f"default/{name}") and self.scenario.chance(0.5):
            self.kube.delete("Secret", f"default/{name}")
            return f"user: deletes the Secret {name}"
        self.kube.apply(pair(SECRETS[name], 1).secret(name, key=pair(SECRETS[name], 2).pem_key()))
        return f"user: gives the Secret {name} a key that is not its certificate's"

    def expire(self):
        name, year = self.pick(SECRETS), self.pick((2020, 2020, 2100))
        self.kube.apply(intent.untimely_pair(name, year).secret(name))
        return f"user: gives the Secret {name} a certificate that is valid only in {year}"

    def lose_ledger(self):
        """Removes or garbles the ledger. That remembers writes in doubt, so there are none."""
        name, _ = self._any()
        return name and self.scenario.run.at_rest() and self.annotate(name, {LEDGER: self.pick((None, "{"))})

    # Outsiders

    def destroy(self, row):
        line = super().destroy(row)
        self.scenario.oracle.collateral.disturb(row)
        self.deleted_a_secret |= row.kind == "secret"
        return line

    def edit_resource(self):
        changes = {
            "listener": self.pick(
                ({"admin_state_up": False}, {"default_pool_id": None}, {"insert_headers": {}})
            ),
            "l7policy": self.pick(({"admin_state_up": False}, {"position": 1})),
            "l7rule": self.pick(({"invert": True}, {"value": "^/c"}, {"admin_state_up": False})),
            "member": {"weight": 0},
            "floatingip": {"port_id": None},
        }
        if row := self._made(*changes):
            self.project.update(row.kind, row["id"], **changes[row.kind])
            self.scenario.oracle.collateral.disturb(row, changes[row.kind])
        return row and f"outsider: gives {row.kind} {row['id']} {changes[row.kind]}"
