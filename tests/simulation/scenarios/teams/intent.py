"""What the teams' objects ask for, read from their manifests without the product's help.

An Ingress has one host, which never changes, and the one path /NAME. A solver has a challenge's path.
"""

from tests.harness.ingress.manifests import CHALLENGES
from tests.simulation.balancing import given

KEYS = ("a/one", "a/two", "a/three", "b/one", "b/two")
CONTESTED = "both.example"
AUTH = "nginx.ingress.kubernetes.io/auth-url"
RANGES = ["192.0.2.0/24", "2001:db8::/32"]


def key(ingress):
    return f"{ingress['metadata']['namespace']}/{ingress['metadata']['name']}"


def is_live(found):
    return "deletionTimestamp" not in found["metadata"]


def is_spoilt(ingress):
    return given(ingress, AUTH) is not None


def is_shared(ingress):
    return ingress["spec"]["ingressClassName"] == "shared"


def has_tls(ingress):
    return bool(ingress["spec"].get("tls"))


def host(ingress):
    return ingress["spec"]["rules"][0]["host"]


def path(ingress):
    return ingress["spec"]["rules"][0]["http"]["paths"][0]["path"]


def backend(ingress):
    """The Service's name, which begins with its namespace's."""
    return ingress["spec"]["rules"][0]["http"]["paths"][0]["backend"]["service"]["name"]


def is_solver(ingress):
    return path(ingress).startswith(CHALLENGES)
