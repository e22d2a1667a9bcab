"""The types of Designate."""

from __future__ import annotations

from typing import TYPE_CHECKING

from moorage.frontends.terraform import values
from moorage.frontends.terraform.patterns import VALUE_SPECS, QuotaType, unwatched
from moorage.frontends.terraform.resource import ManagedType
from moorage.frontends.terraform.schema import BOOL, STRING, kept, optional, required
from moorage.frontends.terraform.source import DataSource
from moorage.frontends.terraform.validation import is_set
from moorage.frontends.terraform.values import State
from moorage.model.kind import Kind, Row
from moorage.model.kinds import designate

if TYPE_CHECKING:
    from moorage.engine.direct import Operation


def _kind_for(kind: Kind, state: State) -> Kind:
    """Returns the kind for calls on behalf of the project that the arguments name, or of all."""
    headers = {"X-Auth-All-Projects": state["all_projects"]} if state.get("all_projects") else {}
    kind = kind.using(project=state["project_id"] if is_set(state.get("project_id")) else "", headers=headers)
    return unwatched(kind) if state.get("disable_status_check") else kind


class DnsType(ManagedType):
    """A resource that an administrator can manage for another project."""

    def kind_for(self, state: State) -> Kind:
        return _kind_for(self.kind, state)


class ZoneType(DnsType):
    """A zone. Designate chooses the email address of a secondary one."""

    def adjusted(self, config: State, prior: State, planned: State) -> State:
        return {"email": prior["email"]} if prior["type"] == "SECONDARY" and not config["email"] else {}


class AcceptType(DnsType):
    """The acceptance of a transfer. It cannot be undone, and its record goes with the request or the zone."""

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        pass


class DnsQuotaType(QuotaType, DnsType):
    """A project's quota of zones and records."""


class _Source(DataSource):
    def kind_for(self, config: State) -> Kind:
        return _kind_for(self.kind, config)


def _domain(text: str) -> str:
    if not text.endswith("."):
        raise ValueError("a name that ends with a dot")
    return text


_PROJECT = kept("project_id", apart=True, replaces=True)
_UNCHECKED = optional("disable_status_check", "", type=BOOL, default=False)
_ALL_PROJECTS = optional("all_projects", "")

RESOURCES = (
    ZoneType(
        "dns_zone_v2",
        designate.ZONE,
        _PROJECT,
        _UNCHECKED,
        VALUE_SPECS,
        required("name", normal=_domain),
        optional("email description masters attributes"),
        kept("type", choices="PRIMARY SECONDARY"),
        kept("ttl"),
        imports="{id}:{project_id} {id}",
    ),
    DnsType(
        "dns_recordset_v2",
        designate.RECORD_SET,
        _PROJECT,
        _UNCHECKED,
        VALUE_SPECS,
        required("zone_id", "", replaces=True),
        required("name", normal=_domain),
        required("records"),
        optional("description"),
        kept("type ttl"),
        parent="zone_id",
        id="{zone_id}/{id}",
        imports="{zone_id}/{id} {project_id}/{zone_id}/{id}",
    ),
    DnsType(
        "dns_zone_share_v2",
        designate.ZONE_SHARE,
        _PROJECT,
        required("zone_id", "", replaces=True),
        required("target_project_id"),
        parent="zone_id",
        imports="{zone_id}/{id} {zone_id}/{id}/{project_id}",
    ),
    DnsType(
        "dns_transfer_request_v2",
        designate.TRANSFER_REQUEST,
        _UNCHECKED,
        VALUE_SPECS,
        required("zone_id", apart=True, replaces=True),
        kept("target_project_id"),
        kept("key", apart=True, replaces=True, sensitive=True),
        optional("description"),
        parent="zone_id",
    ),
    AcceptType(
        "dns_transfer_accept_v2",
        designate.TRANSFER_ACCEPT,
        _UNCHECKED,
        VALUE_SPECS,
        required("zone_transfer_request_id"),
        required("key", sensitive=True, unread=True),
    ),
    DnsQuotaType("dns_quota_v2", designate.QUOTA, kept(" ".join(designate.QUOTA.fields))),
)

SOURCES = (
    _Source(
        "dns_zone_v2",
        designate.ZONE,
        _ALL_PROJECTS,
        optional("name email description status type ttl"),
        kept("pool_id project_id version serial attributes masters"),
        kept("created_at updated_at transferred_at", read=values.timestamp),
        tests={"project_id": lambda project, row: True},  # it chooses whose zones are listed, shared ones too
    ),
    _Source(
        "dns_zone_share_v2",
        designate.ZONE_SHARE,
        _ALL_PROJECTS,
        required("zone_id", ""),
        kept("share_id", "id", type=STRING),
        optional("target_project_id project_id"),
        parent="zone_id",
        by_id="share_id",
    ),
)
