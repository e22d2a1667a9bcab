"""One user's access to the OpenStack services: clients for this process, and files for other programs."""

import json
import time
from collections.abc import Mapping
from pathlib import Path

import yaml

from moorage.sandbox.client import Client
from moorage.sandbox.layout import REGION, SERVICES

Auth = Mapping[str, str]  # the `auth` section of clouds.yaml, without the URL

# The names that cloud.conf has for the keys of clouds.yaml, where they differ by more than hyphens.
CLOUD_CONF_KEYS = {"project_name": "tenant-name", "project_domain_id": "tenant-domain-id"}
TOKEN_USE = 1800  # seconds; a token lasts for twice that


def password_auth(name: str, password: str) -> Auth:
    """Returns the login of a user, whose project has the same name."""
    return {
        "username": name,
        "password": password,
        "project_name": name,
        "user_domain_id": "default",
        "project_domain_id": "default",
    }


class Clients:
    """One user's client for each service. Paths start after the version, as in `neutron.get("/ports")`."""

    def __init__(self, urls: Mapping[str, str], auth: Auth) -> None:
        self.auth = auth
        self._urls = urls
        self._token = ""
        self._renew_at = 0.0

    def client(self, service: str) -> Client:
        return Client(self._urls[service] + SERVICES[service].base, lambda: {"X-Auth-Token": self.token})

    @property
    def keystone(self) -> Client:
        return self.client("keystone")

    @property
    def neutron(self) -> Client:
        return self.client("neutron")

    @property
    def octavia(self) -> Client:
        return self.client("octavia")

    @property
    def barbican(self) -> Client:
        return self.client("barbican")

    @property
    def glance(self) -> Client:
        return self.client("glance")

    @property
    def nova(self) -> Client:
        return self.client("nova")

    @property
    def cinder(self) -> Client:
        return self.client("cinder")

    @property
    def token(self) -> str:
        if time.time() > self._renew_at:
            reply = Client(self._urls["keystone"]).expect(
                "POST", "/v3/auth/tokens", {"auth": self._request()}
            )
            self._token, self._renew_at = reply.headers["X-Subject-Token"], time.time() + TOKEN_USE
        return self._token

    def _request(self) -> dict[str, object]:
        if "password" not in self.auth:
            credential = {key: self.auth[f"application_credential_{key}"] for key in ("id", "secret")}
            return {"identity": {"methods": ["application_credential"], "application_credential": credential}}
        named = {"name": self.auth["username"], "domain": {"id": "default"}}
        user = {**named, "password": self.auth["password"]}
        return {
            "identity": {"methods": ["password"], "password": {"user": user}},
            "scope": {"project": named},
        }


def write_clouds_yaml(path: Path, auth_url: str, clouds: Mapping[str, Auth]) -> None:
    entries = {
        name: {
            "region_name": REGION,
            "auth_type": "password" if "password" in auth else "v3applicationcredential",
            "auth": {"auth_url": auth_url, **auth},
        }
        for name, auth in clouds.items()
    }
    _replace(path, yaml.safe_dump({"clouds": entries}, sort_keys=False))


def write_cloud_conf(path: Path, auth_url: str, auth: Auth, load_balancer: Mapping[str, str]) -> None:
    """Writes a cloud.conf whose last section is [LoadBalancer], so that settings can be appended to it."""
    login = {CLOUD_CONF_KEYS.get(key, key.replace("_", "-")): value for key, value in auth.items()}
    sections = {"Global": {"auth-url": auth_url, "region": REGION, **login}, "LoadBalancer": load_balancer}
    blocks = [
        f"[{title}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in options.items())
        for title, options in sections.items()
    ]
    _replace(path, "\n".join(blocks))


def _replace(path: Path, text: str) -> None:
    """Replaces a file in one step, so that a controller that watches it never sees half."""
    draft = path.with_name(path.name + ".new")
    draft.touch(0o600)
    draft.write_text(text)
    draft.replace(path)
