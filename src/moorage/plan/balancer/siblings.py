"""A load balancer whose members and allowed sources are other resources of its own Stack."""

from msgspec.structs import replace

from moorage.model.balancer import Balancer, Listener, Pool
from moorage.model.members import Backend
from moorage.plan.draft import Draft


def resolved(draft: Draft, wanted: Balancer) -> Balancer:
    """With their addresses filled in. While one is unknown, what exists stays, and a create waits for it."""
    needed = [ref.key for pool in wanted.pools if pool.members for _, ref in pool.members.ports]
    needed += [ref.key for listener in wanted.listeners for ref in listener.allowed_routers]
    if not needed:
        return wanted
    return replace(
        wanted,
        listeners=tuple(_listener(draft, each) for each in wanted.listeners),
        pools=tuple(_pool(draft, each) for each in wanted.pools),
        after=(*wanted.after, *needed),
    )


def _pool(draft: Draft, pool: Pool) -> Pool:
    members = pool.members
    if not members or not members.ports:
        return pool
    if any(ref.key not in draft.ready for _, ref in members.ports):
        return replace(pool, members=None)
    backends = {
        Backend(fixed["ip_address"], name)
        for name, ref in members.ports
        for fixed in draft.rows[ref.key]["fixed_ips"][:1]
    }
    return replace(pool, members=replace(members, backends=members.backends | backends))


def _listener(draft: Draft, listener: Listener) -> Listener:
    """Servers reach a floating IP through their router, which puts its own address on the packets."""
    sources = [
        f"{fixed['ip_address']}/32"
        for ref in listener.allowed_routers
        for fixed in (draft.rows.get(ref.key, {}).get("external_gateway_info") or {}).get(
            "external_fixed_ips", ()
        )
        if ":" not in fixed["ip_address"]
    ]
    if not sources:
        return listener
    allowed = sorted({*listener.fields["allowed_cidrs"], *sources})
    return replace(listener, fields={**listener.fields, "allowed_cidrs": allowed})
