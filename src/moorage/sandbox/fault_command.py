"""The faults that `moorage sandbox fault` offers: the gateway's, and two that change the demo project."""

from moorage.sandbox.faults import RULES
from moorage.sandbox.project import Project
from moorage.sandbox.sandbox import Sandbox
from moorage.support.errors import UserError

FAULTS = {
    "busy": "Octavia refuses changes to load balancers with 409, as if they were pending",
    "busy-500": "the same with 500, as old clouds do",
    "delete-500": "Octavia carries out deletes, but answers 500",
    "lost-reply": "creates are carried out, but the connection closes with no reply",
    "trailing-slash": "a vendor's gateway answers 404 to paths that end in a slash",
    "unavailable": "every service but Keystone answers 503",
    "pool-error": "the pools that exist now go to ERROR, until they are written again",
    "no-reader": "cloud.conf and clouds.yaml get a credential that lacks the reader role",
}


def switch_on(sandbox: Sandbox, name: str, times: int | None) -> None:
    """Starts a fault, which lasts for `times` calls or until it is switched off."""
    demo = sandbox.demo
    if name in RULES:
        sandbox.clear_faults(name)
        sandbox.fault(name, times=times)
    elif times:
        raise UserError(f"{name} does not count calls, so it takes no --times")
    elif name == "no-reader":
        demo.use(demo.application_credential(reader=False))
    elif not _mark_pools(demo, "ACTIVE", "ERROR"):
        raise UserError(f"the project {demo.name} has no ACTIVE pool; make a load balancer first")


def switch_off(sandbox: Sandbox, name: str | None) -> None:
    """Ends the named fault, or all if `name` is None."""
    sandbox.clear_faults(name or "")
    if name in (None, "no-reader") and _lacks_reader(sandbox.demo):
        sandbox.demo.use(sandbox.demo.auth)
    if name in (None, "pool-error"):
        _mark_pools(sandbox.demo, "ERROR", "ACTIVE")


def active(sandbox: Sandbox) -> set[str]:
    """Returns the names of the faults that are on."""
    names = {rule.name for rule in sandbox.rules() if not rule.spent and not rule.project}
    if _lacks_reader(sandbox.demo):
        names.add("no-reader")
    if _pools(sandbox.demo, "ERROR"):
        names.add("pool-error")
    return names


def _lacks_reader(project: Project) -> bool:
    return "application_credential_id" in project.clouds_yaml.read_text()


def _pools(project: Project, status: str) -> list[str]:
    return [pool["id"] for pool in project.api.octavia.get("/pools", provisioning_status=status)["pools"]]


def _mark_pools(project: Project, old: str, new: str) -> int:
    pools = _pools(project, old)
    for id in pools:
        project.mark("pool", id, new)
    return len(pools)
