"""The page of limits."""

from moorage.clients.kube import kubeconfig
from moorage.frontends.cluster.addons import manifests
from moorage.frontends.cluster.settings import spec, specfile
from moorage.frontends.gateway.compiler import admission
from moorage.frontends.ingress import routes, wishes
from moorage.frontends.services import ports, protection, tags
from moorage.frontends.shared.controller import balancing, placement
from moorage.frontends.shared.controller.tls import certificates
from moorage.frontends.shared.infrastructure import machine
from moorage.support.config import files, gcfg, yamltext
from tests.harness.reference.markdown import table

OPENING = """\
# Limits

Input that is past a limit is refused at once, with a message that names the limit. An owner that is serving keeps
the ports and routes that it has.
"""
LIMITS = {
    "Services, Ingresses and Gateways": {
        "Source ranges of one owner": balancing.MOST_RANGES,
        "Bytes of a key with its certificates, in base64, which is Barbican's default": certificates.PAYLOAD_LIMIT,
        "Ports of a Service": ports.MOST_PORTS,
        "Its ports times its source ranges": protection.MOST_RANGES_ON_PORTS,
        "Tags in one of its lists": tags.MOST_TAGS,
        "Characters of `floating-subnet`": placement.PATTERN_LIMIT,
        "Paths of an Ingress": routes.MOST_ROUTES,
        "Its hosts": routes.MOST_HOSTS,
        "Its Secrets": routes.MOST_SECRETS,
        "Bytes of one path": routes.LONGEST_PATH,
        "Its L7 rules: one for each path and host, and one more for about every 250 letters or 60 special "
        "characters": routes.MOST_RULES,
        "L7 rules of a group of Ingresses, past which the youngest are refused": wishes.MOST_RULES,
        "Secrets of such a group": wishes.MOST_SECRETS,
        "Routes of a Gateway": admission.MOST_ROUTES,
        "Its entries: one for each match, hostname and listener": admission.MOST_ENTRIES,
        "Bytes of its proxy's configuration": admission.MOST_CONFIGURATION,
        "Matches of one Route, counted once for each of its hostnames": admission.MOST_MATCHES,
    },
    "Clusters": {
        "Servers of a cluster": spec.MOST_SERVERS,
        "Characters of a cluster file": specfile.SIZE_LIMIT,
        "Bytes of a server's user data in base64, of which ours takes about half": machine.USER_DATA_LIMIT,
        "Bytes of an add-on's manifest": manifests.SIZE_LIMIT,
    },
    "Files": {
        "Bytes of a kubeconfig": kubeconfig.SIZE_LIMIT,
        "Bytes of any other file, and of a certificate or key in a kubeconfig": files.SIZE_LIMIT,
        "Values in YAML, where a key with its value counts as three": yamltext.MOST_VALUES,
        "Characters that YAML's aliases may repeat": yamltext.MOST_REPEATED,
        "Lines of cloud.conf": gcfg.MOST_LINES,
        "Its quotes and backslashes": gcfg.MOST_QUOTES,
    },
}


def page():
    sections = (
        f"## {title}\n\n{table(('What', 'At most'), ((what, f'{most:,}') for what, most in limits.items()))}"
        for title, limits in LIMITS.items()
    )
    return "\n".join([OPENING, *sections])
