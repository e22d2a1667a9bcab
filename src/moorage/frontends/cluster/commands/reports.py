"""`get` and `kubeconfig`. They change nothing, and take no lock."""

from pathlib import Path

import msgspec
from msgspec import Struct

from moorage.frontends.cluster.cloud import builder
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.state import pki
from moorage.frontends.cluster.state.folder import CLUSTER_FILE, ClusterRecord, StateFolder
from moorage.frontends.shared.display import resources
from moorage.frontends.shared.display.resources import Branch
from moorage.support.errors import UserError


class Description(Struct, frozen=True, kw_only=True):
    """What `get` says of a cluster. Its JSON form is public."""

    version: int = 1
    name: str
    phase: str  # planned, creating, created, deleting, or unmanaged if its keys are not in this state folder
    cluster_id: str
    api: str = ""
    resources: list[Branch] = []


def describe(name: str, record: ClusterRecord | None) -> Description:
    """Returns what the record alone says of a cluster."""
    if not record:
        phase = "planned"
    elif record.deleting:
        phase = "deleting"
    else:
        phase = "created" if record.built else "creating"
    api = record.api_url() if record and record.addresses else ""
    return Description(name=name, phase=phase, cluster_id=builder.cluster_id(name), api=api)


def describe_all(root: Path) -> list[Description]:
    """Describes each cluster of a state folder, without asking any cloud."""
    names = sorted(path.parent.name for path in root.glob(f"*/{CLUSTER_FILE}"))
    return [describe(name, StateFolder(root, name).record()) for name in names]


async def get(session: CommandSession) -> Description:
    """Describes a cluster with its resources, and those of its Services and Ingresses."""
    state, record = session.state, session.state.record()
    owned, others = await session.survey()
    if not (owned or record or state.cluster_file.exists()):
        raise session.no_such_cluster()
    owners = [builder.owner(state.name), *(each.owner for each in others)]
    found = await session.observe(lambda snapshot: resources.of_owners(snapshot, owners))
    description = msgspec.structs.replace(describe(state.name, record), resources=found)
    if session.foreign_resource(owned, record):
        return msgspec.structs.replace(description, phase="unmanaged", api="")
    return description


def kubeconfig(state: StateFolder, now: float, life: float, *, internal: bool) -> str:
    """Returns an administrator's kubeconfig whose certificate lasts `life` seconds."""
    record = state.record()
    if not (record and record.addresses):
        raise UserError(
            f"{state.path} knows of no API for {state.name}; check --state, or create it with --yes"
        )
    server = record.api_url(internal=internal)
    return pki.kubeconfig(state.name, server, record.keys.ca, pki.administrator(record.keys.ca, now, life))
