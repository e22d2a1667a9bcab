"""Objects that kubeadm does not make, and that replacing a server needs."""

from moorage.frontends.cluster.addons.manifests import Document

_RBAC = "rbac.authorization.k8s.io"

# Newer releases of kubeadm give the API server this in place of an administrator's rights, but not at a join.
KUBELET_ACCESS = Document.of(
    {
        "apiVersion": f"{_RBAC}/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "kubeadm:apiserver-kubelet-client"},
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "system:kubelet-api-admin"},
        "subjects": [{"apiGroup": _RBAC, "kind": "User", "name": "kube-apiserver-kubelet-client"}],
    }
)

DNS_LABELS = {"k8s-app": "kube-dns"}

# Both of CoreDNS's Pods are often on one Node, and a drain would take them together.
DNS_BUDGET = Document.of(
    {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "moorage-dns", "namespace": "kube-system"},
        "spec": {
            "maxUnavailable": 1,
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
            "selector": {"matchLabels": DNS_LABELS},
        },
    }
)
