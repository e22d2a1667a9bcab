"""`get` and `kubeconfig`. They change nothing, and take no lock."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from moorage.frontends.cluster.cloud import builder, choices
from moorage.frontends.cluster.commands import apply, volumes
from moorage.frontends.cluster.rollout import found
from moorage.frontends.cluster.rollout.found import FoundCluster
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.state import pki
from moorage.frontends.cluster.state.base import CLUSTER_FILE, MOVED, ClusterState
from moorage.frontends.cluster.state.location import Access, Location
from moorage.frontends.cluster.state.record import ClusterRecord
from moorage.frontends.shared.display import resources, terminal
from moorage.frontends.shared.display.resources import Branch
from moorage.frontends.shared.display.terminal import line


class Description(Struct, frozen=True, kw_only=True):
    """What `get` says of a cluster. Its JSON form is public."""

    version: int = 1
    name: str
    phase: str  # planned, creating, created, deleting, or unmanaged if its keys are not in this state
    cluster_id: str
    api: str = ""
    resources: list[Branch] = []
    volumes: list[Branch] = []  # of its claims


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


async def describe_all(locations: Iterable[Location], access: Access) -> list[Description]:
    """Describes each cluster whose state is in these places, without asking about its resources."""
    described = []
    for each in locations:
        for state in [each.state(name, access) for name in await each.names(access)]:
            await state.refresh()
            if state.read(CLUSTER_FILE) is not None and not state.read(MOVED):
                described.append(describe(state.name, state.record()))
    return described


async def get(session: CommandSession) -> Description:
    """Describes a cluster with its resources, those of its Services and Ingresses, and its claims' volumes."""
    state, record = session.state, session.state.record()
    owned, others = await session.survey()
    claimed = await volumes.find(session, record)
    if not (owned or record or claimed or state.read(CLUSTER_FILE) is not None):
        raise session.no_such_cluster()
    owners = [builder.owner(state.name), *(each.owner for each in others)]
    trees = await session.observe(lambda snapshot: resources.of_owners(snapshot, owners))
    description = replace(
        describe(state.name, record), resources=trees, volumes=list(map(volumes.branch, claimed))
    )
    if session.foreign_resource(owned, record) or (claimed and not record):
        return replace(description, phase="unmanaged", api="")
    return description


async def running_cluster(session: CommandSession) -> FoundCluster:
    """Returns a cluster as it is, with none of the checks that a change needs."""
    record = session.state.reachable_record()
    file = apply.stored_file(session)
    with file.locating():
        spec = await session.observe(lambda snapshot: choices.with_defaults(snapshot, file.spec))
    return await found.read(session, spec, record, await session.own_resources(record))


def kubeconfig(state: ClusterState, now: float, life: float, *, internal: bool) -> str:
    """Returns an administrator's kubeconfig whose certificate lasts `life` seconds."""
    record = state.reachable_record()
    server = record.api_url(internal=internal)
    return pki.kubeconfig(state.name, server, record.keys.ca, pki.administrator(record.keys.ca, now, life))


def show(described: Description | list[Description], output: str) -> None:
    """Prints descriptions as trees, or as JSON."""
    if output == "json":
        print(terminal.as_json(described), end="")
        return
    console = terminal.console()
    for each in described if isinstance(described, list) else [described]:
        console.print(resources.tree(line((each.name, "bold"), each.phase, each.api), each.resources))
        if each.volumes:
            console.print(resources.tree(line((volumes.TITLE, "bold")), each.volumes))
