"""Resources for tests to share. The real ones take seconds to make."""

import base64
import datetime
import functools

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from moorage.support.certificates import TEN_YEARS, self_signed

NOWHERE = "00000000-0000-4000-a000-000000000000"
HTTP_POOL = {"protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"}
MONITOR = {"type": "HTTP", "delay": 60, "timeout": 5, "max_retries": 2}
RULE = {"type": "PATH", "compare_type": "STARTS_WITH", "value": "/api"}
PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"


def member(number, **fields):
    return {"address": f"127.0.0.{number}", "protocol_port": 9, **fields}


class Tree:
    """A load balancer with every kind of child. Attributes such as `web` are paths, and `web_id` ids."""

    def __init__(self, world):
        tags = {"tags": ["all"]}
        web = {"members": [member(1, **tags), member(2, **tags)], "healthmonitor": {**MONITOR, **tags}}
        pools = [
            {"name": "web", **HTTP_POOL, **web, "tags": ["all", "red", "blue"]},
            {
                "name": "api",
                **HTTP_POOL,
                "tags": ["all", "red"],
                "session_persistence": {"type": "SOURCE_IP"},
            },
            {"name": "spare", **HTTP_POOL, **tags},
        ]
        policy = {
            "action": "REDIRECT_TO_POOL",
            "redirect_pool": {"name": "api"},
            "rules": [{**RULE, **tags}],
            **tags,
        }
        listener = {
            "name": "http",
            "protocol": "HTTP",
            "protocol_port": 8080,
            "default_pool": {"name": "web"},
        }
        listener |= {"allowed_cidrs": ["127.0.0.0/8"], "insert_headers": {"X-Forwarded-For": "true"}}
        listener |= {"timeout_client_data": 1000, "l7policies": [policy], **tags}
        body = {
            "name": "tree",
            "vip_subnet_id": world.project.subnet_id,
            "listeners": [listener],
            "pools": pools,
        }
        with world.kept_pending():
            answer = world.api.octavia("POST /loadbalancers", {"loadbalancer": {**body, **tags}})
        assert answer.status == 201, answer.body
        lb = self.reply = answer.body["loadbalancer"]
        pools, [listener] = {pool["name"]: pool for pool in lb["pools"]}, lb["listeners"]
        [policy] = listener["l7policies"]
        self._name("lb", "/loadbalancers", lb)
        self._name("listener", "/listeners", listener)
        self._name("policy", "/l7policies", policy)
        self._name("rule", f"{self.policy}/rules", policy["rules"][0])
        self._name("monitor", "/healthmonitors", pools["web"]["healthmonitor"])
        for name, pool in pools.items():
            self._name(name, "/pools", pool)
        first = min(pools["web"]["members"], key=lambda row: row["address"])
        self._name("member", f"{self.web}/members", first)

    def _name(self, name, collection, row):
        vars(self).update({name: f"{collection}/{row['id']}", f"{name}_id": row["id"]})


class Server:
    """An ACTIVE server on a port that it was given."""

    def __init__(self, world):
        api = world.api
        self.port = api.make("port", network_id=world.project.network_id)
        self.image_id = api.glance("GET /images?name=blank").body["images"][0]["id"]
        self.body = {"name": "web.a-1", "flavorRef": "small", "imageRef": self.image_id}
        self.body |= {
            "networks": [{"port": self.port["id"]}],
            "tags": ["red", "blue"],
            "metadata": {"role": "web"},
        }
        self.reply = api.nova("POST /servers", {"server": self.body})
        self.id = self.reply.body["server"]["id"]
        self.path = f"/servers/{self.id}"
        world.until(lambda: api.nova(f"GET {self.path}").body["server"]["status"] == "ACTIVE")


@functools.cache
def bundle():
    """Returns the fields of a Barbican secret that holds a certificate, valid on virtual time too, and its key."""
    since = datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC).timestamp()
    return bundle_of(self_signed("web.example", since, 10 * TEN_YEARS))


def bundle_of(pair):
    key = serialization.load_pem_private_key(pair.private.encode(), None)
    certificate = x509.load_pem_x509_certificate(pair.public.encode())
    return binary(
        pkcs12.serialize_key_and_certificates(None, key, certificate, None, serialization.NoEncryption())
    )


def binary(payload):
    """Returns the fields of a Barbican secret with this payload."""
    encoding = {"payload_content_type": "application/octet-stream", "payload_content_encoding": "base64"}
    return {"payload": base64.b64encode(payload).decode(), **encoding}
