"""Chooses each listener's certificates. Only a usable certificate ever takes the place of a serving one."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from moorage.model import rows
from moorage.model.balancer import Balancer, Certificate
from moorage.model.certificates import REF_FIELDS, id_of, refs_of
from moorage.model.kind import Row
from moorage.model.kinds.barbican import CONTAINER, SECRET
from moorage.model.kinds.octavia import LISTENER, socket
from moorage.model.reasons import Reason
from moorage.model.refs import Ref
from moorage.model.snapshot import Missing
from moorage.plan import inventory
from moorage.plan.balancer.writer import Writer
from moorage.plan.draft import Draft
from moorage.plan.problems import attempt


def with_references(draft: Draft, wanted: Balancer, listener_rows: Sequence[Row]) -> Balancer:
    """Puts the certificates into the listeners' fields, and leaves out a new listener that can have none."""
    serving = {socket(row): row for row in listener_rows}
    listeners = []
    for listener in wanted.listeners:
        row = serving.get(socket(listener.fields))
        if listener.certificates is None:
            listeners.append(listener)
        elif refs := _choose(draft, listener.certificates, row):
            fields = {**listener.fields, "default_tls_container_ref": refs[0], "sni_container_refs": refs}
            listeners.append(replace(listener, fields=fields))
        else:
            draft.block(
                Reason.NO_CERTIFICATE,
                f"Port {listener.fields['protocol_port']} has no usable certificate.",
                "Create or correct the Secret. Nothing is served without TLS in its place.",
            )
            if row:
                listeners.append(listener)
    return replace(wanted, listeners=tuple(listeners))


def _choose(draft: Draft, wanted: Sequence[Certificate], row: Row | None) -> list[str | Ref]:
    """Returns the references that a listener is to have, with the default first.

    It cannot be told which serving certificate an unusable one was to replace. So while one is unusable, all its
    kin stay that have no successor of their name.
    """
    usable: list[str | Ref] = [Ref(each.key, "secret_ref") for each in wanted if each.key]
    if row is None or (usable and len(usable) == len(wanted)):
        return list(dict.fromkeys(usable))

    renewed = {each.name for each in wanted if each.key}
    kin = tuple(each.kin for each in wanted if not each.key) or ("",)
    chosen = draft.resolve(usable)
    staying: list[str | Ref] = []
    for ref in refs_of(row):
        secret = _secret(draft, ref)
        name = "" if isinstance(secret, Missing) else rows.name_of(SECRET, secret)
        may_be_needed = name not in renewed and (not name or name.startswith(kin))
        if secret is not Missing.GONE and may_be_needed and ref not in chosen:
            staying.append(ref)
            draft.retained.add(id_of(ref))
    default_is_usable = wanted and wanted[0].key
    return list(dict.fromkeys(usable + staying if default_is_usable else staying + usable))


def _secret(draft: Draft, ref: str) -> Row | Missing:
    if "/secrets/" not in ref:
        return Missing.HIDDEN  # a container, which somebody has put there by hand
    ours = (row for row in inventory.owned(draft, SECRET) if row["id"] == id_of(ref))
    return next(ours, None) or draft.snapshot.get(SECRET, id_of(ref))


def repair_deleted(writer: Writer, wanted: Balancer | None) -> bool:
    """Gives each listener whose secret has been deleted another, or deletes it. Says whether there are any.

    Until there are none, any other write can leave the load balancer stuck, and on older clouds so can its delete.
    """
    draft = writer.draft
    if SECRET not in draft.stack.kinds:
        return False
    broken = [
        row
        for row in writer.tree.listeners
        if any(_secret(draft, ref) is Missing.GONE for ref in refs_of(row))
    ]
    listeners = {socket(each.fields): each for each in wanted.listeners} if wanted else {}
    for row in broken:
        listener = listeners.get(socket(row))
        if listener is None:
            writer.delete(LISTENER, row["id"], row, "a secret of it is gone")
            continue
        message = f"A secret of the {rows.title(LISTENER, row)} is gone. All else waits for another."
        draft.notice(Reason.REPAIRING, message)
        if fields := {name: listener.fields[name] for name in REF_FIELDS if name in listener.fields}:
            writer.update(LISTENER, listener.key, row, draft.resolve(fields))
    return bool(broken)


def report_deleted(draft: Draft, listener_rows: Sequence[Row]) -> bool:
    """Reports a listener whose certificate, which the user provides, is gone. Says whether there is one.

    Any write could then leave the load balancer stuck.
    """
    for row in listener_rows:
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
