"""What the objects ask for, read from their manifests without the product's help.

The Route NAME has one rule, for the path /NAME; the Route `root` has the path /.
"""

from tests.simulation.balancing import given

GATEWAY, GRANT, PARAMETERS = "default/web", "other/grant", "default/openstack"
ROUTES = ("root", "one", "two", "three")
RANGES, MISSPELT = "moorage/source-ranges", "moorage/source-range"
FRIENDS = "192.0.2.0/24"
HOST = "shop.example"


def is_live(found):
    return bool(found) and "deletionTimestamp" not in found["metadata"]


def is_held(gateway):
    return given(gateway, MISSPELT) is not None


def is_guarded(gateway):
    return is_held(gateway) or given(gateway, RANGES) is not None


def ports(gateway):
    return [each["port"] for each in gateway["spec"]["listeners"]]


def path(name):
    return "/" if name == "root" else f"/{name}"


def shares(route, *, granted):
    """Returns the weight of each valid backend, and whether there is an invalid one."""
    refs = route["spec"]["rules"][0]["backendRefs"]
    valid = {
        each["name"]: each.get("weight", 1) for each in refs if each["name"] in ("abc" if granted else "ab")
    }
    return valid, len(valid) < len(refs)


def answer(route, *, granted, has_proxy):
    """Returns where Octavia sends a Route's requests. With no Route, those are the requests that nothing matches."""
    elsewhere = "proxy" if has_proxy else 503
    if not route:
        return elsewhere
    valid, has_invalid = shares(route, granted=granted)
    if "filters" in route["spec"]["rules"][0] or not valid or (has_invalid and has_proxy):
        return elsewhere
    return "+".join(sorted(valid))
