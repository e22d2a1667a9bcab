"""A model of the Kubernetes API server, in process and on virtual time.

`tests/clients/kube/test_contract.py` runs the same cases on it and on a real server. Known gaps: it validates only
what our own writes could get wrong; namespaces need no creating and cannot be deleted; owner references
collect no garbage; server-side apply knows no field managers; there is no admission or conversion between versions.
"""

from tests.fakes.kube.builders import node, secret, service
from tests.fakes.kube.server import OCCM_RULES, POD_RULES, Call, FakeKube

__all__ = ["OCCM_RULES", "POD_RULES", "Call", "FakeKube", "node", "secret", "service"]
