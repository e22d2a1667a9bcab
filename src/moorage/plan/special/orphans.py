"""The Stack of an owner of which only its marks are left."""

from moorage.model.balancer import HOLDER, VIP_PORT, BalancerClaim, Sharing
from moorage.model.kinds.neutron import FLOATING_IP, SECURITY_GROUP
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.stack import GroupAttachment, Stack
from moorage.plan.marked import ENDS_IN_OWNER, OwnerResources, label_among
from moorage.plan.special.floating_ips import KEEP_TAG

# The tools that we replace name a listener or pool after its load balancer, with a role or a number added.
_NAMED_AFTER = r"(?:(?:listener|pool)_(?:\d+_)?)?{name}(?:[_-]\d+)?"


def teardown(owned: OwnerResources, *, keep_addresses: bool = False) -> Stack:
    """Returns the Stack that wants nothing, as the owner's own front end would have built it."""
    resources = owned.resources
    kinds = (each.kind for each in resources if each.mark.key != VIP_PORT and not each.kind.parents)
    # Any other owner's group is on a port only by somebody else's wish.
    attaches = owned.kind is not None and owned.kind.attaches_groups
    return Stack(
        owner=owned.owner,
        kinds=tuple(dict.fromkeys((LOAD_BALANCER, *kinds))),
        attachments=tuple(
            GroupAttachment(each.mark.key) for each in resources if attaches and each.kind is SECURITY_GROUP
        ),
        balancer_claim=_claim(owned),
        keep=frozenset(
            each.mark.key
            for each in resources
            if each.kind is FLOATING_IP and (keep_addresses or KEEP_TAG in (each.row.get("tags") or ()))
        ),
    )


def _claim(owned: OwnerResources) -> BalancerClaim:
    """Returns how to know the children of an adopted load balancer: they have the replaced tool's names, no marks."""
    for row in owned.rows(LOAD_BALANCER):
        for tag in row.get("tags") or ():
            found = ENDS_IN_OWNER.fullmatch(tag)
            if found and row["name"] and label_among(owned.owner.hash, [(found[2], found[3])]):
                sharing = Sharing(tag_prefix=found[1], limit=0, foreign_names="")
                return BalancerClaim(names=(tag,), tag=tag, children=_NAMED_AFTER, sharing=sharing)
    # With no name to go by, the pattern would fit a stranger's unnamed listener.
    balancers = [each for each in owned.resources if each.kind is LOAD_BALANCER]
    named = all(each.mark.key == HOLDER and each.row["name"] for each in balancers)
    return BalancerClaim(children=_NAMED_AFTER if named else "")
