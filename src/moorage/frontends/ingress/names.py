"""What octavia-ingress-controller calls an Ingress's resources. We use the same names, so that either can take over."""

import hashlib

from moorage.frontends.ingress.objects import Ingress, ServiceBackend
from moorage.frontends.shared.controller.balancing import truncated
from moorage.model import marks

CHILDREN = "{name}|[0-9a-f]{64}"  # its listener and its pools

_SECRET_NAME_LIMIT = 180  # leaves room for the mark


class Names:
    """The names and descriptions of one Ingress's resources."""

    def __init__(self, ingress: Ingress, cluster: str) -> None:
        meta = ingress.metadata
        self._stem = f"kube_ingress_{cluster}_{meta.namespace}_{meta.name}"
        where = f"{meta.name} in namespace {meta.namespace} from cluster {cluster}"
        self.balancer = truncated(self._stem)
        self.second_listener = truncated(f"http_{self._stem}")
        self.description = truncated(f"Kubernetes ingress {where}")
        self.floating_description = truncated(f"Floating IP for Kubernetes ingress {where}")
        self.group_description = truncated(
            f"Security group created for Ingress {ingress.key} from cluster {cluster}"
        )

    def secret(self, name: str) -> str:
        """Returns the name of a Secret's copy in Barbican. It is distinct, however long the names are."""
        whole = f"{self._stem}_{name}"
        return whole if len(whole) <= _SECRET_NAME_LIMIT else f"{whole[:160]}~{marks.digest(whole, 12)}"

    def is_secret(self, text: str) -> bool:
        # No Kubernetes name holds "_", so the secrets of `web2` never pass for those of `web`.
        return text.rpartition("_")[0] == self._stem


def pool(backend: ServiceBackend) -> str:
    """Returns the name of a backend's pool: the hash of its description as Go prints it."""
    text = f"{backend.name}+&ServiceBackendPort{{Name:{backend.port.name},Number:{backend.port.number},}}"
    return hashlib.sha256(text.encode()).hexdigest()
