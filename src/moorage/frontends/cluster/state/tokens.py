"""Bootstrap tokens, with which a server joins the cluster."""

import secrets
import string

from moorage.clients.kube.api import Json
from moorage.support.clock import timestamp

FIRST_LIFE = 24 * 3600  # of the one that `kubeadm init` registers
LIFE = 2 * 3600  # of those made later; also the least that a new server is given
GROUP = "system:bootstrappers:kubeadm:default-node-token"  # kubeadm has its requests approved


def new() -> str:
    letters = "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(22))
    return f"{letters[:6]}.{letters[6:]}"


def secret(token: str, expiry: float) -> Json:
    """Returns the Secret in kube-system that makes a token valid. Kubernetes removes it when it has expired."""
    id, _, proof = token.partition(".")
    return {
        "metadata": {"name": f"bootstrap-token-{id}"},
        "type": "bootstrap.kubernetes.io/token",
        "stringData": {
            "description": "For new servers of moorage cluster",
            "token-id": id,
            "token-secret": proof,
            "expiration": timestamp(expiry),
            "usage-bootstrap-authentication": "true",
            "usage-bootstrap-signing": "true",
            "auth-extra-groups": GROUP,
        },
    }
