"""The names and descriptions of a Gateway's resources. They are for people, and prove nothing."""

from moorage.frontends.gateway.objects import Gateway
from moorage.frontends.shared.controller.balancing import truncated
from moorage.model import marks

_LONGEST = 180  # leaves room for a mark


def distinct(text: str) -> str:
    """Returns a name that the cloud takes, and that no other text has."""
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 13]}~{marks.digest(text, 12)}"


class Names:
    def __init__(self, gateway: Gateway, cluster: str) -> None:
        whole = f"kube_gateway_{cluster}_{gateway.metadata.namespace}_{gateway.metadata.name}"
        self._stem = whole[:100]
        self.balancer = truncated(whole)
        self.description = truncated(f"Kubernetes gateway {gateway.key} from cluster {cluster}")
        self.floating_description = truncated(f"Floating IP for {self.description}")
        self.group_description = truncated(f"Security group for {self.description}")

    def secret(self, key: str) -> str:
        """Returns the name of a Secret's copy in Barbican. With no name after the slash, that is how they all begin."""
        return distinct(f"{self._stem}_{key}")
