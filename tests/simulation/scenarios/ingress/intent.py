"""What an Ingress asks for, read from its manifest without the product's help."""

import datetime
import functools
import itertools

from tests.harness.ingress import specification
from tests.harness.ingress.manifests import PREFIX, Pair, pair, sign
from tests.harness.virtual import EPOCH
from tests.simulation.balancing import TIMEOUTS, given, number
from tests.simulation.scenarios.ingress import values
from tests.simulation.scenarios.ingress.values import INTERNAL, LIKE_RANGES, NGINX_RANGES, PLAIN, RANGES

# Each has its own class, and so its own load balancer. The scenario `teams` has those that share one.
CLASSES = {"web": "openstack", "web2": "second"}
NAMES = tuple(CLASSES)
STEM = "kube_ingress_kubernetes_default_"  # of the names of their resources
BACKENDS = ("shop", "api", "blog")
SECRETS = {"tls": "a.example", "other": "b.example"}  # with the hosts of their certificates
VERSIONS = (1, 2, 3)
PORTS = (80, 443)
REQUESTS = tuple(
    itertools.product(
        ("/", "/a", "/a/b", "/a/b/c/d", "/abc", "/c"), ("a.example", "b.example", "x.example", "other")
    )
)


def guards(ingress):
    """Returns the annotations in which it asks for protection that cannot be had."""
    found = [name for name, value in values.pairs(values.GUARDS) if given(ingress, name) == value]
    has_list = given(ingress, RANGES) or ranges(ingress)
    return [name for name in found if not (name == LIKE_RANGES and has_list)]


def ranges(ingress):
    """Returns the usable ranges that may connect, or an empty list. Our own annotation wins over ingress-nginx's."""
    text = given(ingress, RANGES) or given(ingress, NGINX_RANGES, "")
    return ["192.0.2.0/24"] if "192.0.2." in text else []


def is_public(ingress):
    """Returns None for a value that cannot be read, which leaves the address of a live Ingress as it is."""
    return {"false": True, "False": True, "true": False, "T": False}.get(given(ingress, INTERNAL, "true"))


def is_paused(ingress):
    return given(ingress, values.PAUSED, "false").lower() != "false"


def keeps_address(ingress):
    return given(ingress, values.KEEP, "false") != "false" or bool(given(ingress, values.LEND_TO))


def timeouts(ingress):
    """Returns the listeners' fields for those timeouts that can be read."""
    found = {name: number(given(ingress, PREFIX + name), default) for name, default in TIMEOUTS.items()}
    return {name.replace("-", "_"): value for name, value in found.items() if value is not None}


def is_live(ingress):
    return (
        ingress["spec"]["ingressClassName"] in CLASSES.values()
        and "deletionTimestamp" not in ingress["metadata"]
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
    """Returns (Secret, hosts) for each entry."""
    return [(each["secretName"], each.get("hosts", [])) for each in ingress["spec"].get("tls", ())]


def is_for_another_site(ingress, secret):
    """Says whether a Secret is listed for named hosts, and its certificate is for none of the Ingress's."""
    listed = tls(ingress)
    hosts = {host for _, named in listed for host in named} | {route[0] for route in routes(ingress)}
    return bool(dict(listed)[secret]) and not hosts & {SECRETS[secret], "*.example"}


def chain(secret):
    """Returns the Secret's certificates, or None unless they are valid now and come with their own key."""
    return chain_in(secret, secret and SECRETS[secret["metadata"]["name"]])


def chain_in(secret, host):
    pairs = (pair(host, version) for version in VERSIONS) if secret else ()
    return next((each.chain for each in pairs if each.secret()["data"] == secret["data"]), None)


@functools.cache
def untimely_pair(name, year):
    """Returns a key for this Secret with a certificate that is valid only in that year."""
    key, dates = pair(SECRETS[name]).key, [datetime.datetime(each, 1, 1) for each in (year, year + 1)]
    return Pair(key, (sign(key, f"CN={SECRETS[name]}", validity=dates),))


def is_untimely(certificate):
    return (
        not certificate.not_valid_before_utc.timestamp() < EPOCH < certificate.not_valid_after_utc.timestamp()
    )


def answers(ingress, port):
    """Returns for each of REQUESTS a Service's name, a redirect's target, 503, or None for a closed port."""
    if not ingress:
        return [None] * len(REQUESTS)
    table, rest, covers = routes(ingress), default(ingress), tls(ingress)
    mode = given(ingress, PLAIN, "redirect").lower() if covers else "serve"
    if not is_live(ingress) or (not covers if port == 443 else mode == "closed"):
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
