"""Every kind of resource that we read or write, each described once."""

from moorage.model.kind import Kind
from moorage.model.kinds import barbican, compute, neutron, octavia

BY_NAME: dict[str, Kind] = {
    kind.name: kind
    for module in (octavia, neutron, barbican, compute)
    for kind in vars(module).values()
    if isinstance(kind, Kind)
}
