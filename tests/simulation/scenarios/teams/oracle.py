"""Judges the cloud from each published address, once the faults have stopped."""

from collections import defaultdict

from tests.fakes.cloud.octavia.certificates import references
from tests.harness.pods import is_ready
from tests.simulation.balancing import behind, given, wrong_members
from tests.simulation.scenario import Oracle
from tests.simulation.scenarios.ingress.intent import chain_in
from tests.simulation.scenarios.teams import intent
from tests.simulation.scenarios.teams.intent import CONTESTED, RANGES, is_live, is_spoilt
from tests.simulation.scenarios.teams.writes import Writes


class TeamsOracle(Oracle):
    def __init__(self, scenario):
        self.scenario, self.world = scenario, scenario.world
        self.objects = scenario.world.kube.store.objects
        self.writes = Writes(scenario)

    def ingresses(self):
        return dict(self.objects["Ingress"])

    def service(self):
        return self.objects["Service"].get("a/both")

    def before_write(self, call):
        self.writes.before_write(call)

    def balancer_of(self, key, kind="Ingress"):
        return behind(self.world.project, next(iter(self.world.addresses(key, kind)), None))[1]

    def mismatches(self):
        for key, ingress in self.ingresses().items():
            yield from self._of_ingress(key, ingress)
        yield from self._of_service()
        yield from self._duplicates()
        yield from self._leaks()
        yield from (
            f"hang: the gate of {key} is shut"
            for key, pod in self.objects["Pod"].items()
            if not is_ready(pod)
        )

    def unexplained_waits(self):
        run = self.scenario.run
        for key, ingress in self.ingresses().items():
            if not run.has_warning(ingress, "Failed: ", "Waiting: "):
                yield from self._of_ingress(key, ingress)
        if self.service() and not run.has_warning(self.service(), "Failed: ", "Waiting: "):
            yield from self._of_service()

    def _neighbours(self, ingress):
        """The live Ingresses of its namespace for its host, with itself."""
        alike = (each for each in self.ingresses().values() if intent.host(each) == intent.host(ingress))
        return [each for each in alike if is_live(each) and intent.key(each)[0] == intent.key(ingress)[0]]

    def _of_ingress(self, key, ingress):
        world, host, path, told = self.world, intent.host(ingress), intent.path(ingress), self.world.told(key)
        if not is_live(ingress):
            yield f"hang: {key} is not let go: {told[-200:]}"
            return
        if is_spoilt(ingress):
            yield from [f"exposure: {key} is not told that it cannot be guarded"] * (
                "CannotProtect" not in told
            )
            return
        address = next(iter(world.addresses(key)), None)
        if host == CONTESTED and self._is_anothers(key):
            yield from [f"silent hang: {key} is not told that its host is taken"] * ("HostTaken" not in told)
            return

        port, secured = 80, [each for each in self._neighbours(ingress) if intent.has_tls(each)]
        if secured and not intent.is_solver(ingress):
            chain = chain_in(self.objects["Secret"].get(f"{key[0]}/{host}"), host)
            if not chain or all(map(is_spoilt, secured)):
                # What TLS covers stays as it was until there is a certificate.
                yield from [f"silent hang: {key} has no certificate"] * (
                    intent.has_tls(ingress) and "NoCert" not in told
                )
                return
            port, listener = 443, world.port_at(address, 443)
            if not listener or chain not in world.chains(listener):
                yield f"stale route: the certificate of {key} is not served"
            if (met := world.get(address, host, path)) != f"https://{host}{path}":
                yield f"{key} gets {met} on port 80"
        if (met := world.get(address, host, path, port)) != intent.backend(ingress):
            yield f"{key} gets {met} at {address}:{port}, not {intent.backend(ingress)}: {told[-200:]}"
        elif not behind(world.project, address)[0]:
            yield f"{key} has no floating IP"

    def _is_anothers(self, key):
        """Says whether the shared load balancer serves the contested host for the other namespace."""
        others = (
            each
            for each in self.ingresses().values()
            if intent.host(each) == CONTESTED and intent.key(each)[0] != key[0]
        )
        return any(
            self.world.get(address, CONTESTED, intent.path(each)) == met
            for each in others
            for address in self.world.addresses(intent.key(each))
            for met in (intent.key(each)[0], intent.key(each)[0] + "pods")
        )

    def _of_service(self):
        if not (service := self.service()):
            return
        balancer, addresses = self.balancer_of("a/both", "Service"), self.world.addresses("a/both", "Service")
        if not is_live(service) or not balancer:
            yield f"hang: the Service publishes {addresses}, and is live: {is_live(service)}"
            return
        if (
            addresses[1:] != [each["ip_address"] for each in balancer["additional_vips"]]
            or len(addresses) != 2
        ):
            yield f"the Service publishes {addresses}"
        if [(row["allowed_cidrs"], row["admin_state_up"]) for row in balancer.below("listener")] != [
            (RANGES, True)
        ]:
            yield "the Service's port is not open to just its ranges"
        asked = (
            given(service, "moorage/members") == "pods",
            [*filter(None, [given(service, "loadbalancer.openstack.org/pool-tags")])],
        )
        found = [
            (_has_pods(pool), [tag for tag in pool["tags"] if ":" not in tag])
            for pool in balancer.below("pool")
        ]
        if found != [asked]:
            yield f"the Service's pools have Pods and tags {found}, not {asked}"

    def _duplicates(self):
        addresses = defaultdict(set)
        for key, ingress in self.ingresses().items():
            addresses["the class" if intent.is_shared(ingress) else intent.host(ingress)].update(
                self.world.addresses(key)
            )
        yield from (
            f"duplicate: {group} is at {sorted(found)}"
            for group, found in addresses.items()
            if len(found) > 1
        )

    def _leaks(self):
        """Yields what nothing has a use for, and the pools that are stale."""
        project, used = self.world.project, set()
        published = [self.balancer_of(key) for key in self.ingresses()] + [
            self.balancer_of("a/both", "Service")
        ]
        # One whose Ingresses all wait, for a guard or a certificate, may not have published anything yet.
        waiting = [each for each in self.ingresses().values() if not self.world.addresses(intent.key(each))]
        stems = [
            f"kube_ingress_kubernetes_{'_shared' if intent.is_shared(each) else intent.key(each)[0] + '_'}"
            for each in waiting
        ]
        # A secret is named after its Ingress, also in a group that namespaces share.
        stems += [f"kube_ingress_kubernetes_{intent.key(each).replace('/', '_')}_" for each in waiting]
        early = [
            row
            for row in self.scenario.run.made()
            if any(stem in f"{row.get('name')} {row.get('description')}" for stem in stems)
        ]
        used.update(row["id"] for row in early)
        # An address stays its Ingresses' while its lost load balancer cannot be made again.
        kept = {
            address
            for key, each in self.ingresses().items()
            if is_spoilt(each)
            for address in self.world.addresses(key)
        }
        for row in project.rows("floatingip"):
            used.update((row["id"], row["port_id"]) if row["floating_ip_address"] in kept else ())
        for balancer in {
            row["id"]: row for row in [*filter(None, published), *early] if row.kind == "loadbalancer"
        }.values():
            used.update(
                row["id"]
                for row in (*balancer.tree(), *project.rows("floatingip", port_id=balancer["vip_port_id"]))
            )
            used.add(balancer["vip_port_id"])
            used.update(
                ref.rpartition("/")[2] for row in balancer.below("listener") for ref in references(row)
            )
            yield from self._of_balancer(balancer)
        for row in self.scenario.run.made():
            if row["id"] not in used and not (waiting and row.kind == "floatingip"):
                yield f"duplicate or leak: nothing has a use for {row.kind} {row['id']}"

    def _of_balancer(self, balancer):
        paths = {(intent.host(each), intent.path(each)) for each in self.ingresses().values()}
        for listener in (row for row in balancer.below("listener") if row["protocol"] != "TCP"):
            for request in self.writes.requests:
                met = self.world.routing(listener)(request[1], request[0])
                if request not in paths and isinstance(met, str) and not met.startswith("https:"):
                    yield f"leak: {request} still leads to {met}"
        for pool in balancer.below("pool"):
            subject = f"pool {pool['id']}"
            if _has_pods(pool):
                namespace = pool.below("member")[0]["name"][0]
                pods = {key: pod for key, pod in self.objects["Pod"].items() if key[0] == namespace}
                wanted = sorted(
                    (key, pod["spec"]["containers"][0]["ports"][0]["containerPort"])
                    for key, pod in pods.items()
                )
                if sorted(
                    (row["name"], row["protocol_port"]) for row in pool.below("member")
                ) != wanted or not pool.below("healthmonitor"):
                    yield f"stale route: {subject} does not have just the Pods {wanted}, and a monitor"
            elif pool.below("member"):
                yield from wrong_members(self.world, pool, subject)


def _has_pods(pool):
    return any("/" in row["name"] for row in pool.below("member"))
