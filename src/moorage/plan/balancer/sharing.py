"""All owners of a load balancer publish its one address, so none of them may change it alone."""

from collections.abc import Sequence

from msgspec.structs import replace

from moorage.model import rows
from moorage.model.balancer import Address, Balancer
from moorage.model.kind import Row
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.reasons import Reason
from moorage.plan import addresses, ownership
from moorage.plan.balancer import locate, takeover
from moorage.plan.draft import Draft


def with_address_kept(draft: Draft, wanted: Balancer, row: Row, floating: Sequence[Row]) -> Balancer:
    """What its holder wants, less any change that would drop the others' traffic or put it on the internet."""
    if not locate.other_owners(draft, row):
        return wanted
    published = draft.stack.balancer_claim.addresses
    attached = [each["floating_ip_address"] for each in addresses.on_port(draft, row["vip_port_id"])]
    if wanted.floating is None:
        ours = (*addresses.in_use(draft), *(each["floating_ip_address"] for each in floating))
        changes = any(address in ours for address in attached)
    elif attached:
        held = takeover.is_held(draft, adopting=ownership.key_of(draft, row) is None)
        changes = wanted.floating.address not in (None, *attached) and not held
    else:
        # A hostname in the status does not say which address it stands for.
        unsure = not (published or floating or draft.stack.balancer_claim.unserved_since)
        internal = row["vip_address"] in published or unsure
        changes = internal and bool(wanted.floating.network_id or wanted.floating.address)
    if not changes:
        return wanted
    draft.block(
        Reason.SHARING_REFUSED,
        f"Other owners share the {rows.title(LOAD_BALANCER, row)}, so its address stays as it is.",
        "Undo the change, or first take the others off it.",
    )
    return replace(wanted, floating=Address(network_id=None) if attached else None)
