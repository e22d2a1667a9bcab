"""A project of its own for a test or a demonstration: a user, a routed network and files to log in with."""

import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import msgspec

from moorage.sandbox import bootstrap, cache, nodes
from moorage.sandbox.controls import Controls
from moorage.sandbox.inside.haproxy_config import shifted
from moorage.sandbox.kubernetes import Kubernetes
from moorage.sandbox.layout import TENANT_ROLES, Layout
from moorage.sandbox.login import Auth, Clients, password_auth, write_cloud_conf, write_clouds_yaml
from moorage.support.errors import UserError

NEUTRON_KINDS = ("networks", "subnets", "routers", "ports", "floatingips", "security_groups")


class StoredProject(msgspec.Struct, kw_only=True):
    """What project.json holds."""

    version: int = 1
    id: str
    name: str
    user_id: str
    password: str
    cidr: str
    network_id: str
    subnet_id: str
    router_id: str
    external_network_id: str


class Project(Controls):
    """A project with its user and network. Its `Controls` see and disturb this project alone."""

    def __init__(self, layout: Layout, admin: Clients, sandbox: Path, name: str) -> None:
        self.path = sandbox / "projects" / name
        record = msgspec.json.decode((self.path / "project.json").read_bytes(), type=StoredProject)
        super().__init__(layout, record.id)
        self.id, self.name, self.user_id = record.id, record.name, record.user_id
        self.cidr, self.network_id, self.subnet_id = record.cidr, record.network_id, record.subnet_id
        self.router_id, self.external_network_id = record.router_id, record.external_network_id
        self.auth_url = layout.public["keystone"] + "/v3"
        self.auth = password_auth(name, record.password)
        self.cloud_conf = self.path / "cloud.conf"
        self.clouds_yaml = self.path / "clouds.yaml"
        self.admin = admin
        self.api = Clients(layout.direct, self.auth)  # behind the gateway: neither recorded nor disturbed
        self._sandbox = sandbox

    @classmethod
    def create(cls, layout: Layout, admin: Clients, sandbox: Path, name: str | None = None) -> Self:
        """Makes a project with a user, a network and a router. Without a name, it is numbered."""
        with cache.locked(sandbox / "run/projects.lock"):
            (sandbox / "projects").mkdir(exist_ok=True)
            number = len(list((sandbox / "projects").iterdir()))
            name = name or f"project-{number}"
            (sandbox / "projects" / name).mkdir()

        def make(service: str, kind: str, **fields: object) -> str:
            return str(admin.client(service).post(f"/{kind}s", {kind: {"name": name, **fields}})[kind]["id"])

        password, cidr = secrets.token_hex(12), layout.project_range(number)
        project = make("keystone", "project", domain_id="default")
        user = make("keystone", "user", domain_id="default", password=password)
        for role in admin.keystone.get("/roles")["roles"]:
            if role["name"] in TENANT_ROLES:
                admin.keystone.put(f"/projects/{project}/users/{user}/roles/{role['id']}")

        external = _external_network(admin)
        network = make("neutron", "network", project_id=project)
        subnet = make(
            "neutron",
            "subnet",
            project_id=project,
            network_id=network,
            cidr=cidr,
            ip_version=4,
            enable_dhcp=layout.machines,  # Neutron takes loopback addresses only without it
        )
        router = make("neutron", "router", project_id=project, external_gateway_info={"network_id": external})
        admin.neutron.put(f"/routers/{router}/add_router_interface", {"subnet_id": subnet})

        record = StoredProject(
            id=project,
            name=name,
            user_id=user,
            password=password,
            cidr=cidr,
            network_id=network,
            subnet_id=subnet,
            router_id=router,
            external_network_id=external,
        )
        (sandbox / "projects" / name / "project.json").write_bytes(msgspec.json.encode(record))
        made = cls(layout, admin, sandbox, name)
        made.use(made.auth)
        return made

    def __repr__(self) -> str:
        return f"<Project {self.name}>"

    def environment(self) -> dict[str, str]:
        """Returns the variables that point OpenStack clients at this project."""
        return {"OS_CLIENT_CONFIG_FILE": str(self.clouds_yaml), "OS_CLOUD": self.name}

    def use(self, auth: Auth) -> None:
        """Writes cloud.conf and clouds.yaml anew, with this credential."""
        networks = {"subnet-id": self.subnet_id, "floating-network-id": self.external_network_id}
        write_cloud_conf(self.cloud_conf, self.auth_url, auth, networks)
        write_clouds_yaml(self.clouds_yaml, self.auth_url, {self.name: auth, "admin": self.admin.auth})

    def application_credential(self, *, reader: bool = True) -> Auth:
        """Creates an application credential, which with `reader=False` lacks that role."""
        kind = "application_credential"
        made = self.api.keystone.post(
            f"/users/{self.user_id}/{kind}s", {kind: {"name": secrets.token_hex(6)}}
        )[kind]
        if not reader:
            # Keystone now adds the roles that `member` implies. A credential from before that lacks this row.
            with bootstrap.database(self._sandbox / "data/keystone.db") as keystone:
                keystone.execute(
                    "DELETE FROM application_credential_role"
                    " WHERE application_credential_id ="
                    " (SELECT internal_id FROM application_credential WHERE id = ?)"
                    " AND role_id = (SELECT id FROM role WHERE name = 'reader')",
                    (made["id"],),
                )
        return {f"{kind}_id": made["id"], f"{kind}_secret": made["secret"]}

    def add_nodes(
        self, kube: Kubernetes, count: int = 1, *, servers: bool = False, initialized: bool = True
    ) -> list[nodes.SandboxNode]:
        """Adds Ready Nodes, each with a port on the project's subnet, and a Nova server if asked.

        One that is not `initialized` is as a kubelet leaves it for a cloud controller: tainted, with no
        provider id and no address.
        """
        made = nodes.create(self.admin, self.api, self.id, self.network_id, count, servers)
        for node in made:
            kube.api.post("/api/v1/nodes", nodes.manifest(node, initialized))
        return made

    def leftovers(self) -> list[str]:
        """Returns a line for everything in the project but its first network and router, and the Nodes' machines."""
        given = {self.network_id, self.subnet_id, self.router_id}
        return [
            f"{kind} {item['id']} {item.get('name') or ''}".rstrip()
            for kind, item in self._resources()
            if not (
                item["id"] in given
                or item.get("device_id") == self.router_id
                or (kind, item.get("name")) == ("security_group", "default")
                or nodes.MARK in (item.get("description"), *item.get("metadata", {}).values())
            )
        ]

    def _resources(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for item in self.api.octavia.get("/loadbalancers")["loadbalancers"]:
            yield "loadbalancer", item
        for kind in (*NEUTRON_KINDS, *(["trunks"] if "neutron-extensions" in self.layout.extras else ())):
            for item in self.api.neutron.get("/" + kind.replace("_", "-"), project_id=self.id)[kind]:
                yield kind[:-1], item
        for kind in ("secret", "container"):
            for item in self.api.barbican.get(f"/{kind}s", limit=100)[f"{kind}s"]:
                yield kind, {"id": item[f"{kind}_ref"].rpartition("/")[2], "name": item["name"]}
        if self.layout.nova:
            for item in self.api.nova.get("/servers/detail")["servers"]:
                yield "server", item
            for item in self.api.nova.get("/os-server-groups")["server_groups"]:
                yield "server_group", item
        if "cinder" in self.layout.extras:
            for item in self.api.cinder.get("/volumes")["volumes"]:
                yield "volume", item

    def carry_traffic(self) -> None:
        """Has each load balancer that is made or changed from now on run a real HAProxy."""
        if not self.layout.haproxy:
            raise UserError("real traffic needs haproxy, which was not on PATH when the sandbox started")
        self._tell_worker("carry_traffic")

    def port(self, listener_port: int) -> int:
        """Returns the port on which a listener really listens. Without root, one below 1024 is shifted."""
        return shifted(listener_port, self.layout.port_shift)


def _external_network(admin: Clients) -> str:
    query: dict[str, Any] = {"name": bootstrap.EXTERNAL_NETWORK, "router:external": True, "fields": "id"}
    return str(admin.neutron.get("/networks", **query)["networks"][0]["id"])
