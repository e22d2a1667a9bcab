"""Makes a load balancer, with the VIP port that goes before it and the floating IP that follows.

Where the cloud allows it, the whole tree goes into one fully populated create, which costs one cycle. A refused
create leaks the port that Octavia makes for it. So we bring our own port, or else send little that can be refused.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from moorage.model import networking, rows
from moorage.model.apis import OCTAVIA
from moorage.model.balancer import FLOATING, GUEST, HOLDER, VIP_PORT, Balancer, Served
from moorage.model.cloud import TAGS_SINCE
from moorage.model.kind import Kind, Row
from moorage.model.kinds.neutron import FLOATING_IP, PORT, SUBNET
from moorage.model.kinds.octavia import LOAD_BALANCER
from moorage.model.ledger import LAST_IPV6_NOTE, LAST_VIP_NOTE
from moorage.model.outcome import Blocked, Halt, Problem, Unmade
from moorage.model.reasons import Reason
from moorage.model.refs import Unknown
from moorage.model.refusal import Meaning
from moorage.model.snapshot import ById, Query, Question
from moorage.model.step import Action, Record, Step
from moorage.plan import compare, lookups, ownership
from moorage.plan.balancer import adjust, bodies, certificates, children, providers
from moorage.plan.balancer.bodies import Body
from moorage.plan.balancer.locate import Found
from moorage.plan.balancer.tree import Tree
from moorage.plan.balancer.writer import Writer
from moorage.plan.draft import Draft
from moorage.plan.special import floating_ips
from moorage.plan.special.ports import VIP_PORT_NAME

PIECEWISE_NOTE = "piecewise"  # a fully populated create has hung on this cloud

_DEVICE_PREFIX = "lb-"  # as in the `device_id` of the VIP ports that Octavia makes
_OVN_VIP_PREFIX = "ovn-lb-vip-"  # the provider follows the floating IPs of no other ports


def first_reads(draft: Draft) -> list[Question]:
    """Returns what a create will ask, if the owner seems to have no load balancer. Each saves a round trip."""
    wanted = draft.stack.balancer
    if not wanted or draft.stack.balancer_claim.id or draft.entry(LOAD_BALANCER, HOLDER).id:
        return []
    reads: list[Question] = [*ownership.visibility_reads(draft.snapshot)]
    if port_id := draft.entry(PORT, VIP_PORT).id:
        reads += [Query.of(FLOATING_IP, port_id=port_id)] if wanted.floating else []
    elif isinstance(wanted.vip.subnet_id, str) and wanted.vip.subnet_id:
        reads.append(ById(SUBNET, wanted.vip.subnet_id))
    return reads


def plan_create(draft: Draft, wanted: Balancer, found: Found) -> Row | None:
    """Plans a new load balancer and its floating IP. Returns the VIP port that is kept for it, if one exists."""
    claim = draft.stack.balancer_claim
    ownership.forget(draft, LOAD_BALANCER, GUEST)
    if problems := obstacles(draft, wanted, found.floating):
        if not (found.ports or found.floating or claim.addresses):
            raise Unmade(problems[0])
        for problem in problems:
            draft.report(problem)
        port = next(iter(found.ports), None)
    else:
        port = _create_balancer(draft, wanted, found.ports)
        if wanted.floating:
            port_id = port["id"] if port else Unknown(HOLDER, "vip_port_id")
            floating_ips.plan_address(
                draft, FLOATING, wanted.floating, port_id, found.floating, after=(HOLDER,)
            )

    withdraw = _has_lost_published_address(draft, wanted, found)
    absent = (
        not any(step.kind is LOAD_BALANCER for step in draft.steps)
        and not draft.entry(LOAD_BALANCER, HOLDER).until
    )
    draft.served = Served(id="", claimed=claim.id, address="" if withdraw else None, complete=absent)
    return port


def obstacles(draft: Draft, wanted: Balancer, floating: Sequence[Row]) -> list[Problem]:
    """Returns why a new load balancer could not serve. `floating` are the floating IPs that the owner has."""
    problems, address = list(wanted.obstacles), wanted.floating
    if address and address.obstacle and not floating:
        exists = address.address and draft.snapshot.where(FLOATING_IP, floating_ip_address=address.address)
        if not exists:
            problems.append(address.obstacle)
    return problems


def _has_lost_published_address(draft: Draft, wanted: Balancer, found: Found) -> bool:
    """Says whether the owner's status shows an address that it no longer has, and that a stranger may be given."""
    if FLOATING in draft.rows:
        return False
    ours = [each["floating_ip_address"] for each in found.floating]
    ours += [fixed["ip_address"] for port in found.ports for fixed in port["fixed_ips"]]
    ours.append(wanted.floating.address if wanted.floating else draft.notes.get(LAST_VIP_NOTE))
    ours.append(draft.notes.get(LAST_IPV6_NOTE))
    return any(address not in ours for address in draft.stack.balancer_claim.addresses)


def _create_balancer(draft: Draft, asked: Balancer, ports: Sequence[Row]) -> Row | None:
    """Plans the VIP port, the load balancer and its children. Returns the one of our `ports` that it is to have."""
    if not _check_octavia_has_tags(draft):
        return None
    wanted = certificates.with_references(draft, asked, ())
    certified = {each.key for each in wanted.listeners}
    awaits = any(each.awaited and each.key not in certified for each in asked.listeners)
    if awaits and not adjust.pools_used_by(wanted, wanted.listeners):
        return None  # it would serve nothing, and every route that is added later costs cycles
    provider, may_be_ovn = providers.choose(draft.snapshot, wanted)
    if provider == providers.OVN and wanted.vip.port_id:
        _check_port_suits_ovn(draft, wanted, wanted.vip.port_id)

    # OVN puts its own settings on the VIP port, and reports ACTIVE before a nested child exists.
    own_port = not may_be_ovn and _can_bring_port(draft, wanted)
    has_port = own_port or bool(wanted.vip.port_id)
    whole_tree = not may_be_ovn and has_port and _can_send_whole_tree(draft, wanted)

    port = _fitting_port(draft, wanted, ports) if own_port else None
    if ownership.await_deletion(draft, PORT, VIP_PORT):
        return port
    if not ownership.may_create(draft, LOAD_BALANCER, HOLDER):
        return port
    if own_port and not ports:
        _create_port(draft, wanted)

    vip = _vip_on_our_port(draft, wanted, port) if own_port else _vip_by_octavia(draft, wanted)
    fields = bodies.without_empty({**wanted.fields, "provider": provider})
    body = {**draft.marked(LOAD_BALANCER, HOLDER, fields), **vip}
    if whole_tree:
        # Before Octavia 13, a nested pool that no listener uses stays pending for ever. Such pools follow later.
        used = replace(wanted, pools=adjust.pools_used_by(wanted, wanted.listeners))
        body |= bodies.whole_tree(draft, used, str(vip.get("vip_address")))
    after = tuple(key for key in dict.fromkeys(wanted.after) if key not in draft.ready)
    if port and (port.get("device_id") or "").startswith(_DEVICE_PREFIX):
        _set_device(draft, port, "", "Octavia takes only a port that names no device")
        after += (VIP_PORT,)
    reason = "it does not exist"
    draft.add(Step(Action.CREATE, LOAD_BALANCER, HOLDER, reason, body=body, after=after, record=Record.ID))
    if not whole_tree:
        children.plan_children(Writer(draft, Tree(Unknown(HOLDER), ovn=provider == providers.OVN)), wanted)
    return port


def _check_octavia_has_tags(draft: Draft) -> bool:
    version = draft.snapshot.features(OCTAVIA).version
    if version < TAGS_SINCE:
        draft.block(
            Reason.UNSUPPORTED,
            f"Octavia's API is version {version[0]}.{version[1]}, which has no tags to prove ownership with.",
            "Moorage needs version 2.5 (OpenStack Stein) or later.",
        )
    return version >= TAGS_SINCE


def _can_bring_port(draft: Draft, wanted: Balancer) -> bool:
    """Says whether to make the VIP port ourselves: the user names none, and the cloud has not refused that."""
    refused = (
        draft.refusals(PORT, VIP_PORT, Meaning.FORBIDDEN) > 0
        # The first such refusal is put down to the whole tree, and the second to the port.
        or draft.refusals(LOAD_BALANCER, HOLDER, Meaning.UNSUPPORTED) > 1
    )
    return draft.context.own_vip_port and not wanted.vip.port_id and not refused


def _can_send_whole_tree(draft: Draft, wanted: Balancer) -> bool:
    """Says whether a fully populated create is allowed, and has not gone wrong for this owner."""
    gone_wrong = (
        PIECEWISE_NOTE in draft.notes
        or draft.refusals(LOAD_BALANCER, HOLDER, Meaning.UNSUPPORTED) > 0
        or draft.refusals(LOAD_BALANCER, HOLDER, Meaning.UNKNOWN_RESULT) > 2
    )
    return not wanted.serial and not gone_wrong


# The VIP port.


def _fitting_port(draft: Draft, wanted: Balancer, ports: Sequence[Row]) -> Row | None:
    """Returns the one of our ports that has the wanted network, subnet and address, if any has."""
    network_id, subnet_id = draft.resolve(wanted.vip.network_id), draft.resolve(wanted.vip.subnet_id)
    asked = [bodies.without_empty({"subnet_id": subnet_id, "ip_address": wanted.vip.address})]
    if wanted.vip.ipv6_subnet_id:
        asked.append(
            bodies.without_empty(
                {"subnet_id": wanted.vip.ipv6_subnet_id, "ip_address": wanted.vip.ipv6_address}
            )
        )
    fitting = [
        port
        for port in ports
        if all(any(compare.covers(each, fixed) for fixed in port["fixed_ips"]) for each in asked)
        and (subnet_id or network_id == port["network_id"])
    ]
    return ownership.twin_to_keep(draft, PORT, VIP_PORT, fitting) if fitting else None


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
    fields = {
        "name": VIP_PORT_NAME,
        "description": f"VIP of {wanted.fields['name']}",
        "network_id": network_id,
    }
    if fixed := bodies.without_empty({"subnet_id": subnet_id, "ip_address": address}):
        fields["fixed_ips"] = [fixed, *_second_address(draft, wanted, PORT, VIP_PORT)]
    body = draft.marked(PORT, VIP_PORT, fields)
    draft.add(Step(Action.CREATE, PORT, VIP_PORT, "the load balancer needs it", body=body, record=Record.ID))


def reserve_port(draft: Draft, balancer: Row, ports: Sequence[Row]) -> None:
    """Names a new load balancer as the device of our VIP port, so that Nova gives that port to no server.

    Octavia refuses a port that has a device already, so this cannot be part of the port's create.
    """
    for port in ports:
        if port["id"] == balancer["vip_port_id"] and not port.get("device_id"):
            _set_device(draft, port, _DEVICE_PREFIX + balancer["id"], "no server is to be given it")


def _set_device(draft: Draft, port: Row, device: str, reason: str) -> None:
    draft.add(Step(Action.UPDATE, PORT, VIP_PORT, reason, port["id"], body={"device_id": device}))


def _second_address(draft: Draft, wanted: Balancer, kind: Kind, key: str) -> list[Body]:
    """Returns the IPv6 address that is to stand beside an IPv4 one, if there is to be one."""
    if not (subnet_id := wanted.vip.ipv6_subnet_id):
        return []
    subnet = lookups.require(draft.snapshot, SUBNET, subnet_id)
    address = wanted.vip.ipv6_address or _last_vip(draft, subnet, kind, key, LAST_IPV6_NOTE)
    return [bodies.without_empty({"subnet_id": subnet_id, "ip_address": address})]


def _last_vip(draft: Draft, subnet: Row, kind: Kind, key: str, note: str = LAST_VIP_NOTE) -> str | None:
    """Returns the predecessor's virtual IP, unless it is off this subnet or the create with it was refused."""
    address = draft.notes.get(note)
    if not address or draft.refusals(kind, key, Meaning.DUPLICATE, Meaning.INVALID, Meaning.FORBIDDEN):
        return None
    try:
        return address if networking.inside(address, subnet["cidr"]) else None
    except ValueError:  # users can edit the note
        return None


def _vip_on_our_port(draft: Draft, wanted: Balancer, port: Row | None) -> Body:
    """Returns the fields of a create that put the virtual IP on our port, which may not exist yet."""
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
        **_additional_vips(wanted, port),
    }


def _additional_vips(wanted: Balancer, port: Row) -> Body:
    """Returns the field that names the port's IPv6 address too, if a second address is wanted."""
    if not wanted.vip.ipv6_subnet_id:
        return {}
    second = [
        {"subnet_id": each["subnet_id"], "ip_address": each["ip_address"]}
        for each in port["fixed_ips"]
        if each["subnet_id"] == wanted.vip.ipv6_subnet_id
    ]
    return {"additional_vips": second[:1]}


def _vip_by_octavia(draft: Draft, wanted: Balancer) -> Body:
    """Returns the fields of a create that name the user's port, or else have Octavia make one."""
    vip = wanted.vip
    if vip.port_id:
        _check_port_is_free(draft, vip.port_id)
        given = {"vip_port_id": vip.port_id, "vip_subnet_id": vip.subnet_id, "vip_address": vip.address}
        second = _additional_vips(wanted, lookups.require(draft.snapshot, PORT, vip.port_id))
        return bodies.without_empty({**given, **second})
    subnet_id, address = draft.resolve(vip.subnet_id), vip.address
    if isinstance(subnet_id, str):
        subnet = lookups.require(draft.snapshot, SUBNET, subnet_id)
        address = address or _last_vip(draft, subnet, LOAD_BALANCER, HOLDER)
    where = {"vip_subnet_id": subnet_id, "vip_network_id": draft.resolve(vip.network_id)}
    additional = _second_address(draft, wanted, LOAD_BALANCER, HOLDER)
    return bodies.without_empty({**where, "vip_address": address, "additional_vips": additional})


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


def _check_port_is_free(draft: Draft, port_id: str) -> None:
    """Raises `Halt` if the user's port is somebody else's.

    Amphora would put a second load balancer on it, and overwrite its security groups.
    """
    port = lookups.require(draft.snapshot, PORT, port_id)
    if balancers := draft.snapshot.where(LOAD_BALANCER, vip_port_id=port_id):
        user = rows.title(LOAD_BALANCER, balancers[0])
    elif port["marks"]:
        user = "another owner"
    elif not ownership.in_project(draft, port):
        user = "another project"
    elif (port.get("device_owner") or "").startswith(("compute:", "network:")):
        user = "a server or the network itself"  # the floating IP would lead there
    else:
        return
    raise Halt(
        Blocked(Reason.IN_USE, f"The {rows.title(PORT, port)} is used by {user}.", "Name a free port.")
    )
