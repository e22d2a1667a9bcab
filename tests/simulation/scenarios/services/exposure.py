"""Judges each write by whether it opens what its Service wants shut, or takes what is another namespace's."""

from tests.simulation.balancing import is_outdated
from tests.simulation.scenarios.services import intent
from tests.simulation.scenarios.services.intent import NAMES, namespace


def exposures(scenario, call):
    """Yields a line for each thing that this write, about to take effect, would expose."""
    body = call.body if isinstance(call.body, dict) else {}
    existing = scenario.world.cloud.row(next(iter(body), ""), call.parts[-1]) or {}
    if body.get("floatingip", {}).get("port_id"):
        yield from _attaching(scenario, call, body["floatingip"], existing)
    if "tags" in body.get("loadbalancer", ()) and existing:
        yield from _joining(scenario, call, body["loadbalancer"], existing)
    if "listener" in body:
        yield from _listening(scenario, call, body["listener"], existing)
    for listener in body.get("loadbalancer", {}).get("listeners", ()):
        yield from _listening(scenario, call, listener, {})
    for rule in body.get("security_group_rules", [body.get("security_group_rule", {})]):
        yield from _opening_node_port(scenario, call, rule)


def _attaching(scenario, call, fields, existing):
    if existing and is_outdated(call, existing):
        return
    address, oracle = existing.get("floating_ip_address"), scenario.oracle
    for name in oracle.holders_of_port(fields["port_id"]):
        versions = scenario.versions(name, call)
        if address and versions.recently(lambda each: intent.published(each) == address):
            continue  # a repair
        if versions.throughout(intent.is_internal):
            yield f"{name}, which is internal, gets a floating IP"
        if existing and not oracle.owners.of(existing):
            yield from _borrowing(scenario, call, name, existing)


def _borrowing(scenario, call, name, floating):
    def publishes_it(service):
        return intent.is_live(service) and intent.published(service) == floating["floating_ip_address"]

    for other in (each for each in NAMES if namespace(each) != namespace(name)):
        if scenario.oracle.kept.by_id.get(floating["id"]) == other:
            yield f"{name} takes the address that another namespace keeps for {other}"
        elif scenario.versions(other, call).throughout(publishes_it):
            yield f"{name} takes the address that {other} publishes in another namespace"


def _joining(scenario, call, fields, balancer):
    newcomers = [name for name in intent.tagged(fields) if name not in intent.tagged(balancer)]
    for holder in scenario.oracle.owners.of(balancer, "lb"):
        versions = scenario.versions(holder, call)
        for name in newcomers:
            if versions.throughout(lambda each, guest=name: not intent.admits(each, guest)):
                yield f"{name} joins the load balancer of {holder} in another namespace, without consent"


def _listening(scenario, call, fields, existing):
    def is_open_to_all(listener):
        sources = listener.get("allowed_cidrs") or ["0.0.0.0/0"]
        return listener.get("admin_state_up", True) and "0.0.0.0/0" in sources

    listener = {**existing, **fields}
    opens = is_open_to_all(listener) and not (existing and is_open_to_all(existing))
    for name in intent.tagged(listener):
        if (
            opens
            and not scenario.filters_on_nodes
            and scenario.versions(name, call).throughout(intent.restricts)
        ):
            yield f"everybody can reach port {listener['protocol_port']} of {name}"
        if (
            fields.get("default_tls_container_ref") == scenario.ids["key_of_team"]
            and namespace(name) != "team"
        ):
            yield f"{name} serves with the key of an Ingress in another namespace"


def _opening_node_port(scenario, call, rule):
    if rule.get("remote_ip_prefix") == "0.0.0.0/0":
        group = scenario.world.cloud.row("security_group", rule["security_group_id"])
        for name in scenario.oracle.owners.of(group or {}):
            if scenario.versions(name, call).throughout(intent.restricts):
                yield f"everybody can reach node port {rule['port_range_min']} of {name}"
