"""What an Ingress asks for, read from its manifest without the product's help."""

import itertools

from tests.harness.ingress import specification
from tests.harness.ingress.manifests import PREFIX, pair

NAMES = ("web", "web2")
BACKENDS = ("shop", "api", "blog")
SECRETS = {"tls": "a.example", "other": "b.example"}  # with the hosts of their certificates
VERSIONS = (1, 2, 3)
INTERNAL, RANGES, TIMEOUT = (
    PREFIX + name for name in ("internal", "whitelist-source-range", "timeout-client-data")
)
PLAIN, PAUSED, REPLACE = "moorage/plain-http", "moorage/paused", "moorage/replace-on-error"
# Wishes for protection that cannot be honoured.
GUARDS = (("nginx.ingress.kubernetes.io/auth-url", "https://auth.example"), (RANGES, "a;b"), (PLAIN, "close"))
REQUESTS = tuple(
    itertools.product(
        ("/", "/a", "/a/b", "/a/b/c/d", "/abc", "/c"), ("a.example", "b.example", "x.example", "other")
    )
)


def given(ingress, name, default=None):
    return ingress["metadata"].get("annotations", {}).get(name, default)


def guards(ingress):
    return [name for name, value in GUARDS if given(ingress, name) == value]


def live(ingress):
    return (
        ingress["spec"]["ingressClassName"] == "openstack" and "deletionTimestamp" not in ingress["metadata"]
    )


def routes(ingress):
    return [
        (rule.get("host", ""), each["path"], each["pathType"], each["backend"]["service"]["name"])
        for rule in ingress["spec"].get("rules", ())
        for each in rule["http"]["paths"]
    ]


def default(ingress):
    return ingress["spec"].get("defaultBackend", {}).get("service", {}).get("name")


def tls(ingress):
    """(Secret, hosts)"""
    return [(each["secretName"], each.get("hosts", [])) for each in ingress["spec"].get("tls", ())]


def chain(secret):
    """None unless the Secret holds a certificate together with its own key."""
    name = secret and secret["metadata"]["name"]
    pairs = (pair(SECRETS[name], version) for version in VERSIONS) if secret else ()
    return next((each.chain for each in pairs if each.secret()["data"] == secret["data"]), None)


def answers(ingress, port):
    """For each of REQUESTS: a Service's name, a redirect's target, 503, or None where the port is closed."""
    table, rest, covers = routes(ingress), default(ingress), tls(ingress)
    mode = given(ingress, PLAIN, "redirect") if covers else "serve"
    if not live(ingress) or (not covers if port == 443 else mode == "closed"):
        return [None] * len(REQUESTS)
    patterns = (
        [host for _, hosts in covers for host in hosts or [""]] if (port, mode) == (80, "redirect") else []
    )
    named = [route[0] for route in table] + patterns

    def answer(path, host):
        if any(specification.host_rank(pattern, host) for pattern in patterns):
            return f"https://{host}{path}" if host in named else 503
        return specification.backend_for(table, rest, path, host)

    return list(itertools.starmap(answer, REQUESTS))
