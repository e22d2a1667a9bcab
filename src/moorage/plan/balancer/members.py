"""Sets the members of one pool: in one batch, or one by one where the provider takes no batches."""

from enum import Enum, auto

from msgspec.structs import replace

from moorage.model import rows
from moorage.model.balancer import Members
from moorage.model.kind import Row
from moorage.model.kinds.octavia import MEMBER, POOL
from moorage.model.members import Backend, MemberList, MemberSettings
from moorage.model.reasons import Reason
from moorage.model.refs import Unknown
from moorage.model.snapshot import Query
from moorage.model.step import Action, After, Precondition
from moorage.plan.balancer import bodies, subsets
from moorage.plan.balancer.writer import Writer
from moorage.plan.draft import Draft

_NO_MEMBERS = MemberList({})


class Health(Enum):
    """How a pool's members stand before the planned writes."""

    READY = auto()  # they are the wanted ones, and the cloud has finished with them
    UNWELL = auto()  # they are the wanted ones, but one is pending or in ERROR
    DIFFERENT = auto()


def plan_members(
    writer: Writer,
    key: str,
    pool: Row,
    wanted: Members,
    after: After = (),
    *,
    serial: bool,
    frozen: bool,
) -> Health:
    """Writes the members of an existing pool if they differ or one is in ERROR, and returns how they stand."""
    draft = writer.draft
    actual = draft.snapshot.packed_children(MEMBER, pool)
    wanted = for_pool(writer, wanted, actual)
    target = _as_list(writer, wanted)
    same = _count_as_same(draft, pool, actual, target, serial=serial, frozen=frozen)
    if _await_pending(draft, actual):
        return Health.UNWELL if same else Health.DIFFERENT

    failed = next((row for row in actual.unusable if rows.has_failed(MEMBER, row)), None)
    if failed:
        writer.report_failure(MEMBER, failed, repaired_through=f"{pool['id']}/members")
    elif same:
        return Health.READY

    if serial:
        _one_by_one(writer, key, pool, wanted, after)
    else:
        reason = "a member is in ERROR" if same else _difference(actual, target)
        # A Pod that has left soon stops answering, and its address may be given to another.
        urgent = bool(wanted.pods_of and actual.endpoints() - target.endpoints())
        batch(writer, key, pool["id"], wanted, reason, after, repair=bool(failed), urgent=urgent)
    return Health.UNWELL if same else Health.DIFFERENT


def for_pool(writer: Writer, wanted: Members, actual: MemberList = _NO_MEMBERS) -> Members:
    """Returns exactly the members that a pool is to have, where that depends on those that it has."""
    if wanted.more:
        wanted = replace(wanted, more=tuple(for_pool(writer, each, actual) for each in wanted.more))
    if not (wanted.may_stay or wanted.subset):
        return wanted
    present = {each.address for group in actual.groups.values() for each in group}
    if wanted.may_stay:
        staying = {each for each in wanted.may_stay if each.address in present}
        return replace(wanted, backends=wanted.backends | staying)
    # OVN has no process that a member would burden, and sends each flow straight to its Node.
    return (
        replace(wanted, subset=None) if writer.tree.ovn else subsets.narrowed(writer.draft, wanted, present)
    )


def _as_list(writer: Writer, wanted: Members) -> MemberList:
    groups: dict[MemberSettings, tuple[Backend, ...]] = {}
    for part in wanted.parts:
        if backends := bodies.backends(writer.draft, part, writer.tree.vip):
            settings = MemberSettings(part.port, part.monitor_port, weight=part.weight)
            groups[settings] = tuple(sorted(groups[settings] + backends)) if settings in groups else backends
    return MemberList(groups)


def _count_as_same(
    draft: Draft, pool: Row, actual: MemberList, target: MemberList, *, serial: bool, frozen: bool
) -> bool:
    """Says whether the members need no write.

    For a frozen owner, only addresses and ports count. Without batches, a name is not worth a cycle.
    """
    if actual.groups == target.groups:
        return True
    if not (frozen or serial) or actual.endpoints() != target.endpoints():
        return False
    if not frozen:
        return _addresses_by_settings(actual) == _addresses_by_settings(target)
    if any(each.weight != 1 or each.backup or not each.admin_state_up for each in actual.groups):
        draft.notice(
            Reason.LEFT_AS_FOUND,
            f"Members of the {rows.title(POOL, pool)} were drained or weighted before Moorage took over. "
            "They are reset when the owner is next edited, or its members change.",
        )
    return True


def _addresses_by_settings(members: MemberList) -> dict[MemberSettings, set[str]]:
    return {settings: {each.address for each in group} for settings, group in members.groups.items()}


def _await_pending(draft: Draft, actual: MemberList) -> bool:
    """Says whether to wait for a member that the cloud is working on. One that is stuck is only reported."""
    for row in actual.unusable:
        if rows.has_failed(MEMBER, row):
            continue
        if not draft.stuck(row):
            draft.wait(Reason.PROVISIONING, f"The {rows.title(MEMBER, row)} is {rows.status(row)}.", pause=2)
            return True
        draft.wait_for(MEMBER, row)
    return False


def _difference(actual: MemberList, target: MemberList) -> str:
    return "they differ" if len(actual) == len(target) else f"{len(actual)} members are to be {len(target)}"


def batch(
    writer: Writer,
    key: str,
    pool_id: str | Unknown,
    wanted: Members,
    reason: str,
    after: After = (),
    *,
    repair: bool = False,
    urgent: bool = False,
) -> None:
    """Plans the one write that gives a pool exactly these members."""
    body = bodies.member_list(writer.draft, wanted, writer.tree.vip)
    writer.write(
        Action.BATCH, MEMBER, key, reason, after, parent=pool_id, body=body, repair=repair, urgent=urgent
    )


def _one_by_one(writer: Writer, key: str, pool: Row, wanted: Members, after: After) -> None:
    """Adds the new members and then deletes the old, so that the pool is never empty in between."""
    actual = writer.draft.snapshot.rows(Query(MEMBER, parent=pool["id"]))
    unmatched = {(row["address"], row["protocol_port"]): row for row in actual}
    settings = {"backup": False, "monitor_port": wanted.monitor_port, "monitor_address": None}
    members = bodies.member_list(writer.draft, wanted, writer.tree.vip)
    one_stays = False
    for body in members:
        member_key = f"{key} {body['address']}"
        if row := unmatched.pop((body["address"], body["protocol_port"]), None):
            one_stays = True
            weighted = {"weight": body.get("weight", 1), **settings}
            writer.update(MEMBER, member_key, row, weighted, after, parent=pool["id"])
        else:
            writer.create(MEMBER, member_key, body, after, parent=pool["id"])
    if members and not one_stays:
        after += (Precondition.MEMBERS_SET,)
    for row in unmatched.values():
        writer.delete(MEMBER, f"{key} {row['address']}", row, after=after, parent=pool["id"])
