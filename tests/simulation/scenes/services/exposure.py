"""Judges each write by whether it opens what a user has never wanted open."""

from tests.simulation.scenes.services import wishes
from tests.simulation.scenes.services.wishes import INTERNAL, NAMES, flag, given


def exposures(scene, call):
    """Yields a line for each thing that this write, about to take effect, would expose."""
    body = call.body if isinstance(call.body, dict) else {}

    def always(name, test):
        return not scene.history.ever("Service", wishes.key(name), lambda each: not test(each))

    if call.method == "POST" and "floatingip" in body:
        for name in NAMES:
            ours = f" {wishes.key(name)} " in body["floatingip"]["description"]
            if ours and always(name, lambda each: flag(each, INTERNAL)):
                yield f"{name}, which is internal, gets a floating IP"

    listeners = (
        [body["listener"]] if "listener" in body else body.get("loadbalancer", {}).get("listeners", ())
    )
    for listener in listeners if call.method == "POST" else ():
        name = next(name for name in NAMES if wishes.tag(name) in listener["tags"])
        filtered = listener.get("allowed_cidrs") or (scene.profile == "ovn" and scene.groups)
        if listener["admin_state_up"] and not filtered and always(name, wishes.restricts):
            yield f"everybody can reach port {listener['protocol_port']} of {name}"
        balancer = scene.world.cloud.row("loadbalancer", listener.get("loadbalancer_id", ""))
        founder = balancer and next((each for each in NAMES if wishes.tag(each) == balancer["name"]), None)
        if founder and wishes.namespace(founder) != wishes.namespace(name):
            hosts = (each for each in NAMES if wishes.namespace(each) == wishes.namespace(founder))
            if all(always(host, lambda each: not given(each, wishes.SHARE_WITH)) for host in hosts):
                yield f"{name} gets a listener on the load balancer of {founder}, without consent"
