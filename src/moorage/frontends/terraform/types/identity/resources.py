"""The resources of Keystone."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from moorage.frontends.terraform import values
from moorage.frontends.terraform.patterns import LinkType
from moorage.frontends.terraform.resource import Edit, ManagedType
from moorage.frontends.terraform.schema import (
    BOOL,
    LIST,
    MAP,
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
from moorage.frontends.terraform.values import State
from moorage.model.kind import Row
from moorage.model.kinds import keystone
from moorage.model.outcome import Halt
from moorage.model.step import Action, Step

if TYPE_CHECKING:
    from moorage.engine.direct import Operation


class ApplicationCredentialType(ManagedType):
    """An application credential of the user whom we are logged in as."""

    def new_secret(self, planned: State) -> str:
        return "" if is_set(planned["secret"]) else "secret"

    def trusted(self, attribute: Attribute, prior: State, planned: State) -> bool:
        """Accepts a secret, which no import can read, and roles that imply the others."""
        fewer_roles = (
            attribute.name == "roles"
            and is_set(planned["roles"])
            and set(planned["roles"]) <= set(prior["roles"])
        )
        return attribute.name == "secret" or fewer_roles

    def shown(self, row: Row, before: State) -> State:
        """Keeps the roles that were asked for. Keystone adds those that they imply."""
        return super().shown(row, before) | ({"roles": before["roles"]} if is_set(before["roles"]) else {})

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        await super().delete(cloud, row, state)
        for rule in row.get("access_rules") or ():
            with contextlib.suppress(Halt):  # another credential has the same rule
                await cloud.remove(
                    Step(
                        Action.DELETE,
                        keystone.ACCESS_RULE,
                        rule["path"],
                        "its credential has gone",
                        rule["id"],
                    )
                )


class Ec2CredentialType(ManagedType):
    """An EC2 credential, by default of the user and for the project that we are logged in as."""

    async def create(self, cloud: Operation, planned: State, config: State) -> Row:
        identity = await cloud.identity()
        planned |= {
            "user_id": config["user_id"] or identity.user_id,
            "project_id": config["project_id"] or identity.project_id,
        }
        return await super().create(cloud, planned, config)

    async def fetch(self, cloud: Operation, state: State) -> Row | None:
        return await cloud.read(self.kind, state["id"], state["user_id"] or (await cloud.identity()).user_id)


class ProjectType(ManagedType):
    """A project, or a domain, which has to be disabled before it can be deleted."""

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        if row["is_domain"] and row["enabled"]:
            await cloud.update([self.step(Action.UPDATE, state, {"enabled": False})])
        await super().delete(cloud, row, state)


class UserType(ManagedType):
    """A user. The keys of `extra` are fields of the user itself, which Keystone can only set to null."""

    async def create_body(self, cloud: Operation, planned: State) -> Row:
        return (planned["extra"] or {}) | await super().create_body(cloud, planned)

    async def update_body(self, cloud: Operation, row: Row, edit: Edit) -> Row:
        body = await super().update_body(cloud, row, edit)
        if not body.get("password"):
            body.pop("password", None)  # one that is no longer managed stays
        if edit.touches("extra"):
            return dict.fromkeys(edit.prior["extra"] or {}) | (edit.planned["extra"] or {}) | body
        return body


class MembershipType(LinkType):
    """A user's membership of a group."""

    async def add(self, cloud: Operation, state: State) -> None:
        await cloud.update([self.step(Action.UPDATE, state)])


class AssignmentType(LinkType):
    """A role of a user or a group, on a project or a domain, or inherited by all projects below that."""

    def __init__(self, name: str, *, inherited: bool) -> None:
        self._inherited = inherited
        super().__init__(
            name,
            keystone.ROLE_ASSIGNMENT,
            required("role_id", "", replaces=True),
            optional("project_id group_id", "", replaces=True),
            optional("domain_id", "", replaces=True, conflicts="project_id"),
            optional("user_id", "", replaces=True, conflicts="group_id"),
            id="{domain_id?}/{project_id?}/{group_id?}/{user_id?}/{role_id}",
            any_of="project_id domain_id",
        )

    def problems(self, config: State) -> Iterator[Problem]:
        yield from super().problems(config)
        if not (config["user_id"] or config["group_id"]):
            yield "user_id", "One of user_id, group_id must be set."

    async def add(self, cloud: Operation, state: State) -> None:
        await cloud.update([self._step(Action.UPDATE, state)])

    async def fetch(self, cloud: Operation, state: State) -> Row | None:
        scope, actor = self._parties(state)
        query = {
            f"scope.{scope}.id": state[f"{scope}_id"],
            f"{actor}.id": state[f"{actor}_id"],
            "role.id": state["role_id"],
        }
        found = await cloud.find(self.kind.using(query=query))
        return next(
            (row for row in found if ("OS-INHERIT:inherited_to" in row["scope"]) == self._inherited), None
        )

    async def delete(self, cloud: Operation, row: Row, state: State) -> None:
        await cloud.remove(self._step(Action.DELETE, state))

    def _parties(self, state: State) -> tuple[str, str]:
        return "project" if state["project_id"] else "domain", "user" if state["user_id"] else "group"

    def _step(self, action: Action, state: State) -> Step:
        scope, actor = ((f"{each}s", state[f"{each}_id"]) for each in self._parties(state))
        kind = keystone.grant(scope, actor, state["role_id"], inherited=self._inherited)
        return Step(action, kind, state["id"], f"{self.name} is planned so")


class EndpointType(ManagedType):
    """An endpoint in the catalog."""

    async def extras(self, cloud: Operation, row: Row, before: State) -> Row:
        return await service_of(cloud, row, before)


async def service_of(cloud: Operation, endpoint: Row, before: State) -> Row:
    service = await cloud.need(keystone.SERVICE, endpoint["service_id"])
    return {"service_name": service.get("name"), "service_type": service["type"]}


class LimitType(ManagedType):
    """A limit, which holds in the resource's region."""

    async def create_body(self, cloud: Operation, planned: State) -> Row:
        return await super().create_body(cloud, planned) | (
            {"region_id": planned["region"]} if planned["region"] else {}
        )


INTERFACE = optional("interface", default="public", choices="admin internal public")
_USER_OPTIONS = (
    "ignore_change_password_upon_first_use",
    "ignore_password_expiry",
    "ignore_lockout_failure_attempts",
    "multi_factor_auth_enabled",
)

RESOURCES = (
    ApplicationCredentialType(
        "identity_application_credential_v3",
        keystone.APPLICATION_CREDENTIAL,
        required("name"),
        optional("description"),
        optional("unrestricted", default=False),
        optional("expires_at", normal=values.timestamp, read=values.timestamp),
        kept("secret", sensitive=True),
        kept(
            "roles",
            type=SET,
            write=lambda names: [{"name": each} for each in names],
            read=lambda roles: [each["name"] for each in roles],
        ),
        optional(
            "access_rules",
            block=block(
                computed("id"),
                required("path service"),
                required("method", choices="POST GET HEAD PATCH PUT DELETE"),
            ),
        ),
        computed("project_id"),
    ),
    Ec2CredentialType(
        "identity_ec2_credential_v3",
        keystone.EC2_CREDENTIAL,
        kept("project_id", "tenant_id"),
        kept("user_id", apart=True, replaces=True),
        computed("access trust_id"),
        computed("secret", sensitive=True),
        parent="user_id",
        imports="{id} {user_id}/{id}",
    ),
    ProjectType(
        "identity_project_v3",
        keystone.PROJECT,
        optional("name description tags"),
        optional("enabled", default=True),
        optional("is_domain", default=False),
        kept("domain_id parent_id"),
    ),
    UserType(
        "identity_user_v3",
        keystone.ACCOUNT,
        optional("name description"),
        optional("enabled", default=True),
        optional("password", sensitive=True, unread=True),
        kept("default_project_id"),
        kept("domain_id", empty=Empty.KEEPS),
        optional("extra", type=MAP, apart=True, read=values.only_text),
        *(optional(name, f"options.{name}", type=BOOL) for name in _USER_OPTIONS),
        optional(
            "multi_factor_auth_rule",
            "options.multi_factor_auth_rules",
            type=LIST,
            block=block(required("rule", type=LIST)),
            write=lambda blocks: [each["rule"] for each in blocks] or None,
            read=lambda rules: [{"rule": each} for each in rules],
        ),
    ),
    ManagedType(
        "identity_group_v3", keystone.GROUP, required("name"), optional("description"), kept("domain_id")
    ),
    MembershipType(
        "identity_user_membership_v3",
        keystone.GROUP_MEMBER,
        required("user_id group_id", "", replaces=True),
        parent="group_id",
        key="user_id",
        id="{user_id}/{group_id}",
    ),
    ManagedType("identity_role_v3", keystone.ROLE, required("name"), kept("domain_id")),
    AssignmentType("identity_role_assignment_v3", inherited=False),
    AssignmentType("identity_inherit_role_assignment_v3", inherited=True),
    ManagedType(
        "identity_service_v3",
        keystone.SERVICE,
        required("name type"),
        optional("description"),
        optional("enabled", default=True),
    ),
    EndpointType(
        "identity_endpoint_v3",
        keystone.ENDPOINT,
        INTERFACE,
        required("url service_id"),
        required("endpoint_region", "region"),
        optional("name"),
        computed("service_name service_type", type=STRING, follows="service_id"),
    ),
    LimitType(
        "identity_registered_limit_v3",
        keystone.REGISTERED_LIMIT,
        required("service_id resource_name default_limit"),
        optional("description"),
    ),
    LimitType(
        "identity_limit_v3",
        keystone.LIMIT,
        required("service_id resource_name resource_limit"),
        optional("description"),
        kept("domain_id project_id"),
    ),
)
