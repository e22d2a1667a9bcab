"""Making a load balancer, and the VIP port that goes before it."""

from collections.abc import Sequence

from moorage.model import networking, rows
from moorage.model.apis import OCTAVIA
from moorage.model.balancer import HOLDER, VIP_PORT, Balancer
from moorage.model.cloud import TAGS_SINCE
from moorage.model.kind import Kind, Row
from moorage.model.kinds.neutron import PORT, SUBNET
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.refs import Unknown
from moorage.model.refusal import Meaning
from moorage.model.step import Action, Record, Step
from moorage.plan import compare, inventory, lookups, ownership
from moorage.plan.balancer import bodies, certificates, children, providers
from moorage.plan.balancer.bodies import Body
from moorage.plan.balancer.tree import Tree
from moorage.plan.balancer.writer import Writer
from moorage.plan.draft import Draft

PIECEWISE = "piecewise"  # a note: a fully populated create has hung on this cloud
LAST_VIP = "vip"  # a note: a successor asks for the same address

_OVN_VIP_PREFIX = "ovn-lb-vip-"  # the provider follows the floating IPs of no other ports


def plan_create(draft: Draft, wanted: Balancer, ports: Sequence[Row]) -> Row | None:
    """`ports` are our VIP ports. Returns the one that the load balancer is to have, if it exists."""
    version = draft.snapshot.features(OCTAVIA).version
    if version < TAGS_SINCE:
        draft.block(
            Reason.UNSUPPORTED,
            f"Octavia's API is version {version[0]}.{version[1]}, which has no tags to prove ownership with.",
            "Moorage needs version 2.5 (OpenStack Stein) or later.",
        )
        return None
    asked, wanted = wanted, certificates.settle(draft, wanted, ())
    if len(wanted.listeners) < len(asked.listeners) and not children.without(wanted, []).pools:
        return None  # it would serve nothing, and every route that is added later costs cycles
    # OVN puts its own settings on the VIP port, and reports ACTIVE before a nested child exists.
    provider, ovn = providers.choose(draft.snapshot, wanted)
    if provider == providers.OVN and wanted.vip.port_id:
        _check_port_suits_ovn(draft, wanted, wanted.vip.port_id)
    # A refused create leaks the port that Octavia makes for it, so we bring our own, or else send little to refuse.
    own_port = not (
        wanted.vip.port_id
        or ovn
        or not draft.context.own_vip_port
        or draft.refusals(PORT, VIP_PORT, Meaning.FORBIDDEN)
        or (draft.refusals(LOAD_BALANCER, HOLDER, Meaning.UNSUPPORTED) > 1)
    )
    whole = (own_port or bool(wanted.vip.port_id)) and not (
        ovn
        or wanted.serial
        or PIECEWISE in draft.notes
        or draft.refusals(LOAD_BALANCER, HOLDER, Meaning.UNSUPPORTED)
        or draft.refusals(LOAD_BALANCER, HOLDER, Meaning.UNKNOWN_RESULT) > 2
    )

    port = _fitting_port(draft, wanted, ports) if own_port else None
    if ownership.await_deletion(draft, PORT, VIP_PORT) or not ownership.may_create(
        draft, LOAD_BALANCER, HOLDER
    ):
        return port
    if own_port and port is None and not ports:
        _create_port(draft, wanted)

    vip = _vip_on(port, wanted, draft) if own_port else _vip_by_octavia(draft, wanted)
    body = {
        **draft.marked(LOAD_BALANCER, HOLDER, bodies.given({**wanted.fields, "provider": provider})),
        **vip,
    }
    if whole:
        body |= bodies.whole_tree(draft, wanted, str(vip.get("vip_address")))
    after = tuple(key for key in dict.fromkeys(wanted.after) if key not in draft.ready)
    reason = "it does not exist"
    draft.add(Step(Action.CREATE, LOAD_BALANCER, HOLDER, reason, body=body, after=after, record=Record.ID))
    if not whole:
        children.plan_children(Writer(draft, Tree(Unknown(HOLDER))), wanted)
    return port


def _fitting_port(draft: Draft, wanted: Balancer, ports: Sequence[Row]) -> Row | None:
    where = {
        "network_id": draft.resolve(wanted.vip.network_id),
        "subnet_id": draft.resolve(wanted.vip.subnet_id),
    }
    asked = bodies.given({"subnet_id": where["subnet_id"], "ip_address": wanted.vip.address})
    fitting = [
        port
        for port in ports
        if any(compare.covers(asked, fixed) for fixed in port["fixed_ips"])
        and (where["subnet_id"] or where["network_id"] == port["network_id"])
    ]
    return ownership.senior(draft, PORT, VIP_PORT, fitting) if fitting else None


def _create_port(draft: Draft, wanted: Balancer) -> None:
    if not ownership.may_create(draft, PORT, VIP_PORT):
        return
    network_id, subnet_id = draft.resolve(wanted.vip.network_id), draft.resolve(wanted.vip.subnet_id)
    address = wanted.vip.address
    if isinstance(subnet_id, str):
        subnet = lookups.require(draft.snapshot, SUBNET, subnet_id)
        network_id = subnet["network_id"]
        address = address or _last_vip(draft, subnet, PORT, VIP_PORT)
    elif subnet_id:
        network_id = Unknown(subnet_id.key, "network_id")
    fixed = bodies.given({"subnet_id": subnet_id, "ip_address": address})
    fields = {
        "name": inventory.VIP_PORT_NAME,
        "description": f"VIP of {wanted.fields['name']}",
        "network_id": network_id,
        **({"fixed_ips": [fixed]} if fixed else {}),
    }
    body = draft.marked(PORT, VIP_PORT, fields)
    draft.add(Step(Action.CREATE, PORT, VIP_PORT, "the load balancer needs it", body=body, record=Record.ID))


def _last_vip(draft: Draft, subnet: Row, kind: Kind, key: str) -> str | None:
    address = draft.notes.get(LAST_VIP)
    taken = draft.refusals(kind, key, Meaning.DUPLICATE, Meaning.INVALID, Meaning.FORBIDDEN)
    try:
        return address if address and not taken and networking.inside(address, subnet["cidr"]) else None
    except ValueError:  # users can edit the note
        return None


def _vip_on(port: Row | None, wanted: Balancer, draft: Draft) -> Body:
    if port is None:
        return {"vip_port_id": Unknown(VIP_PORT)}
    # On a network with both families the port has an address of each, and Octavia would take any.
    subnet_id = draft.resolve(wanted.vip.subnet_id)
    fixed = min(
        port["fixed_ips"], key=lambda each: (each["subnet_id"] != subnet_id, ":" in each["ip_address"])
    )
    return {
        "vip_port_id": port["id"],
        "vip_subnet_id": fixed["subnet_id"],
        "vip_address": fixed["ip_address"],
    }


def _vip_by_octavia(draft: Draft, wanted: Balancer) -> Body:
    vip = wanted.vip
    if vip.port_id:
        _check_users_port(draft, vip.port_id)
        return bodies.given({"vip_port_id": vip.port_id, "vip_address": vip.address})
    subnet_id, address = draft.resolve(vip.subnet_id), vip.address
    if isinstance(subnet_id, str):
        subnet = lookups.require(draft.snapshot, SUBNET, subnet_id)
        address = address or _last_vip(draft, subnet, LOAD_BALANCER, HOLDER)
    where = {"vip_subnet_id": subnet_id, "vip_network_id": draft.resolve(vip.network_id)}
    return bodies.given({**where, "vip_address": address})


def _check_port_suits_ovn(draft: Draft, wanted: Balancer, port_id: str) -> None:
    port = lookups.require(draft.snapshot, PORT, port_id)
    subject = rows.title(PORT, port)
    if wanted.floating and wanted.floating.network_id and not port["name"].startswith(_OVN_VIP_PREFIX):
        raise Halt(
            Blocked(
                Reason.UNSUPPORTED,
                f"The OVN provider would forward nothing from a floating IP on the {subject}.",
                f"Give the port a name that begins with {_OVN_VIP_PREFIX}, or name no port.",
            )
        )
    # The create is still tried, since any 500 looks the same, and the provider may be upgraded.
    if draft.refusals(LOAD_BALANCER, HOLDER, Meaning.UNKNOWN_RESULT) > 1:
        draft.block(
            Reason.UNSUPPORTED,
            f"Octavia fails to make a load balancer on the {subject}, as the OVN provider does up to release 10.",
            "Name no port, or use another provider.",
        )


def _check_users_port(draft: Draft, port_id: str) -> None:
    """Amphora would put a second load balancer on a port, and overwrite its security groups."""
    port = lookups.require(draft.snapshot, PORT, port_id)
    users = draft.snapshot.where(LOAD_BALANCER, vip_port_id=port_id)
    if users or port["marks"] or not ownership.in_project(draft, port):
        other = "another owner" if port["marks"] else "another project"
        user = rows.title(LOAD_BALANCER, users[0]) if users else other
        raise Halt(
            Blocked(Reason.IN_USE, f"The {rows.title(PORT, port)} is used by {user}.", "Name a free port.")
        )
