"""The values that end up on a Node: labels, taints, programs' arguments, files and user data.

A mistake in one would show only on a server that never joins, so each is checked as its reader would check it.
"""

import posixpath
import re

from moorage.frontends.cluster.settings.values import BadValue, shown, suggestion, text

USER_DATA_TYPES = {
    "#!": "x-shellscript",
    "#cloud-config": "cloud-config",
    "#cloud-boothook": "cloud-boothook",
}

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9](?:[a-z0-9.-]{{0,251}}[a-z0-9])?/)?{_NAME}"
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_KEPT_FOLDERS = ("/etc/moorage/", "/etc/kubernetes/pki/", "/var/lib/etcd/")

_OURS = "is set by Moorage or kubeadm, and cannot be changed"
_KUBELET = {
    **dict.fromkeys(("cloud-provider", "node-ip", "provider-id", "hostname-override"), _OURS),
    **dict.fromkeys(("config", "kubeconfig", "bootstrap-kubeconfig", "container-runtime-endpoint"), _OURS),
    "node-labels": "comes from a group's `labels`",
    "register-with-taints": "comes from a group's `taints`",
}
_API_SERVER = (
    "advertise-address",
    "secure-port",
    "etcd-servers",
    "service-cluster-ip-range",
    "client-ca-file",
)


def label_key(value: str) -> str:
    if not re.fullmatch(_KEY, value):
        raise BadValue("must be a label's key, such as tier or example.com/tier")
    if value.startswith("moorage/"):
        raise BadValue("has the prefix moorage/, which is taken")
    return value


def label_value(value: str) -> str:
    if value and not re.fullmatch(_NAME, value):
        raise BadValue(
            f"must be at most 63 letters, digits, dots, dashes and underscores, and is {shown(value)}"
        )
    return value


def kubelet_may_set(key: str) -> bool:
    """Says whether a kubelet can give its Node this label. It does not start with one of Kubernetes' own."""
    prefix = "." + key.rpartition("/")[0]
    reserved = prefix.endswith((".kubernetes.io", ".k8s.io"))
    return not reserved or prefix.endswith((".node.kubernetes.io", ".kubelet.kubernetes.io"))


def taint(value: str) -> str:
    parts = split_taint(value)
    if not (re.fullmatch(_KEY, parts["key"]) and re.fullmatch(f"(?:{_NAME})?", parts["value"])):
        raise BadValue(f"must be KEY=VALUE:EFFECT or KEY:EFFECT, and is {shown(value)}")
    if parts["effect"] not in _EFFECTS:
        raise BadValue(f"has the effect {shown(parts['effect'])}; {suggestion(parts['effect'], _EFFECTS)}")
    return value


def split_taint(value: str) -> dict[str, str]:
    """Returns a taint as Kubernetes' objects have it."""
    pair, _, effect = value.partition(":")
    key, _, own = pair.partition("=")
    return {"key": key, "value": own, "effect": effect}


def argument(value: str) -> str:
    if not re.fullmatch("[a-z][a-z0-9-]{0,99}", name := value.removeprefix("--")):
        raise BadValue("must be the name of a flag, such as oidc-issuer-url")
    return name


def kubelet_objection(name: str, value: str) -> str:
    """Returns why the kubelet cannot be given this argument, or an empty string."""
    if re.search(r"""[\s"'\\$`]""", value):
        return (
            "cannot hold spaces, quotes, backslashes or $, since kubeadm writes it into an environment file"
        )
    return _KUBELET.get(name, "")


def api_objection(name: str, value: str) -> str:
    """Returns why the API server cannot be given this argument, or an empty string."""
    if name == "anonymous-auth" and value.lower() not in ("true", "t", "1"):
        return (
            "cannot be off: joining servers, the kubelet's probes and the load balancer's monitor have no login. "
            "With authentication-config, it can be limited to their paths"
        )
    return _OURS if name in _API_SERVER else ""


def file_path(value: str) -> str:
    if not re.fullmatch(r"(?:/[\w.@+-]+){2,}", text(value), re.ASCII) or posixpath.normpath(value) != value:
        raise BadValue("must be the whole path of a file, such as /etc/kubernetes/audit.yaml")
    if value.startswith(_KEPT_FOLDERS):
        raise BadValue("is in a folder that Moorage or kubeadm fills; choose another")
    return value


def content(value: str) -> str:
    """Returns a file's text, with one line end at its end. The value is never shown."""
    return f"{value}\n"


def user_data(value: str) -> str:
    if not value.startswith(tuple(USER_DATA_TYPES)):
        raise BadValue(f"must begin with one of {', '.join(USER_DATA_TYPES)}")
    return content(value)
