"""Security groups: their rules, and their place on ports that are not ours."""

from collections.abc import Sequence

from msgspec.structs import replace

from moorage.model.balancer import FLOATING, HOLDER
from moorage.model.kind import Row
from moorage.model.kinds.neutron import PORT, SECURITY_GROUP, SECURITY_GROUP_RULE
from moorage.model.marks import short
from moorage.model.networking import rule_content
from moorage.model.refs import Ref, Unknown
from moorage.model.snapshot import ById, Missing
from moorage.model.stack import GroupAttachment, Resource
from moorage.model.step import Action, Step
from moorage.plan.draft import Draft
from moorage.plan.hooks import Hooks
from moorage.plan.special.ports import report_users


class GroupHooks(Hooks):
    def after_create(self, draft: Draft, resource: Resource) -> None:
        if resource.rules is not None:
            _plan_rules(draft, resource, Unknown(resource.key), ())

    def free(self, draft: Draft, key: str, row: Row) -> bool:
        """Takes the group off its ports if the owner has put it there. Otherwise those are somebody else's wish."""
        ports = draft.snapshot.where(PORT, security_groups=row["id"])
        if not any(short(each.group) == key for each in draft.stack.attachments):
            report_users(draft, SECURITY_GROUP, row, ports)
        elif not _is_following(draft):
            _detach(draft, key, row["id"], ports)
        return not ports


def plan_rules_of(draft: Draft, resource: Resource) -> None:
    """Plans the rules of a resource, if it is a group that exists and whose rules are wanted."""
    row = draft.rows.get(resource.key)
    if resource.kind is SECURITY_GROUP and resource.rules is not None and row:
        _plan_rules(draft, resource, row["id"], row.get("security_group_rules") or ())


def _plan_rules(draft: Draft, group: Resource, group_id: str | Unknown, actual: Sequence[Row]) -> None:
    """Adds the missing rules in one call, and only then deletes the rest, so that no port is closed in between."""
    wanted = {rule_content(rule): rule for rule in draft.resolve(group.rules or ())}
    present = {rule_content(rule) for rule in actual}
    missing = [{**rule, "security_group_id": group_id} for key, rule in wanted.items() if key not in present]
    key = f"{group.key} rules"
    if missing:
        reason = f"the group lacks {len(missing)} of its rules"
        draft.add(Step(Action.CREATE, SECURITY_GROUP_RULE, key, reason, body=missing, lane=group_id))
    for rule in actual:
        if rule_content(rule) not in wanted:
            after = (key,) if missing else ()
            draft.add(
                Step(
                    Action.DELETE,
                    SECURITY_GROUP_RULE,
                    key,
                    "not wanted",
                    rule["id"],
                    lane=group_id,
                    after=after,
                )
            )


def _is_following(draft: Draft) -> bool:
    """Says whether requests may still go to ports that are no longer wanted. Ask after the load balancer is planned."""
    # Routes also wait for a floating IP to go.
    changing = draft.problems or any(step.cycle or step.key == FLOATING for step in draft.steps)
    return bool(draft.stack.balancer and changing)


def keep_node_ports_open(draft: Draft) -> None:
    """Holds back the closing of a port until the load balancer has followed: until then, requests still go there."""
    if not _is_following(draft):
        return
    attached = {each.group for each in draft.stack.attachments}
    closing = set()
    for group in draft.stack.resources:
        if group.key in attached and (row := draft.rows.get(group.key)):
            wanted = {None, *(rule.get("port_range_min") for rule in group.rules or ())}
            actual = row.get("security_group_rules") or ()
            closing |= {rule["id"] for rule in actual if rule.get("port_range_min") not in wanted}
    draft.steps = [
        replace(step, after=(*step.after, HOLDER)) if step.id in closing else step for step in draft.steps
    ]


def plan_attachment(draft: Draft, attachment: GroupAttachment) -> None:
    """Puts the group on the ports that should have it, and takes it off all others."""
    if not any(resource.key == attachment.group for resource in draft.stack.resources):
        return  # the group is going, and its removal takes it off every port
    group = draft.resolve(Ref(attachment.group))
    carrying = draft.snapshot.where(PORT, security_groups=group) if isinstance(group, str) else ()
    carried = {port["id"] for port in carrying}
    lacking = [id for id in attachment.port_ids if id not in carried]
    draft.snapshot.need(ById(PORT, id) for id in lacking)
    for id in lacking:
        if draft.snapshot.get(PORT, id) is not Missing.GONE:
            body = {"security_groups": [group]}
            draft.add(
                Step(Action.ATTACH, PORT, attachment.group, "it holds a member's address", id, body=body)
            )
    wanted = set(attachment.port_ids)
    _detach(draft, attachment.group, group, [port for port in carrying if port["id"] not in wanted])


def _detach(draft: Draft, key: str, group_id: str, ports: Sequence[Row]) -> None:
    for port in ports:
        reason = f"it no longer needs the {SECURITY_GROUP.label}"
        draft.add(Step(Action.DETACH, PORT, key, reason, port["id"], body={"security_groups": [group_id]}))
