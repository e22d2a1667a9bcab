"""From the provider block and the environment to one engine for each region."""

import os
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from moorage.clients.openstack.cloud import connect
from moorage.engine.direct import Direct
from moorage.engine.engine import Engine
from moorage.frontends.terraform import arguments, values
from moorage.frontends.terraform.values import State
from moorage.model.apis import CINDER, CloudApi
from moorage.support.clock import Clock
from moorage.support.config import Credentials, Settings, cloudsyaml
from moorage.support.config.files import Files
from moorage.support.config.values import duration
from moorage.support.errors import UserError
from moorage.support.http import Transport

_TUNABLE = ("request_timeout", "late_arrival", "read_grace", "poll_interval", "max_poll_interval")
_NAMES = {"user_name": "username", "tenant_id": "project_id", "tenant_name": "project_name"}
# The endpoint overrides that concern us. A provider block may have others, which upstream allows not to be URLs.
_SERVICES = {
    "identity": "identity",
    **dict.fromkeys(("network", "neutron"), "network"),
    **dict.fromkeys(("load-balancer", "octavia"), "load_balancer"),
    **dict.fromkeys(("volumev3", "block-storage"), "block_storage"),
    **{name: name.replace("-", "_") for name in ("compute", "image", "dns", "key-manager", "object-store")},
}


class CloudConnection:
    """One provider block's credentials, with a driver for each region that is used."""

    def __init__(self, config: State, clock: Clock, folder: Path, transport: Transport | None) -> None:
        """`folder` is private to this process, and goes with it."""
        if unknown := [name for name, value in config.items() if not values.known(value)]:
            raise UserError(
                f"The provider's {', '.join(unknown)} will be known only after apply, and the cloud has to be "
                "read now. Apply what it depends on first, with -target."
            )
        self._credentials = _credentials(config, folder)
        self._settings = _settings()
        self._clock = clock
        self._transport = transport
        self._engines: dict[str, Direct] = {}
        self.region = self._default = self._credentials.region

    def engine(self, region: str) -> Direct:
        if region not in self._engines:
            credentials = replace(self._credentials, region=region)
            cloud = connect(credentials, self._settings, self._clock, transport=self._transport)
            self._engines[region] = Engine(cloud, self._settings, self._clock).direct()
        return self._engines[region]

    async def default_region(self, api: CloudApi) -> str:
        """Returns the provider's region, or else the cloud's only one."""
        if not self._default:
            engine = self.engine("")
            async with engine.running(operation := engine.operation(), self._settings.stuck_after):
                self._default = await operation.region(api)
            self._engines.setdefault(self._default, engine)  # one region has one set of lanes
        return self._default

    def stop(self) -> None:
        for engine in self._engines.values():
            engine.stop()

    async def close(self) -> None:
        for engine in set(self._engines.values()):
            await engine.close()


def _credentials(config: State, folder: Path) -> Credentials:
    files, environment = Files(), cloudsyaml.environment_entry()
    if name := config["cloud"] or os.environ.get("OS_CLOUD"):
        # As upstream, the variables fill a named cloud's gaps: the clouds.yaml that Horizon makes has no password.
        entry, source = cloudsyaml.find_entry(files, name)
        own = cloudsyaml.login_options(entry)
        entry["auth"] = cloudsyaml.login_options(_not_overruled(environment, own) | {"auth": {}}) | own
        shared = ("region_name", "cacert", "cert", "key", "insecure", "endpoint_type")
        entry |= {key: environment[key] for key in shared if environment.get(key)}
    else:
        entry, source = _login(config, environment), "the provider block and the OS_* variables"

    written = {"region_name": config["region"], "interface": config["endpoint_type"]}
    for key, argument in (("cacert", "cacert_file"), ("cert", "cert"), ("key", "key")):
        written[key] = _file(config[argument] or cloudsyaml.text(entry, key), folder / key)
    if config["insecure"] is not None:
        written |= {"insecure": str(config["insecure"]), "verify": "true"}
    for service, url in (config["endpoint_overrides"] or {}).items():
        if service in _SERVICES and not _is_type(service, url):
            written[f"{_SERVICES[service]}_endpoint_override"] = url
    entry |= {key: value for key, value in written.items() if value}
    return cloudsyaml.credentials_from_entry(entry, source, files)


def _is_type(service: str, override: str) -> bool:
    """Says whether an override only gives another name for the service in the catalog, all of which we try anyway."""
    return _SERVICES[service] == "block_storage" and override in (CINDER.type, *CINDER.aliases)


def _login(config: State, environment: cloudsyaml.Entry) -> cloudsyaml.Entry:
    given = {
        _NAMES.get(key, key): config[key] for key in (*arguments.LOGIN, *arguments.SECRETS) if config[key]
    }
    entry = _not_overruled(environment, given)
    return entry | {"auth": entry.get("auth", {}) | given}


def _not_overruled(environment: cloudsyaml.Entry, given: dict[str, str]) -> cloudsyaml.Entry:
    """Returns the variables less those that say in another way what is given, as an id does for a name."""
    alternatives = [
        (*arguments.SECRETS, "auth_type"),
        ("username", "user_name", "user_id"),
        ("application_credential_id", "application_credential_name"),
        ("project_id", "project_name", "tenant_id", "tenant_name", "trust_id"),
        *((f"{of}_id", f"{of}_name") for of in ("domain", "user_domain", "project_domain")),
    ]
    overruled = {key for keys in alternatives if given.keys() & keys for key in keys}
    if "auth_type" in overruled:
        overruled.add("auth")
    return {key: value for key, value in environment.items() if key not in overruled}


def _file(value: str, path: Path) -> str:
    """Returns a path for an argument that is either a path or PEM text. Text is written to `path`."""
    if "-----BEGIN" not in value:
        return value
    path.write_text(value)
    return str(path)


def _settings() -> Settings:
    chosen: dict[str, Any] = {}
    for name in _TUNABLE:
        variable = f"MOORAGE_{name.upper()}"
        if text := os.environ.get(variable, "").strip():
            try:
                chosen[name] = duration(text)
            except ValueError as expected:
                raise UserError(f"{variable} must be {expected}, not {text[:80]!r}.") from None
            if not chosen[name]:
                raise UserError(f"{variable} must be longer than 0.")
    return Settings(**chosen)
