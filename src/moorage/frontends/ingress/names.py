"""What octavia-ingress-controller calls an Ingress's resources. We use the same names, so that either can take over."""

import hashlib

from moorage.clients.kube.objects import key_of
from moorage.frontends.shared.controller.balancing import truncated
from moorage.frontends.shared.routing.table import Destination
from moorage.model import marks

CHILDREN = "{name}|[0-9a-f]{64}"  # its listener and its pools

_SECRET_NAME_LIMIT = 180  # leaves room for the mark
_SECRET_STEM_LIMIT = 160  # and for a hash


class Names:
    """The names and descriptions of the resources of one Ingress or group."""

    def __init__(self, namespace: str, name: str, cluster: str) -> None:
        self._stem = f"kube_ingress_{cluster}_{namespace}_{name}"
        self.secret_stem = f"{self._stem}_"[:_SECRET_STEM_LIMIT]  # begins the name of each of its secrets
        where = f"{name} in namespace {namespace} from cluster {cluster}"
        self.balancer = truncated(self._stem)
        self.second_listener = truncated(f"http_{self._stem}")
        self.description = truncated(f"Kubernetes ingress {where}")
        self.floating_description = truncated(f"Floating IP for Kubernetes ingress {where}")
        self.group_description = truncated(
            f"Security group created for Ingress {key_of(namespace, name)} from cluster {cluster}"
        )

    def secret(self, name: str) -> str:
        """Returns the name of a Secret's copy in Barbican. It is distinct, however long the names are."""
        whole = f"{self._stem}_{name}"
        return (
            whole
            if len(whole) <= _SECRET_NAME_LIMIT
            else f"{whole[:_SECRET_STEM_LIMIT]}~{marks.digest(whole, 12)}"
        )

    def is_secret(self, text: str) -> bool:
        # No Kubernetes name holds "_", so the secrets of `web2` never pass for those of `web`.
        return text.rpartition("_")[0] == self._stem


def pool(backend: Destination) -> str:
    """Returns the name of a backend's pool: the hash of its description as Go prints it."""
    name, number = (backend.port, 0) if isinstance(backend.port, str) else ("", backend.port)
    text = f"{key_of(backend.namespace, backend.name)}+&ServiceBackendPort{{Name:{name},Number:{number},}}"
    return hashlib.sha256(text.encode()).hexdigest()
