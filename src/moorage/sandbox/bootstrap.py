"""What every sandbox's databases start with. It is made once, and saved beside the installation."""

import contextlib
import shutil
import sqlite3
import tempfile
from pathlib import Path

from moorage.sandbox import cache
from moorage.sandbox.layout import (
    IPV6_EXTERNAL_RANGE,
    IPV6_GATEWAY,
    PHYSICAL_NETWORK,
    REGION,
    SERVICES,
    TENANT_ROLES,
    Layout,
)
from moorage.sandbox.login import Clients, password_auth

HERE = Path(__file__).parent
FLAVOR = "small"
IMAGE = "blank"
GUEST_IMAGE = "debian-12"  # with machines: the one that boots
EXTERNAL_NETWORK = "public"


def saved_data(venv: Path, extras: frozenset[str], machines: bool) -> Path:
    """Returns where the first databases are saved. The name changes with the code that decides what is in them."""
    sources = [(HERE / name).read_text() for name in ("bootstrap.py", "settings.py", "inside/schemas.py")]
    return venv / f"data-{cache.digest(*sources, *sorted(extras), str(machines))}"


def administrator(layout: Layout) -> Clients:
    return Clients(layout.direct, password_auth("admin", layout.secrets.admin))


def _endpoints(layout: Layout) -> list[tuple[str, str, str]]:
    interfaces = {"public": layout.public, "internal": layout.public, "admin": layout.direct}
    return [
        (name, interface, url + SERVICES[name].path)
        for interface, urls in interfaces.items()
        for name, url in urls.items()
    ]


def fill_keystone(layout: Layout) -> None:
    """Adds the catalog, the tenants' roles and the services' own account."""
    keystone = administrator(layout).keystone

    def create(kind: str, **fields: str) -> str:
        return str(keystone.post(f"/{kind}s", {kind: fields})[kind]["id"])

    services = {name: create("service", name=name, type=SERVICES[name].type) for name in layout.direct}
    for name, interface, url in _endpoints(layout):
        create("endpoint", service_id=services[name], interface=interface, url=url, region_id=REGION)
    roles = {role["name"]: role["id"] for role in keystone.get("/roles")["roles"]}
    for role in TENANT_ROLES:
        if role not in roles:
            create("role", name=role)
    project = create("project", name="service", domain_id="default")
    user = create("user", name="service", domain_id="default", password=layout.secrets.service)
    for role in ("admin", "service"):
        keystone.put(f"/projects/{project}/users/{user}/roles/{roles[role]}")


def fill_services(layout: Layout) -> None:
    """Adds what a cloud operator would: templates for security groups, quotas, a flavor and images."""
    admin = administrator(layout)
    _add_rule_templates(admin)
    # Octavia keeps a port and a security group for every load balancer in the services' project.
    [service] = admin.keystone.get("/projects", name="service")["projects"]
    unlimited = dict.fromkeys(("port", "security_group", "security_group_rule"), -1)
    admin.neutron.put(f"/quotas/{service['id']}", {"quota": unlimited})
    if layout.nova:
        flavor = {"id": FLAVOR, "name": FLAVOR, "vcpus": 2, "ram": 2048, "disk": 10}
        admin.nova.post("/flavors", {"flavor": flavor})
        add_image(admin, name=IMAGE)
    if layout.machines:
        add_image(admin, name=GUEST_IMAGE, os_distro="debian")


def add_image(admin: Clients, **properties: str) -> None:
    """Adds a public image that holds only zeros."""
    fields = {"visibility": "public", "disk_format": "raw", "container_format": "bare", **properties}
    image = admin.glance.post("/images", fields)["id"]
    admin.glance.expect(
        "PUT", f"/images/{image}/file", bytes(4096), {"Content-Type": "application/octet-stream"}
    )


def add_external_network(layout: Layout) -> None:
    """Creates the network `public`. It is not saved with the rest, since its range is this sandbox's own."""
    neutron = administrator(layout).neutron
    flat = {"provider:network_type": "flat", "provider:physical_network": PHYSICAL_NETWORK}
    wanted = {"name": EXTERNAL_NETWORK, "router:external": True, **(flat if layout.machines else {})}
    network = neutron.post("/networks", {"network": wanted})["network"]
    subnet = {"name": EXTERNAL_NETWORK, "cidr": layout.floating_range, "ip_version": 4, "enable_dhcp": False}
    neutron.post("/subnets", {"subnet": {**subnet, "network_id": network["id"]}})
    if layout.machines:
        second = {
            "name": f"{EXTERNAL_NETWORK}-ipv6",
            "cidr": IPV6_EXTERNAL_RANGE,
            "gateway_ip": IPV6_GATEWAY,
            "ip_version": 6,
        }
        neutron.post("/subnets", {"subnet": {**subnet, **second, "network_id": network["id"]}})


def _add_rule_templates(admin: Clients) -> None:
    """Adds the rules that new security groups start with, which on a real cloud a migration inserts."""
    egress = {"direction": "egress", "used_in_non_default_sg": True}
    ingress = {"direction": "ingress", "used_in_non_default_sg": False, "remote_group_id": "PARENT"}
    for ethertype in ("IPv4", "IPv6"):
        for rule in (egress, ingress):
            template = {**rule, "ethertype": ethertype, "used_in_default_sg": True}
            admin.neutron.post("/default-security-group-rules", {"default_security_group_rule": template})


def save(data: Path, target: Path) -> None:
    """Copies the data of running, idle services. Of two sandboxes that do so at once, the first wins."""
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        draft = Path(scratch, "data")
        shutil.copytree(data, draft, ignore=shutil.ignore_patterns("*.db", "*.db-*"))
        draft.chmod(0o700)
        for path in data.glob("*.db"):
            with database(path) as source, database(draft / path.name) as copy:
                source.backup(copy)
        with contextlib.suppress(OSError):
            draft.rename(target)


def move_catalog(data: Path, layout: Layout) -> None:
    """Points a copied catalog at this sandbox's ports."""
    with database(data / "keystone.db") as keystone:
        for name, interface, url in _endpoints(layout):
            keystone.execute(
                "UPDATE endpoint SET url = ? WHERE interface = ?"
                " AND service_id = (SELECT id FROM service WHERE type = ?)",
                (url, interface, SERVICES[name].type),
            )


def database(path: Path) -> contextlib.closing[sqlite3.Connection]:
    """Opens an SQLite database, for a `with` block."""
    return contextlib.closing(sqlite3.connect(path, timeout=120, isolation_level=None))
