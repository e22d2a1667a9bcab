"""The volumes that the Cinder driver has made for a cluster's claims. They hold data, and go only on request."""

from moorage.frontends.cluster.addons.cinder import DRIVER
from moorage.frontends.cluster.cloud import builder
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.state.record import ClusterRecord
from moorage.frontends.shared.display.resources import Branch
from moorage.model import rows
from moorage.model.apis import CINDER
from moorage.model.kind import Row
from moorage.model.kinds.cinder import VOLUME
from moorage.model.refusal import CloudError, Meaning
from moorage.model.step import Action, Step
from moorage.support.errors import UserError
from moorage.support.telemetry.text import printable

TITLE = "Volumes of its claims"


async def find(session: CommandSession, record: ClusterRecord | None) -> list[Row]:
    """Returns this cluster's volumes, or without a record those of any cluster of its name."""
    try:
        await session.observe(lambda snapshot: snapshot.features(CINDER))
    except CloudError as error:
        if error.meaning is Meaning.UNSUPPORTED:
            return []
        raise
    owner = builder.volume_owner(session.name, record.uid if record else "")
    async with session.operation() as operation:
        listed = await operation.find(VOLUME)
    return [row for row in listed if _metadata(row, f"{DRIVER}/cluster").startswith(owner)]


def branch(volume: Row) -> Branch:
    """Returns a volume for a report, with its size and its claim."""
    claim = "/".join(_metadata(volume, f"csi.storage.k8s.io/pvc/{part}") for part in ("namespace", "name"))
    return Branch.of(
        VOLUME, volume, detail=f"{volume['size']} GiB" + (f", for {claim}" if claim != "/" else "")
    )


async def delete(session: CommandSession, record: ClusterRecord | None) -> None:
    """Deletes the volumes, once the cluster's servers have gone. One that another server has is reported."""
    problems = []
    for volume in await find(session, record):
        step = Step(Action.DELETE, VOLUME, rows.name_of(VOLUME, volume), "--delete-volumes", volume["id"])
        try:
            async with session.operation() as operation:
                if (rested := await operation.read_at_rest(VOLUME, volume["id"])) and rested.get(
                    "attachments"
                ):
                    raise UserError(
                        f"the {printable(rows.title(VOLUME, volume))} is attached to another server"
                    )
                await operation.remove(step)
            session.progress.step(step)
        except UserError as error:
            problems.append(str(error))
    if problems:
        raise UserError("\n".join(["not all volumes were deleted:", *problems]))


def _metadata(volume: Row, key: str) -> str:
    return str((volume.get("metadata") or {}).get(key, ""))
