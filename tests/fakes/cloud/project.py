"""A project as a test sees it: its credentials, its state, and changes made from outside."""

import json

from tests.fakes.cloud.calls import OUTSIDE, Answer, Call, parse_body, parse_query
from tests.fakes.cloud.keystone import Bearer

USUAL_ROLES = ("member", "reader", "load-balancer_member", "creator")
# kind: (service, path); a nested kind's path takes its parent's id
PLACES = {
    **{
        kind: ("network", f"/{kind.replace('_', '-')}s")
        for kind in (
            "network",
            "subnet",
            "port",
            "trunk",
            "router",
            "floatingip",
            "security_group",
            "security_group_rule",
        )
    },
    **{
        kind: ("load-balancer", f"/lbaas/{kind}s")
        for kind in ("loadbalancer", "listener", "pool", "healthmonitor")
    },
    "l7policy": ("load-balancer", "/lbaas/l7policies"),
    "member": ("load-balancer", "/lbaas/pools/{}/members"),
    "l7rule": ("load-balancer", "/lbaas/l7policies/{}/rules"),
    "secret": ("key-manager", "/secrets"),
    "container": ("key-manager", "/containers"),
    "server": ("compute", "/servers"),
    "keypair": ("compute", "/os-keypairs"),
    "server_group": ("compute", "/os-server-groups"),
    "volume": ("block-storage", "/volumes"),
}


class Project:
    def __init__(self, cloud, name, roles=USUAL_ROLES):
        self.cloud, self.name, self.roles = cloud, name, list(roles)
        self.id = cloud.keystone.add("project", name=name, domain_id="default", enabled=True)["id"]
        self.username, self.password = name, f"password-of-{name}"
        self.user_id = self.add_user(self.username, self.password, self.roles)
        self.auth_url, self.region = cloud.auth_url, cloud.region
        self.network_id = self.subnet_id = self.router_id = self.external_network_id = None

    # Credentials

    def add_user(self, name, password, roles=None):
        """The id of a new user, who has `roles` here (by default the usual ones)."""
        private = {"password": password, "roles": {self.id: list(USUAL_ROLES) if roles is None else roles}}
        return self.cloud.keystone.add("user", private, name=name, domain_id="default", enabled=True)["id"]

    def credential(self, *, blind=False, **fields):
        """A new application credential, with `id` and `secret`. A `blind` one lacks `reader`."""
        body = {"application_credential": {"name": self.cloud.store.new_hex(), **fields}}
        answer = self.call("POST", "identity", f"/users/{self.user_id}/application_credentials", body)
        made = self._checked(answer)["application_credential"]
        if blind:
            self.cloud.row("application_credential", made["id"]).private["roles"].remove("reader")
        return made

    def blind(self, blind=True):
        """Take `reader` from the project's user, or give it back. Live tokens follow."""
        self.roles[:] = [role for role in self.roles if role != "reader"] + ([] if blind else ["reader"])

    def auth(self, credential=None):
        """The `auth` part of a clouds.yaml entry."""
        if credential:
            own = {f"application_credential_{key}": credential[key] for key in ("id", "secret")}
        else:
            own = {"username": self.username, "password": self.password, "project_name": self.name}
            own |= {"user_domain_name": "Default", "project_domain_name": "Default"}
        return {"auth_url": self.auth_url, **own}

    def clouds_yaml(self):
        """With one cloud, named as the project is."""
        lines = [
            "clouds:",
            f"  {self.name}:",
            f"    region_name: {self.region}",
            "    auth_type: password",
            "    auth:",
        ]
        lines += [f"      {key}: {json.dumps(value)}" for key, value in self.auth().items()]
        return "\n".join(lines) + "\n"

    def cloud_conf(self, credential=None):
        """It ends inside `[LoadBalancer]`, so more settings can be appended."""
        if credential:
            own = [f"application-credential-{key}={credential[key]}" for key in ("id", "secret")]
        else:
            own = [
                f"username={self.username}",
                f'password="{self.password}"',
                f"tenant-id={self.id}",
                "domain-name=Default",
            ]
        lines = ["[Global]", f"auth-url={self.auth_url}", f"region={self.region}", *own, "", "[LoadBalancer]"]
        if self.subnet_id:
            lines += [f"subnet-id={self.subnet_id}", f"floating-network-id={self.external_network_id}"]
        if self.cloud.profile.providers[0] == "ovn":
            lines += ["lb-provider=ovn", "lb-method=SOURCE_IP_PORT"]
        return "\n".join(lines) + "\n"

    # State

    def rows(self, kind, **fields):
        return [row for row in self.cloud.rows(kind, **fields) if self.cloud.owner(row) == self.id]

    def inventory(self):
        """{kind: sorted ids} of all that it holds but its default group, to compare before and after."""
        rows = {kind: [row["id"] for row in self.rows(kind) if not _is_default(row)] for kind in PLACES}
        return {kind: sorted(ids) for kind, ids in rows.items() if ids}

    def set_quota(self, **limits):
        """By kind, or `cores`, `ram`, `gigabytes` and `server_group_members`. Only the last has a limit at first."""
        for kind, limit in limits.items():
            if kind not in (*PLACES, "cores", "ram", "gigabytes", "server_group_members"):
                raise ValueError(f"there is no quota for {kind}")
            self.cloud.quotas[self.id, kind] = limit

    # Outside changes. They meet no fault, no hook and no lag, and are neither logged nor counted.

    def call(self, method, service, path, body=None, headers=None, *, settle=False):
        """One request, whatever its answer. With `settle`, the work that it starts is done at once."""
        cloud, (path, _, query) = self.cloud, path.partition("?")
        cloud.store.catch_up()
        roles = self.roles if "reader" in self.roles else [*self.roles, "reader"]
        call = Call(
            client=OUTSIDE,
            method=method,
            service=service,
            path=path,
            query=parse_query(query),
            body=None if body is None else parse_body(json.dumps(body)),
            headers={
                "openstack-api-version": "compute latest",
                **{k.lower(): v for k, v in (headers or {}).items()},
            },
            who=Bearer(self.id, roles, self.user_id),
        )
        answer = Answer.of(cloud.front.serve(call))
        for job in call.jobs if settle else ():
            cloud.work.end(job)
        self.last_created = call.created
        return answer

    def create(self, kind, parent=None, /, **fields):
        """The new row, already ACTIVE. Members and L7 rules take their parent's id."""
        service, path = PLACES[kind]
        self._checked(self.call("POST", service, path.format(parent), _wrap(kind, fields), settle=True))
        return self.last_created[0]

    def update(self, kind, id, /, **fields):
        self._checked(self.call("PUT", *self._place(kind, id), _wrap(kind, fields), settle=True))
        return self.cloud.row(kind, id)

    def delete(self, kind, id):
        """It is gone when this returns; a load balancer with all that it has."""
        service, path = self._place(kind, id)
        self._checked(
            self.call("DELETE", service, path + "?cascade=true" * (kind == "loadbalancer"), settle=True)
        )

    def add_network(self, name, cidr, *, routed=True):
        """(network id, subnet id). A `routed` one hangs on the project's router, which is made if need be."""
        network = self.create("network", name=name)
        fields = {
            "cidr": cidr,
            "ip_version": 6 if ":" in cidr else 4,
            "enable_dhcp": not cidr.startswith("127."),
        }
        subnet = self.create("subnet", name=name, network_id=network["id"], **fields)
        if routed:
            self.external_network_id = self.cloud.external_network_id
            gateway = {"network_id": self.external_network_id}
            self.router_id = (
                self.router_id or self.create("router", name=name, external_gateway_info=gateway)["id"]
            )
            path = f"/routers/{self.router_id}/add_router_interface"
            self._checked(self.call("PUT", "network", path, {"subnet_id": subnet["id"]}))
        return network["id"], subnet["id"]

    def add_server(self, name, address=None, **fields):
        """An ACTIVE server with one port on the project's network, as a Node has."""
        networks = [{"uuid": self.network_id, **({"fixed_ip": address} if address else {})}]
        usual = {"flavorRef": "small", "imageRef": self.cloud.image_id, "networks": networks}
        return self.create("server", name=name, **usual | fields)

    def _place(self, kind, id):
        (service, path), row = PLACES[kind], self.cloud.row(kind, id)
        return (
            service,
            f"{path.format(row.parent and row.parent['id'])}/{row['name'] if kind == 'keypair' else id}",
        )

    def _checked(self, answer):
        if answer.status >= 400:
            raise Refused(f"{answer.status} {answer.body}")
        return answer.body


class Refused(Exception):
    """The cloud refused a change that a test made from outside."""


def _wrap(kind, fields):
    return fields if kind in ("secret", "container") else {"rule" if kind == "l7rule" else kind: fields}


def _is_default(row):
    return row.get("belongs_to_default_sg") or (row.kind == "security_group" and row["name"] == "default")
