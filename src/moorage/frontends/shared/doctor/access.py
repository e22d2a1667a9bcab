"""Who we are, and whether the cloud shows us what is ours."""

from moorage.clients.openstack.cloud import Cloud
from moorage.frontends.shared.doctor.report import Finding, Findings, ok, problem, warning
from moorage.model.apis import NEUTRON
from moorage.model.cloud import Identity
from moorage.model.refusal import CloudError, Meaning
from moorage.support.config import Credentials

_GET_READER = (
    "Give the user the role reader. An application credential keeps the roles that it was made with, "
    "so make a new one with both member and reader."
)


def login(identity: Identity, credentials: Credentials) -> Finding:
    """Returns the finding that names the project and the way of logging in."""
    project = f"project {identity.project_name} ({identity.project_id})"
    region = f" in region {identity.region}" if identity.region else ""
    return ok("login", f"{project}{region}, by {credentials.method.replace('_', ' ')}")


def roles(identity: Identity) -> Finding:
    """Returns the finding on whether the credential may create resources."""
    names = {role.lower() for role in identity.roles}
    listed = ", ".join(sorted(identity.roles)) or "none"
    if names == {"reader"}:
        return problem("roles", "reader alone, which cannot create anything", "Ask for the role member.")
    if not names & {"member", "_member_", "admin"}:
        remedy = "Ask for the role member, unless this cloud has another name for it."
        return warning("roles", f"{listed}; member is missing", remedy)
    # Whether a missing `reader` matters depends on the cloud's policy, which `visibility` tests.
    return ok("roles", listed)


async def visibility(cloud: Cloud, identity: Identity) -> Findings:
    """Yields whether Neutron shows the project's own resources.

    It hides them without an error. Every project has a default security group, so a credential that sees none
    is blind.
    """
    query = {"project_id": identity.project_id, "fields": "id"}
    for collection in ("security_groups", "networks"):
        try:
            rows = await cloud.list(NEUTRON, (collection.replace("_", "-"),), collection, query)
        except CloudError as error:
            if error.meaning is Meaning.HIDDEN:  # a cloud without security groups
                continue
            raise
        if rows:
            yield ok("visibility", "Neutron shows the project's own resources")
            return
    message = "Neutron shows none of the project's own resources, not even its default security group"
    if "reader" in identity.roles:
        yield warning("visibility", message, "Create a network, and check that this credential can list it.")
    else:
        yield problem("visibility", f"{message}; the credential lacks the role reader", _GET_READER)
