"""Shorthand for the tests of Services."""

from tests.fakes.kube import service
from tests.harness import samples

LB = "load-balancer"
PREFIX = "loadbalancer.openstack.org/"
INTERNAL = "service.beta.kubernetes.io/openstack-internal-load-balancer"
MONITORS = "create-monitor=true\n"
GROUPS = "manage-security-groups=true\n"
OVN = "lb-provider=ovn\nlb-method=SOURCE_IP_PORT\n"


def noted(**annotations):
    """Returns OCCM's annotations, from keywords with `_` for `-`."""
    return {PREFIX + name.replace("_", "-"): value for name, value in annotations.items()}


def joining(world, **more):
    """Returns the annotations of a Service that shares the first load balancer."""
    return {**noted(load_balancer_id=world.rows("loadbalancer")[0]["id"]), **more}


def upload(world):
    """Puts a certificate into Barbican. Returns its reference."""
    return world.project.call("POST", "key-manager", "/secrets", samples.bundle()).body["secret_ref"]


async def serve(world, name="web", ports=(80,), **fields):
    """Applies a Service and waits until it is ready. Returns its address."""
    world.kube.apply(service(name, ports, **fields))
    await ready(world, name)
    return world.address(name)


def condition(world, name="web"):
    conditions = (world.service(name) or {}).get("status", {}).get("conditions") or ()
    return next((each for each in conditions if each["type"] == "moorage/Ready"), {})


async def ready(world, name="web"):
    await world.until(lambda: condition(world, name).get("status") == "True")
    await world.settle(quiet=5)
    await world.until(lambda: condition(world, name).get("status") == "True")


async def reports(world, reason, name="web", limit=900):
    """Waits until this is why the Service is not ready. Returns the message."""
    await world.until(lambda: condition(world, name).get("reason") == reason, limit)
    return condition(world, name)["message"]


def edit(world, name="web", **spec):
    world.kube.patch("Service", f"default/{name}", {"spec": spec})


async def delete(world, name="web"):
    world.kube.delete("Service", f"default/{name}")
    await world.until(lambda: not world.service(name))


def written(world):
    return [f"{call.method} {call.path}" for call in world.cloud.writes()]


def most_at_once(world, kind):
    """Returns a list to which each call adds how many of this kind exist."""
    counts = []
    world.cloud.after.append(lambda call: counts.append(len(world.rows(kind))))
    return counts


def warned(world, text, name="web"):
    return any(text in warning for warning in world.warnings(name))


async def roll_nodes(world):
    """Replaces every Node. Returns the names of the new ones."""
    old = [each["metadata"]["name"] for each in world.kube.list("Node")]
    new = [world.add_node() for _ in old]
    for name in old:
        world.kube.delete("Node", name)
    await world.wait(90)
    return new


def served_by(world):
    """{port: the names of the members behind it}, for each listener that is open and has a pool."""
    pools = {row["id"]: row for row in world.rows("pool")}
    return {
        row["protocol_port"]: sorted(each["name"] for each in pools[row["default_pool_id"]].below("member"))
        for row in world.rows("listener")
        if row["admin_state_up"] and row["default_pool_id"] in pools
    }
