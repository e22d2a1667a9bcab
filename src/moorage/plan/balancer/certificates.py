"""Which certificates a listener is to have. Only a usable certificate ever takes the place of a serving one."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from moorage.model import rows
from moorage.model.balancer import Balancer, Listener
from moorage.model.kind import Row
from moorage.model.kinds.barbican import CONTAINER, SECRET
from moorage.model.kinds.octavia import LISTENER
from moorage.model.reasons import Reason
from moorage.model.refs import Ref
from moorage.model.snapshot import Missing
from moorage.plan import inventory
from moorage.plan.balancer.tree import socket
from moorage.plan.balancer.writer import Writer
from moorage.plan.draft import Draft
from moorage.plan.problems import attempt

FIELDS = ("default_tls_container_ref", "sni_container_refs")


def id_of(ref: str) -> str:
    return ref.rstrip("/").rpartition("/")[2]


def refs_of(listener: Row) -> list[str]:
    """The default comes first."""
    found = (listener.get("default_tls_container_ref"), *(listener.get("sni_container_refs") or ()))
    return list(dict.fromkeys(filter(None, found)))


def settle(draft: Draft, wanted: Balancer, present: Sequence[Row]) -> Balancer:
    """Puts the references into the listeners' fields, and leaves out a listener that can have none."""
    serving = {socket(row): row for row in present}
    listeners = []
    for listener in wanted.listeners:
        if listener.certificates is None:
            listeners.append(listener)
            continue
        row = serving.get(socket(listener.fields))
        if refs := _choose(draft, listener, row):
            listeners.append(
                replace(listener, fields={**listener.fields, FIELDS[0]: refs[0], FIELDS[1]: refs})
            )
            continue
        draft.block(
            Reason.NO_CERTIFICATE,
            f"Port {listener.fields['protocol_port']} has no usable certificate.",
            "Create or correct the Secret. Nothing is served without TLS in its place.",
        )
        if row:
            listeners.append(listener)
    return replace(wanted, listeners=tuple(listeners))


def _choose(draft: Draft, wanted: Listener, row: Row | None) -> list[str | Ref]:
    certificates = wanted.certificates or ()
    refs: list[str | Ref] = [Ref(each.key, "secret_ref") for each in certificates if each.key]
    if row is None or (refs and len(refs) == len(certificates)):
        return list(dict.fromkeys(refs))

    # It cannot be told which of the serving ones an unusable one was to replace, so all stay that have no successor.
    renewed = {each.name for each in certificates if each.key}
    chosen = draft.resolve(refs)
    staying: list[str | Ref] = []
    for ref in refs_of(row):
        secret = _secret(draft, ref)
        name = "" if isinstance(secret, Missing) else rows.called(secret)
        if secret is not Missing.GONE and name not in renewed and ref not in chosen:
            staying.append(ref)
            draft.retained.add(id_of(ref))
    return list(dict.fromkeys(refs + staying if certificates and certificates[0].key else staying + refs))


def _secret(draft: Draft, ref: str) -> Row | Missing:
    if "/secrets/" not in ref:
        return Missing.HIDDEN  # a container, which somebody has put there by hand
    ours = (row for row in inventory.owned(draft, SECRET) if row["id"] == id_of(ref))
    return next(ours, None) or draft.snapshot.get(SECRET, id_of(ref))


def report_deleted(draft: Draft, listeners: Sequence[Row]) -> bool:
    """Says whether one of these names a certificate that is gone: any write could then leave them stuck."""
    for row in listeners:
        for ref in refs_of(row):
            kind = CONTAINER if "/containers/" in ref else SECRET
            if attempt(partial(draft.snapshot.get, kind, id_of(ref))) is Missing.GONE:
                draft.block(
                    Reason.NO_CERTIFICATE,
                    f"The certificate of the {rows.title(LISTENER, row)} has been deleted, and Octavia can "
                    "change nothing without it, not even members.",
                    "Name another certificate.",
                )
                return True
    return False


def restore(writer: Writer, wanted: Balancer | None) -> bool:
    """Sees to listeners whose secret has been deleted, and says whether there are any.

    Until there are none, any other write can leave the load balancer stuck, and on older clouds so can its delete.
    """
    draft = writer.draft
    if SECRET not in draft.stack.kinds:
        return False
    deprived = [
        r for r in writer.tree.listeners if any(_secret(draft, ref) is Missing.GONE for ref in refs_of(r))
    ]
    listeners = {socket(each.fields): each for each in wanted.listeners} if wanted else {}
    for row in deprived:
        if (listener := listeners.get(socket(row))) is None:
            writer.delete(LISTENER, row["id"], row, "a secret of it is gone")
            continue
        draft.notice(
            Reason.REPAIRING,
            f"A secret of the {rows.title(LISTENER, row)} is gone. All else waits for another.",
        )
        if fields := {name: listener.fields[name] for name in FIELDS if name in listener.fields}:
            writer.update(LISTENER, listener.key, row, draft.resolve(fields))
    return bool(deprived)
