"""Wrong and odd values that users give their Services, and how they correct them once they are told."""

from tests.simulation.scenes.services.wishes import INTERNAL, PREFIX, given

NOBODY = "00000000-0000-4000-8000-000000000000"

# (annotation, value, the value that was meant)
SLIPS = (
    (INTERNAL, "True", "true"),
    (INTERNAL, "ture", "true"),
    ("service.beta.kubernetes.io/load-balancer-source-ranges", "a;b", None),
    (PREFIX + "class", "gone", None),
    (PREFIX + "subnet-id", NOBODY, None),
    (PREFIX + "network-id", NOBODY, None),
    (PREFIX + "port-id", NOBODY, None),
    (PREFIX + "member-subnet-id", NOBODY, None),
    (PREFIX + "floating-subnet", "old-*", None),
    (PREFIX + "floating-subnet", "~(", None),
    (PREFIX + "floating-subnet", "pub*", None),  # right until the subnet is renamed
    (PREFIX + "floating-subnet-tags", "none", None),
    (PREFIX + "default-tls-container-ref", "cert.pem", None),
    (PREFIX + "hostname", "Web", None),
    (PREFIX + "timeout-client-data", "-5", None),
    (PREFIX + "health-monitor-delay", "5s", None),
)

REASONS = ("InvalidSettings", "NotFound", "CannotProtect")


def corrections(service):
    """The annotations that put all its slips right."""
    return {name: meant for name, value, meant in SLIPS if given(service, name) == value}
