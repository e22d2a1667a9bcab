"""The resources of Octavia."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from moorage.frontends.terraform import mapping, values
from moorage.frontends.terraform.patterns import QuotaType
from moorage.frontends.terraform.resource import IN_ERROR, TENANT, Edit, ManagedType
from moorage.frontends.terraform.schema import (
    BOOL,
    LIST,
    NUMBER,
    SET,
    STRING,
    Attribute,
    Empty,
    block,
    computed,
    kept,
    optional,
    required,
)
from moorage.frontends.terraform.validation import Problem, is_set
from moorage.frontends.terraform.values import UNKNOWN, State
from moorage.model import rows
from moorage.model.kind import Row
from moorage.model.kinds import neutron, octavia
from moorage.model.step import Action, Step

if TYPE_CHECKING:
    from moorage.engine.direct import Operation


class LoadBalancerType(ManagedType):
    """A load balancer. Its security groups are those of its VIP port."""

    async def create_body(self, cloud: Operation, planned: State) -> Row:
        return await super().create_body(cloud, {**planned, "security_group_ids": None})

    async def complete(self, cloud: Operation, row: Row, planned: State) -> bool:
        if is_set(planned["security_group_ids"]):
            await self._secure(cloud, row, planned)
        return False

    async def update_body(self, cloud: Operation, row: Row, edit: Edit) -> Row:
        body = await super().update_body(cloud, row, edit)
        if body.pop("security_group_ids", None) is not None:
            await self._secure(cloud, row, edit.planned)
        return body

    async def _secure(self, cloud: Operation, row: Row, planned: State) -> None:
        port, body = row["vip_port_id"], {"security_groups": planned["security_group_ids"]}
        await cloud.update([Step(Action.UPDATE, neutron.PORT, port, "it is the VIP port", port, body=body)])

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        # Some providers keep the port in a project of their own.
        port = await cloud.look(neutron.PORT, row["vip_port_id"]) if row.get("vip_port_id") else None
        return {"security_group_ids": port.get("security_groups")} if isinstance(port, dict) else {}


class PoolType(ManagedType):
    """A pool, which is configured by its listener or by its load balancer."""

    def trusted(self, attribute: Attribute, prior: State, planned: State) -> bool:
        """Accepts a load balancer in place of the listener that an import has named, as a configuration may."""
        return attribute.unread and bool(prior["listener_id"]) and is_set(planned["loadbalancer_id"])

    async def update_body(self, cloud: Operation, row: Row, edit: Edit) -> Row:
        """Returns a body that always says whether the pool is up. OVN fails a change of persistence without that."""
        body = await super().update_body(cloud, row, edit)
        return body and {"admin_state_up": row["admin_state_up"], **body}

    async def state(self, cloud: Operation, row: Row, before: State) -> State:
        if not (before["listener_id"] or before["loadbalancer_id"]):  # it is being imported
            listeners = [await cloud.need(octavia.LISTENER, id) for id in row["listener_ids"]]
            own = [each["id"] for each in listeners if each["default_pool_id"] == row["id"]]
            before = before | (
                {"listener_id": own[0]} if own else {"loadbalancer_id": row["loadbalancer_id"]}
            )
        return await super().state(cloud, row, before)


class MembersType(ManagedType):
    """All the members of one pool, under the pool's id."""

    @property
    def can_block_children(self) -> bool:
        return False  # its delete leaves the pool

    def problems(self, config: State) -> Iterator[Problem]:
        found = list(super().problems(config))
        yield from found
        members = [] if found or config["member"] is UNKNOWN else config["member"]
        sockets = [[each["address"], each["protocol_port"]] for each in members if each is not UNKNOWN]
        counts = Counter((values.address(host), port) for host, port in filter(values.known, sockets))
        for (host, port), count in counts.items():
            if count > 1:
                yield "member", f"{count} members have the address {host} and the port {port}."

    async def create(self, cloud: Operation, planned: State, config: State) -> Row:
        planned["id"] = planned["pool_id"]
        await cloud.update([self._batch(planned, planned["member"])])
        return await cloud.need(self.kind, planned["id"])

    async def update(self, cloud: Operation, row: Row, edit: Edit) -> None:
        await cloud.update([self._batch(edit.planned, edit.planned["member"], edit.prior["member"])])

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        await cloud.remove(self._batch(state, []))

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        members = await cloud.find(octavia.MEMBER, parent=row["id"])
        failed = any(rows.has_failed(octavia.MEMBER, each) for each in members)
        return {"pool_id": row["id"], "member": members, "in_error": failed}

    def _batch(self, state: State, members: list[State], before: Iterable[State] = ()) -> Step:
        # What is left out keeps its value or falls back, as each field pleases.
        cleared = {"name": "", "backup": False, "monitor_address": None, "monitor_port": None}
        bodies = [cleared | mapping.create_body(_MEMBER_BLOCK, each) for each in members]
        # Not every provider takes a null subnet, so it is named only where there is one to remove.
        on_a_subnet = {_socket(each) for each in before if each["subnet_id"]}
        bodies = [({"subnet_id": None} | body) if _socket(body) in on_a_subnet else body for body in bodies]
        pool = state["id"]
        return Step(Action.BATCH, octavia.MEMBER, f"pool {pool}", "they are planned so", "", pool, bodies)


def _socket(member: State) -> tuple[str, int]:
    return values.address(member["address"]), member["protocol_port"]


class RuleType(ManagedType):
    """An L7 rule, which also shows its policy's listener."""

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        if is_set(before["listener_id"]):
            return {}
        return {"listener_id": (await cloud.need(octavia.L7_POLICY, before["l7policy_id"]))["listener_id"]}


_PORTS = (1, 65535)
_PART = (*TENANT, *IN_ERROR, *optional("admin_state_up", default=True))
_TLS = (
    *kept("alpn_protocols", choices="http/1.0 http/1.1 h2", empty=Empty.RESETS),
    *kept("tls_versions", choices="TLSv1 TLSv1.1 TLSv1.2 TLSv1.3", empty=Empty.RESETS),
    *kept("tls_ciphers"),
)
_MEMBER = (
    *required("address", normal=values.address),
    *required("protocol_port", type=NUMBER, between=_PORTS),
    *optional("name subnet_id"),
    *optional("backup", type=BOOL),
    *optional("monitor_address", normal=values.address),
    *optional("monitor_port", type=NUMBER, between=_PORTS),
)
_MEMBER_BLOCK = block(
    _MEMBER,
    computed("id"),
    optional("weight", type=NUMBER, default=1, between=(0, 256)),
    optional("admin_state_up", type=BOOL, default=True),
)

RESOURCES = (
    LoadBalancerType(
        "lb_loadbalancer_v2",
        octavia.LOAD_BALANCER,
        _PART,
        optional("name description availability_zone vip_qos_policy_id tags"),
        kept("vip_network_id vip_subnet_id vip_port_id flavor_id"),
        kept("vip_address", normal=values.address),
        kept("loadbalancer_provider", "provider"),
        # Modules pass an empty list for "not set", and that must not take Octavia's own group off the port.
        kept("security_group_ids", type=SET, empty=Empty.CLEARS_OURS),
        any_of="vip_subnet_id vip_network_id vip_port_id",
    ),
    ManagedType(
        "lb_listener_v2",
        octavia.LISTENER,
        _PART,
        _TLS,
        required("loadbalancer_id"),
        required("protocol", choices="TCP UDP SCTP HTTP HTTPS TERMINATED_HTTPS PROMETHEUS"),
        required("protocol_port", between=_PORTS),
        kept("name default_pool_id connection_limit"),
        kept("timeout_client_data timeout_member_connect timeout_member_data timeout_tcp_inspect"),
        optional("description tags insert_headers default_tls_container_ref hsts_max_age"),
        optional("client_ca_tls_container_ref client_crl_container_ref"),
        optional("hsts_include_subdomains hsts_preload", needs="hsts_max_age"),
        optional("sni_container_refs", type=LIST),
        optional("allowed_cidrs", type=LIST, normal=values.cidr),
        optional(
            "client_authentication",
            choices="NONE OPTIONAL MANDATORY",
            normal=lambda mode: "" if mode == "NONE" else mode,
            write=lambda mode: mode or "NONE",
        ),
    ),
    PoolType(
        "lb_pool_v2",
        octavia.POOL,
        _PART,
        _TLS,
        required("protocol", choices="TCP UDP HTTP HTTPS PROXY SCTP PROXYV2"),
        required(
            "lb_method", "lb_algorithm", choices="ROUND_ROBIN LEAST_CONNECTIONS SOURCE_IP SOURCE_IP_PORT"
        ),
        optional("loadbalancer_id", unread=True, conflicts="listener_id"),
        optional("listener_id", unread=True),
        optional(
            "name description tags tls_enabled tls_container_ref ca_tls_container_ref crl_container_ref"
        ),
        optional(
            "persistence",
            "session_persistence",
            type=LIST,
            single=True,
            block=block(
                required("type", choices="SOURCE_IP HTTP_COOKIE APP_COOKIE"), optional("cookie_name")
            ),
        ),
        any_of="loadbalancer_id listener_id",
    ),
    ManagedType(
        "lb_member_v2",
        octavia.MEMBER,
        _PART,
        _MEMBER,
        required("pool_id", "", replaces=True),
        kept("weight", between=(0, 256)),
        optional("tags"),
        parent="pool_id",
        imports="{pool_id}/{id}",
    ),
    MembersType(
        "lb_members_v2",
        octavia.POOL,
        IN_ERROR,
        required("pool_id", type=STRING, replaces=True),
        optional("member", type=SET, block=_MEMBER_BLOCK),
    ),
    ManagedType(
        "lb_monitor_v2",
        octavia.MONITOR,
        _PART,
        required("pool_id delay timeout"),
        required("type", choices="HTTP HTTPS PING SCTP TCP TLS-HELLO UDP-CONNECT"),
        required("max_retries", between=(1, 10)),
        kept("max_retries_down", between=(1, 10)),
        kept("url_path expected_codes"),
        kept("http_method", choices="CONNECT DELETE GET HEAD OPTIONS PATCH POST PUT TRACE"),
        optional("name domain_name"),
        optional(
            "http_version", choices="1.0 1.1", write=lambda text: float(text) if text else None, read=str
        ),
        imports="{id} {id}/{pool_id}",
    ),
    ManagedType(
        "lb_l7policy_v2",
        octavia.L7_POLICY,
        _PART,
        required("listener_id"),
        required(
            "action",
            choices="REDIRECT_TO_POOL REDIRECT_TO_URL REDIRECT_PREFIX REJECT",
            normal=str.upper,
            group="action",
        ),
        optional("redirect_pool_id", group="action", conflicts="redirect_url redirect_prefix"),
        optional("redirect_url", group="action", conflicts="redirect_prefix"),
        optional("redirect_prefix", group="action"),
        kept("redirect_http_code", group="action", follows="action", choices="301 302 303 307 308"),
        optional("name description"),
        kept("position"),
    ),
    RuleType(
        "lb_l7rule_v2",
        octavia.L7_RULE,
        _PART,
        required("l7policy_id", "", replaces=True),
        required(
            "type",
            choices="COOKIE FILE_TYPE HEADER HOST_NAME PATH SSL_CONN_HAS_CERT SSL_VERIFY_RESULT SSL_DN_FIELD",
            normal=str.upper,
        ),
        required("compare_type", choices="CONTAINS STARTS_WITH ENDS_WITH EQUAL_TO REGEX", normal=str.upper),
        required("value"),
        optional("key"),
        optional("invert", default=False),
        computed("listener_id", type=STRING),
        parent="l7policy_id",
        imports="{l7policy_id}/{id}",
    ),
    ManagedType(
        "lb_flavor_v2",
        octavia.FLAVOR,
        required("name flavor_profile_id"),
        optional("description"),
        kept("enabled"),
    ),
    ManagedType(
        "lb_flavorprofile_v2",
        octavia.FLAVOR_PROFILE,
        required("name provider_name"),
        required("flavor_data", normal=values.json_object),
    ),
    QuotaType(
        "lb_quota_v2",
        octavia.QUOTA,
        kept("loadbalancer listener member pool"),
        kept("health_monitor", "healthmonitor"),
        kept("l7_policy", "l7policy"),
        kept("l7_rule", "l7rule"),
    ),
)
