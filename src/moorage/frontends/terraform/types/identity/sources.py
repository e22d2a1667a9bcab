"""The data sources of Keystone."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform import values
from moorage.frontends.terraform.schema import BOOL, LIST, STRING, block, computed, kept, optional, required
from moorage.frontends.terraform.source import NAME_REGEX, DataSource, IdsSource
from moorage.frontends.terraform.types.identity import resources
from moorage.frontends.terraform.values import State
from moorage.model.kind import Row
from moorage.model.kinds import keystone

if TYPE_CHECKING:
    from moorage.engine.direct import Operation


class _AuthScope(DataSource):
    """What the provider's own token is good for."""

    def state(self, found: list[Row], config: State) -> State:
        return super().state(found, config) | ({} if config["set_token_id"] else {"token_id": None})

    async def candidates(self, cloud: Operation, config: State) -> list[Row]:
        secret, token = await cloud.token()
        user, project = token["user"], token["project"]
        domains = {"user_domain": user.get("domain"), "project_domain": project.get("domain"), "domain": None}
        return [{**token, **domains, "id": config["name"], "token": secret}]


class _Project(DataSource):
    async def candidates(self, cloud: Operation, config: State) -> list[Row]:
        """Searches the user's own projects, if it may not list all."""
        if config["project_id"]:
            return await super().candidates(cloud, config)
        found = await cloud.find_if_allowed(self.kind.using(query=self.query(config)))
        return await cloud.find(keystone.OWN_PROJECT) if found is None else found

    async def read(self, cloud: Operation, config: State) -> State:
        defaults = {} if config["project_id"] else {"enabled": True, "is_domain": False}
        return await super().read(
            cloud, config | {name: value for name, value in defaults.items() if config[name] is None}
        )


class _User(DataSource):
    def query(self, config: State) -> dict[str, Any]:
        names = ("idp_id", "protocol_id", "unique_id", "password_expires_at")
        return super().query(config) | {name: config[name] for name in names if config[name]}


def _expiry(text: str) -> str:
    operator, _, time = text.partition(":")
    if operator not in ("lt", "lte", "gt", "gte", "eq", "neq"):
        raise ValueError("a comparison such as lt:2030-01-31T12:00:00Z")
    return f"{operator}:{values.timestamp(time)}"


_PROJECT_FILTERS = "name domain_id parent_id enabled is_domain"
_CATALOG = block(
    computed("id name type"),
    computed("endpoints", type=LIST, block=block(computed("id region region_id interface url"))),
)

SOURCES = (
    _AuthScope(
        "identity_auth_scope_v3",
        keystone.ACCOUNT,
        required("name", ""),
        optional("set_token_id", "", type=BOOL),
        computed("token_id", "token", type=STRING, sensitive=True),
        *(
            computed(f"{of}_{what}", f"{of}.{what}")
            for of in ("user", "user_domain", "project", "project_domain", "domain")
            for what in ("id", "name")
        ),
        computed("roles", type=LIST, block=block(computed("role_id", "id"), computed("role_name", "name"))),
        computed("service_catalog", "catalog", type=LIST, block=_CATALOG),
    ),
    _Project(
        "identity_project_v3",
        keystone.PROJECT,
        optional("project_id", "id", type=STRING, conflicts="name domain_id parent_id"),
        optional("name", normal=str.lower),
        optional("parent_id enabled is_domain"),
        kept("domain_id"),
        computed("description tags"),
        filters=_PROJECT_FILTERS,
        by_id="project_id",
    ),
    IdsSource(
        "identity_project_ids_v3",
        keystone.PROJECT,
        NAME_REGEX,
        optional("name", normal=str.lower),
        optional("parent_id tags"),
        optional("enabled", default=True),
        optional("is_domain", default=False),
        kept("domain_id"),
        computed("description"),
        filters=_PROJECT_FILTERS,
    ),
    _User(
        "identity_user_v3",
        keystone.ACCOUNT,
        optional("name", normal=str.lower),
        kept("domain_id enabled"),
        optional("idp_id protocol_id unique_id", ""),
        optional("password_expires_at", normal=_expiry, read=values.timestamp),
        computed("default_project_id description"),
        filters="name domain_id enabled",
        tests={"password_expires_at": lambda comparison, row: True},  # Keystone has compared it
        shows_all="password_expires_at",
    ),
    DataSource(
        "identity_group_v3",
        keystone.GROUP,
        required("name", normal=str.lower),
        kept("domain_id"),
        computed("description"),
        filters="name domain_id",
    ),
    DataSource(
        "identity_role_v3",
        keystone.ROLE,
        required("name", normal=str.lower),
        kept("domain_id"),
        filters="name domain_id",
    ),
    DataSource(
        "identity_service_v3",
        keystone.SERVICE,
        optional("name type enabled"),
        computed("description"),
        filters="type",
    ),
    DataSource(
        "identity_endpoint_v3",
        keystone.ENDPOINT,
        resources.INTERFACE,
        optional("name service_id"),
        optional("endpoint_region", "region"),
        optional("service_name service_type", type=STRING),
        computed("url"),
        filters="interface service_id",
        extras=resources.service_of,
    ),
)
