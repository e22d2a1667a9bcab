"""Judges each write by whether it serves what an Ingress wants guarded, or serves a certificate that has expired."""

from tests.simulation.scenarios.ingress import intent
from tests.simulation.scenarios.ingress.intent import NAMES, STEM


def exposures(scenario, call):
    """Yields a line for each such thing that this write, about to take effect, would do."""
    body = call.body if isinstance(call.body, dict) else {}
    made = body.get("loadbalancer", {}) if call.method == "POST" else {}
    for name in (name for name in NAMES if made.get("name") == STEM + name):
        if scenario.versions(name, call).throughout(intent.guards):
            yield f"exposure: {call} serves {name} without its guard"

    existing = scenario.world.cloud.row("listener", call.parts[-1]) or {}
    for fields in [body["listener"]] if "listener" in body else made.get("listeners", ()):
        yield from _listening(scenario, call, fields, existing)

    for name in scenario.oracle.owners.of(body.get("floatingip", {})):
        if scenario.versions(name, call).throughout(lambda each: intent.is_public(each) is False):
            yield f"exposure: with {call}, {name}, which is internal, gets a floating IP"


def _listening(scenario, call, fields, existing):
    def is_open_to_all(listener):
        return listener["admin_state_up"] and "0.0.0.0/0" in (listener.get("allowed_cidrs") or ["0.0.0.0/0"])

    listener = {"admin_state_up": True, **existing, **fields}
    opens = is_open_to_all(listener) and not (existing and is_open_to_all(existing))
    for name in scenario.oracle.owners.of(listener) if opens else ():
        if scenario.versions(name, call).throughout(lambda each: intent.guards(each) or intent.ranges(each)):
            yield f"exposure: with {call}, everybody can reach port {listener['protocol_port']} of {name}"

    if existing and fields.get("default_tls_container_ref"):
        chains = scenario.world.chains(listener)
        if any(chain and intent.is_untimely(chain[0]) for chain in chains):
            yield f"lost traffic: {call} replaces a valid certificate with one that clients refuse"
