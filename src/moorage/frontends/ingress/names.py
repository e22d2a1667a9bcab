"""What octavia-ingress-controller calls an Ingress's resources. We use the same names, so that either can take over."""

import hashlib

from moorage.frontends.ingress.objects import Ingress, ServiceBackend
from moorage.frontends.shared.controller.balancing import cut
from moorage.model import marks

CHILDREN = "{name}|[0-9a-f]{64}"  # its listener and its pools

_SECRET_NAME_LIMIT = 180  # leaves room for the mark


class Names:
    def __init__(self, ingress: Ingress, cluster: str) -> None:
        meta = ingress.metadata
        self._stem = f"kube_ingress_{cluster}_{meta.namespace}_{meta.name}"
        where = f"{meta.name} in namespace {meta.namespace} from cluster {cluster}"
        self.balancer = cut(self._stem)
        self.second_listener = cut(f"http_{self._stem}")
        self.description = cut(f"Kubernetes ingress {where}")
        self.floating_description = cut(f"Floating IP for Kubernetes ingress {where}")
        self.group_description = cut(
            f"Security group created for Ingress {ingress.key} from cluster {cluster}"
        )

    def secret(self, name: str) -> str:
        """Distinct for each Secret, however long the names are."""
        whole = f"{self._stem}_{name}"
        return whole if len(whole) <= _SECRET_NAME_LIMIT else f"{whole[:160]}~{marks.digest(whole, 12)}"

    def is_secret(self, text: str) -> bool:
        # No Kubernetes name holds "_", so the secrets of `web2` never pass for those of `web`.
        return text.rpartition("_")[0] == self._stem


def pool(backend: ServiceBackend) -> str:
    text = f"{backend.name}+&ServiceBackendPort{{Name:{backend.port.name},Number:{backend.port.number},}}"
    return hashlib.sha256(text.encode()).hexdigest()
