"""The kinds of Keystone."""

from dataclasses import replace

from moorage.model.apis import KEYSTONE
from moorage.model.kind import PARENT, USER, Key, Kind, MarkIn, fields

_NAME_IN_DOMAIN = Key(("name",), optional=("domain_id",))
_NAMED = {"name": str, "description": str}

APPLICATION_CREDENTIAL = Kind(
    name="application-credential",
    label="application credential",
    api=KEYSTONE,
    path=("users", USER, "application_credentials"),
    singular="application_credential",
    plural="application_credentials",
    mark=MarkIn.DESCRIPTION,
    natural_key=Key(("name",)),
    secret=frozenset({"secret"}),
    indexes=frozenset({"owner"}),
    rank=2,
    fields=fields(
        given={"name": str, "description": str, "secret": str, "roles": list}, computed={"project_id": str}
    ),
    rare=fields(given={"unrestricted": bool, "access_rules": set, "expires_at": str}),
)

ACCESS_RULE = Kind(
    name="access-rule",
    label="access rule",
    api=KEYSTONE,
    path=("users", USER, "access_rules"),
    singular="access_rule",
    plural="access_rules",
)

EC2_CREDENTIAL = Kind(
    name="ec2-credential",
    label="EC2 credential",
    api=KEYSTONE,
    path=("users", PARENT, "credentials", "OS-EC2"),
    singular="credential",
    plural="credentials",
    unwrapped_body=True,
    id_field="access",
    secret=frozenset({"secret"}),
    fields=fields(
        fixed={"tenant_id": str}, computed=dict.fromkeys(("access", "secret", "user_id", "trust_id"), str)
    ),
)

PROJECT = Kind(
    name="identity-project",
    label="project",
    api=KEYSTONE,
    path=("projects",),
    singular="project",
    plural="projects",
    natural_key=Key(("name",), optional=("domain_id", "is_domain")),
    fields=fields(
        mutable={**_NAMED, "enabled": bool, "tags": set},
        fixed={"domain_id": str, "parent_id": str, "is_domain": bool},
    ),
)

# Those on which the user has a role. It takes no privilege to list these.
OWN_PROJECT = Kind(
    name="own-project",
    label="project",
    api=KEYSTONE,
    path=("users", USER, "projects"),
    plural="projects",
    fields=PROJECT.fields,
)

ACCOUNT = Kind(
    name="identity-user",
    label="user",
    api=KEYSTONE,
    path=("users",),
    singular="user",
    plural="users",
    natural_key=_NAME_IN_DOMAIN,
    secret=frozenset({"password"}),
    other_fields="extra",
    fields=fields(
        mutable={
            **_NAMED,
            "enabled": bool,
            "default_project_id": str,
            "domain_id": str,
            "password": str,
            "options": dict,
        },
        computed={"password_expires_at": str, "links": dict, "federated": list},
    ),
)

GROUP = Kind(
    name="identity-group",
    label="group",
    api=KEYSTONE,
    path=("groups",),
    singular="group",
    plural="groups",
    natural_key=_NAME_IN_DOMAIN,
    fields=fields(mutable=_NAMED, fixed={"domain_id": str}),
)

# Its id is the user's. It is made by an update.
GROUP_MEMBER = Kind(
    name="group-member",
    label="group member",
    api=KEYSTONE,
    path=("groups", PARENT, "users"),
    plural="users",
    update_method="PUT",
)

ROLE = Kind(
    name="identity-role",
    label="role",
    api=KEYSTONE,
    path=("roles",),
    singular="role",
    plural="roles",
    natural_key=_NAME_IN_DOMAIN,
    fields=fields(mutable={"name": str}, fixed={"domain_id": str}),
)

# It is only listed here. Each is made and removed at a path of its own, which `grant` gives.
ROLE_ASSIGNMENT = Kind(
    name="role-assignment",
    label="role assignment",
    api=KEYSTONE,
    path=("role_assignments",),
    plural="role_assignments",
    update_method="PUT",
    fields=fields(computed={"scope": dict}),
)


def grant(scope: tuple[str, str], actor: tuple[str, str], role: str, *, inherited: bool) -> Kind:
    """Returns the kind for one assignment. `scope` and `actor` are each a collection and an id."""
    path = (*scope, *actor, "roles", role)
    return replace(
        ROLE_ASSIGNMENT,
        path=("OS-INHERIT", *path, "inherited_to_projects") if inherited else path,
        single=True,
    )


SERVICE = Kind(
    name="catalog-service",
    label="service",
    api=KEYSTONE,
    path=("services",),
    singular="service",
    plural="services",
    fields=fields(mutable={**_NAMED, "type": str, "enabled": bool}),
)

ENDPOINT = Kind(
    name="catalog-endpoint",
    label="endpoint",
    api=KEYSTONE,
    path=("endpoints",),
    singular="endpoint",
    plural="endpoints",
    fields=fields(mutable=dict.fromkeys(("name", "region", "url", "interface", "service_id"), str)),
)

REGISTERED_LIMIT = Kind(
    name="registered-limit",
    label="registered limit",
    api=KEYSTONE,
    path=("registered_limits",),
    singular="registered_limit",
    plural="registered_limits",
    natural_key=Key(("service_id", "resource_name"), optional=("region_id",)),
    bulk_only=True,
    fields=fields(
        mutable={"service_id": str, "resource_name": str, "default_limit": int, "description": str},
        given={"region_id": str},
    ),
)

LIMIT = Kind(
    name="identity-limit",
    label="limit",
    api=KEYSTONE,
    path=("limits",),
    singular="limit",
    plural="limits",
    natural_key=Key(("service_id", "resource_name"), optional=("region_id", "project_id", "domain_id")),
    bulk_only=True,
    fields=fields(
        mutable={"resource_limit": int, "description": str},
        fixed=dict.fromkeys(("service_id", "resource_name", "project_id", "domain_id", "region_id"), str),
    ),
)
