"""What OCCM calls a Service's resources. We use the same names, so that either can take over from the other."""

import re

from moorage.clients.kube.objects import Service
from moorage.frontends.shared.controller.balancing import truncated

PREFIX = "kube_service_"

OF_ANY_SERVICE = rf"{PREFIX}.*|a[0-9a-f]{{31}}"  # matches the name of any Service's load balancer

# Releases have put the port's index before the name and after it.
CHILDREN = r"(?:listener|pool)_(?:\d+_{name}|{name}_\d+)"


class Names:
    """The names and descriptions of one Service's resources."""

    def __init__(self, service: Service, cluster: str) -> None:
        meta = service.metadata
        self.balancer = truncated(f"{PREFIX}{cluster}_{meta.namespace}_{meta.name}")
        self.legacy_balancer = ("a" + meta.uid.replace("-", ""))[:32]
        self.description = truncated(f"Kubernetes external service {service.key} from cluster {cluster}")
        self.floating_description = truncated(f"Floating IP for {self.description}")
        self.group = truncated(f"lb-sg-{meta.uid}-{meta.namespace}-{meta.name}")
        self.group_description = truncated(
            f"Security Group for {service.key} Service LoadBalancer in cluster {cluster}"
        )

    def child(self, kind: str, index: int) -> str:
        return truncated(f"{kind}_{index}_{self.balancer}")


def foreign(cluster: str) -> str:
    """Returns a pattern for the names of load balancers made for another cluster, an Ingress or a cluster's API."""
    ours = rf"{re.escape(cluster)}_[^_]*(?:_[^_]*)?\Z"  # a namespace and a name, unless they were cut off
    return rf"{PREFIX}(?!{ours}).*|kube_(?:ingress|gateway)_.*|k8s-clusterapi-cluster-.*"
