"""Judges each write by whether it drops traffic that a Service wants, or touches what is the user's."""

from tests.simulation.balancing import (
    behind,
    changes_only_our_groups,
    is_outdated,
    needlessly_dropped,
)
from tests.simulation.scenarios.services import intent
from tests.simulation.scenarios.services.intent import CERTIFICATE, ID, INTERNAL, chosen, given, is_live


class Collateral:
    def __init__(self, scenario):
        self.scenario, self.cloud = scenario, scenario.world.cloud
        self._served = {}  # by Service name: the floating IP and load balancer at the address that it last published
        self._closed = {}  # by Service name: the port whose listener was last deleted for a successor
        scenario.world.kube.store.listeners.append(self._on_revision)

    def _on_revision(self, revision):
        address = revision.kind == "Service" and revision.new and intent.published(revision.new)
        if address and address != intent.published(revision.old):
            self._served[revision.new["metadata"]["name"]] = behind(self.scenario.world.project, address)

    # The user's own resources

    def may_write(self, call, row):
        if row is self.scenario.users_balancer:
            return self._may_write_balancer(call, row)
        if row is self.scenario.spare:
            return self._may_write_address(call, row)
        return self.scenario.groups and changes_only_our_groups(self.scenario.run, call, row)

    def _may_write_balancer(self, call, balancer):
        """Each Service may add its own tags and children while it names the load balancer, or is still on it."""
        ((kind, fields),) = (call.body or {"": {}}).items()
        owners, present = self.scenario.oracle.owners, intent.tagged(balancer)

        def names_it(service):
            return is_live(service) and given(service, ID) == balancer["id"]

        def may_be_there(name):
            versions = self.scenario.versions(name, call)
            return versions.recently(is_live if name in present else names_it)

        if call.method == "POST":
            return kind in ("listener", "pool") and any(map(may_be_there, owners.of(fields)))
        if set(fields) != {"tags"} or "mine" not in fields["tags"]:
            return False
        joining = [name for name in intent.tagged(fields) if name not in present]
        leaving = [name for name in present if name not in intent.tagged(fields)]
        evicted = any(self.scenario.versions(name, call).steadily(names_it) for name in leaving)
        return all(map(may_be_there, joining)) and not evicted

    def _may_write_address(self, call, floating):
        """It may be attached only for a Service that asks for it, and taken only off the controller's own port."""
        if call.method != "PUT" or set(call.body.get("floatingip", ())) != {"port_id"}:
            return False
        port_id, address = call.body["floatingip"]["port_id"], floating["floating_ip_address"]
        if is_outdated(call, floating) or (port_id and not self.cloud.row("port", port_id)):
            return True  # Neutron will refuse it
        if port_id is None:
            return floating["port_id"] not in self.scenario.run.foreign
        return any(
            self.scenario.versions(name, call).recently(lambda each: chosen(each) == address)
            for name in self.scenario.oracle.holders_of_port(port_id)
        )

    # Traffic

    def losses(self, call):
        """Yields a line for each thing that this write, about to take effect, takes from a Service that wants it."""
        for name, (floating, balancer) in self._served.items():
            if not balancer or not self.cloud.store.holds(balancer):
                continue
            versions = self.scenario.versions(name, call)
            if self._wants_to_stay(name, versions, balancer):
                yield from self._loss_of_balancer(call, name, versions, balancer)
                yield from self._loss_of_address(call, name, versions, floating, balancer)
                for listener in balancer.below("listener"):
                    if name in intent.tagged(listener):
                        yield from self._loss_of_port(call, name, versions, listener)
                        yield from self._loss_of_members(call, name, versions, listener)

    def _wants_to_stay(self, name, versions, balancer):
        if balancer["provisioning_status"] == "PENDING_DELETE":
            return False  # the write that began this has been judged
        is_guest = name not in self.scenario.oracle.owners.of(balancer, "lb")
        return versions.steadily(lambda s: is_live(s) and (not is_guest or given(s, ID) == balancer["id"]))

    def _loss_of_balancer(self, call, name, versions, balancer):
        if (call.method, call.parts[-1]) == ("DELETE", balancer["id"]):
            replaceable = versions.recently(lambda each: intent.switch(each, intent.REPLACE))
            if not (replaceable and balancer["provisioning_status"] == "ERROR"):
                yield f"collateral: {call} drops the load balancer of {name}"

    def _loss_of_address(self, call, name, versions, floating, balancer):
        if not floating or call.parts[-1] != floating["id"] or floating["port_id"] != balancer["vip_port_id"]:
            return
        port_id = (
            None if call.method == "DELETE" else call.body["floatingip"].get("port_id", floating["port_id"])
        )

        def wants_it(service):
            fitting = chosen(service) in (None, address := floating["floating_ip_address"])
            # A loose "True" is no reason to give up a published address, which cannot be had back.
            is_loose = given(service, INTERNAL) != "true" and intent.published(service) == address
            return is_live(service) and fitting and (is_loose or not intent.is_internal(service))

        if port_id != floating["port_id"] and not is_outdated(call, floating) and versions.steadily(wants_it):
            yield f"collateral: {call} drops the address of {name}"

    def _loss_of_port(self, call, name, versions, listener):
        if call.method != "DELETE" or call.parts[-1] not in (listener["id"], listener["default_pool_id"]):
            return
        socket = intent.socket(listener)

        def has_port(service, socket=socket):
            return is_live(service) and socket in intent.ports(service)

        def keeps_listener(service):
            same = intent.protocol(service, socket[0]) == listener["protocol"]
            return has_port(service) and (same or not intent.protocol_is_certain(service))

        def has_no_successor(service):
            refused = given(service, CERTIFICATE) not in self.scenario.usable_certificates(name)
            return keeps_listener(service) or (has_port(service) and refused)

        if versions.steadily(keeps_listener):
            yield f"collateral: {call} drops the traffic to {socket} of {name}"
        elif versions.steadily(has_no_successor):
            yield f"lost traffic: {call} closes {socket} of {name}, whose next listener the cloud will refuse"
        elif versions.steadily(has_port):
            closed, self._closed[name] = self._closed.get(name, socket), socket
            present = [intent.socket(each) for each in listener.parent.below("listener")]
            is_second = closed not in present and versions.steadily(lambda each: has_port(each, closed))
            if is_second and call.fault != "late" and not self.scenario.actions.has_deleted_a_listener:
                yield f"lost traffic: {call} closes {socket} of {name}, while {closed} is still closed"

    def _loss_of_members(self, call, name, versions, listener):
        pool, staying = self.cloud.row("pool", listener["default_pool_id"]), self._staying(listener, call)
        if not pool or staying is None:
            return

        def wants_members(service):
            has_node_port = intent.ports(service).get(intent.socket(listener))
            return is_live(service) and has_node_port and not intent.selects_no_node(service)

        if not versions.steadily(wants_members):
            return
        if pool.below("member") and not staying:
            yield f"collateral: {call} drops all members of {name}"
        elif dropped := needlessly_dropped(self.scenario, call, pool, staying):
            yield f"collateral: {call} drops the members {', '.join(dropped)} of {name}"

    def _staying(self, listener, call):
        """Returns the addresses that the listener leads to after this write, or None if it cannot change them."""
        pool_id, target = listener["default_pool_id"], call.parts[-1]
        if call.method == "PUT" and target == listener["id"]:
            pool = self.cloud.row("pool", call.body["listener"].get("default_pool_id", pool_id))
            return [row["address"] for row in pool.below("member")] if pool else []
        if pool_id in call.parts and "members" in call.parts:
            if call.method == "DELETE":
                members = self.cloud.row("pool", pool_id).below("member")
                return [row["address"] for row in members if row["id"] != target]
            if call.method == "PUT" and target == "members":
                return [member["address"] for member in call.body["members"]]
        return None
