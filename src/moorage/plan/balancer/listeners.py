"""One listener, with its routes."""

from collections.abc import Collection

from moorage.model.balancer import Listener
from moorage.model.kind import Row
from moorage.model.kinds.octavia import LISTENER
from moorage.model.refs import Ref, Unknown
from moorage.model.step import Action
from moorage.plan import compare
from moorage.plan.balancer import bodies
from moorage.plan.balancer.policies import Routing
from moorage.plan.balancer.writer import Keys, Writer


def create(writer: Writer, wanted: Listener, after: Keys, unfit: Collection[str]) -> None:
    body = {**bodies.listener(writer.draft, wanted), "loadbalancer_id": writer.tree.id}
    if wanted.pool:
        body["default_pool_id"] = writer.draft.resolve(Ref(wanted.pool))
    # With only some of its routes, it would send requests to the wrong backends.
    writer.create(LISTENER, wanted.key, {**body, "admin_state_up": not wanted.policies}, after)
    if wanted.policies:
        routing = Routing(writer, wanted, None, unfit)
        routing.add(default_stays=True, redirects_after=())
        _open(writer, wanted, Unknown(wanted.key), routing.after)


def update(writer: Writer, wanted: Listener, row: Row, unfit: Collection[str], shut: Keys) -> None:
    """`shut` holds the listeners that its redirects may lead to, and that are not open yet."""
    draft, routing = writer.draft, Routing(writer, wanted, row, unfit)
    draft.found(wanted.key, row)
    pool_id = draft.resolve(Ref(wanted.pool)) if wanted.pool else None
    serving, is_open = row.get("default_pool_id"), row.get("admin_state_up", True)
    # A serving pool keeps the traffic until its successor is fit for it.
    unready = isinstance(pool_id, Unknown) or (serving and wanted.pool in unfit)
    later = pool_id != serving and (unready or not routing.complete)

    # A certificate or a source range does not wait for routes.
    may_open = wanted.fields.get("admin_state_up", True)
    fields = {
        **draft.resolve(dict(wanted.fields)),
        "admin_state_up": may_open and (is_open or routing.complete),
    }
    if draft.stack.balancer_claim.additions_stay and "insert_headers" in fields:
        held = row.get("insert_headers") or {}
        added = {name: value for name, value in held.items() if name != "X-Forwarded-For"}
        fields["insert_headers"] = {**added, **fields["insert_headers"]}
    # Neither does a source range wait for a certificate, which may be missing or refused.
    if {"allowed_cidrs", "default_tls_container_ref"} <= compare.differences(LISTENER, fields, row).keys():
        writer.update(
            LISTENER, wanted.key, row, {name: fields[name] for name in ("allowed_cidrs", "admin_state_up")}
        )
    writer.update(LISTENER, wanted.key, row, fields if later else {**fields, "default_pool_id": pool_id})
    routing.add(default_stays=pool_id == serving, redirects_after=shut if is_open else ())
    if later:
        after, body = (
            routing.after + ((wanted.pool,) if wanted.pool and unready else ()),
            {"default_pool_id": pool_id},
        )
        writer.write(Action.UPDATE, LISTENER, wanted.key, "its pool is new", after, id=row["id"], body=body)
    if may_open and not fields["admin_state_up"]:
        _open(writer, wanted, row["id"], routing.after)
    routing.remove(() if pool_id == serving else (wanted.key,))


def _open(writer: Writer, wanted: Listener, id: str | Unknown, after: Keys) -> None:
    body = {"admin_state_up": True}
    writer.write(Action.UPDATE, LISTENER, wanted.key, "it has all its routes", after, id=id, body=body)
