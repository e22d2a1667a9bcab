"""Credentials from clouds.yaml, its companions secure.yaml and clouds-public.yaml, and `OS_*` variables.

`openstack.config` is not used for this. It reads the password 0123 as the number 83, treats braces in a
secret as a template, quotes the offending line in its errors, and cannot be kept from the environment.
"""

import os
from pathlib import Path
from typing import Any

from moorage.support.config import values, vendors, yamltext
from moorage.support.config.credentials import Credentials, Tls, is_plugin
from moorage.support.config.files import Files, decode, is_blank
from moorage.support.errors import UserError

Entry = dict[str, Any]  # one cloud: text under each key, and more of the same under "auth"

_LOGIN_KEYS = (
    *("auth_url", "username", "user_id", "password", "token", "trust_id", "default_domain"),
    *(f"{of}_{by}" for of in ("project", "tenant", "application_credential") for by in ("id", "name")),
    *(f"{of}domain_{by}" for of in ("", "user_", "project_", "default_") for by in ("id", "name")),
    "application_credential_secret",
)


def find_entry(files: Files, name: str, clouds_file: str = "") -> tuple[Entry, str]:
    """Returns the named cloud, or the only one if `name` is empty, and how to refer to it in a message."""
    path = clouds_file or files.environment.get("OS_CLIENT_CONFIG_FILE") or _search(files, "clouds")
    if not path:
        raise UserError(
            "no clouds.yaml in the current folder, ~/.config/openstack or /etc/openstack; "
            "OS_CLIENT_CONFIG_FILE can name another place"
        )
    clouds = _clouds(files.text(path, "clouds.yaml"), path)
    secure = files.environment.get("OS_CLIENT_SECURE_FILE") or _search(files, "secure")
    secrets = _clouds(files.text(secure, "secure.yaml"), secure) if secure else {}
    if not name and len(clouds) == 1:
        [name] = clouds
    entry = _merged(_pick(secrets | clouds, name, path), _normalised(secrets.get(name)))
    if profile := text(entry, "profile", "cloud"):
        entry = _merged(_profile(files, profile), entry)
        if "auth_url" not in login_options(entry):
            raise UserError(
                f"cloud {name!r} of {path}: its profile is unknown, or is kept on a vendor's web site, "
                "which is not consulted; add auth_url"
            )
    return entry, f"cloud {name!r} of {path}"


def environment_entry() -> Entry:
    """Returns the `OS_*` variables as an entry of clouds.yaml."""
    entry: Entry = {name[3:].lower(): value for name, value in os.environ.items() if name.startswith("OS_")}
    entry.setdefault("token", entry.get("auth_token", ""))
    return entry | {"auth": dict(entry)} if _wants_plugin(entry) else entry


def credentials_from_entry(entry: Entry, source: str, files: Files, ca_pem: str = "") -> Credentials:
    try:
        verify, insecure = text(entry, "verify") or "true", text(entry, "insecure") or "false"
        unchecked = values.boolean(insecure) or not values.boolean(verify)
    except ValueError as expected:
        raise UserError(f"{source}: verify and insecure must be {expected}") from None
    region = text(entry, "region_name") or _first_region(entry)
    auth = login_options(entry)
    if "auth_url" in auth:  # vendors' profiles have one URL for all their regions
        auth["auth_url"] = auth["auth_url"].replace("{region_name}", region)
    return Credentials.of(
        auth,
        auth_type=text(entry, "auth_type"),
        region=region,
        interface=text(entry, "interface", "endpoint_type"),
        tls=Tls.read(
            files,
            ca_file=text(entry, "cacert"),
            ca_pem=ca_pem,
            cert_file=text(entry, "cert"),
            key_file=text(entry, "key"),
            insecure=unchecked,
        ),
        endpoint_overrides={
            key.removesuffix("_endpoint_override").replace("_", "-"): text(entry, key)
            for key in entry
            if key.endswith("_endpoint_override")
        },
        source=source,
    )


def credentials_from_untrusted_yaml(data: bytes, cloud_name: str, ca_pem: str = "") -> Credentials:
    """Returns the credentials in a tenant's clouds.yaml. Paths and profiles in it are ignored, and plugins refused."""
    source = "clouds.yaml"
    entry = _pick(_clouds(decode(data, source), source), cloud_name, source)
    source = f"cloud {cloud_name!r} of {source}"
    if _wants_plugin(entry):
        raise UserError(f"{source}: auth_type must be password, v3applicationcredential or token")
    without_paths = {key: value for key, value in entry.items() if key not in ("cacert", "cert", "key")}
    return credentials_from_entry(without_paths, source, Files(), ca_pem)


def text(entry: Entry, *keys: str) -> str:
    """Returns the text of the first of these keys that is not blank."""
    return next((v for v in map(entry.get, keys) if isinstance(v, str) and not is_blank(v)), "")


def login_options(entry: Entry) -> dict[str, str]:
    """Returns the options to log in with, from `auth` and from the top level of an entry."""
    options = {key: text(entry, key) for key in _LOGIN_KEYS}
    for key, value in entry.get("auth", {}).items():
        if isinstance(value, list) and key == "auth_methods":
            value = ",".join(method[:64] for method in value if isinstance(method, str))
        if not isinstance(value, str):
            raise UserError(
                f"a value under auth in clouds.yaml is not text; put {_safe_to_name(key)} in quotes"
            )
        options[key] = value or options.get(key, "")
    return {key: value for key, value in options.items() if value}


def _safe_to_name(key: str) -> str:
    return key if key in _LOGIN_KEYS else "it"


def _wants_plugin(entry: Entry) -> bool:
    return is_plugin(text(entry, "auth_type"))


def _first_region(entry: Entry) -> str:
    regions = entry.get("regions")
    first = regions[0] if regions and isinstance(regions, list) else ""
    return first if isinstance(first, str) else text(_normalised(first), "name")


def _search(files: Files, stem: str) -> str:
    home = Path(files.environment.get("XDG_CONFIG_HOME") or "~/.config")
    for folder in (Path(), home / "openstack", Path("~/.config/openstack"), Path("/etc/openstack")):
        for suffix in ("yaml", "yml", "json"):
            # Unlike pathlib's, it takes an unknown home as "not here".
            path = os.path.expanduser(folder / f"{stem}.{suffix}")  # noqa: PTH111
            if files.exists(path):
                return path
    return ""


def _clouds(content: str, source: str, key: str = "clouds") -> dict[str, Any]:
    document = yamltext.parse(content, source) or {key: {}}
    clouds = document.get(key, ()) if isinstance(document, dict) else ()
    if clouds == "":
        return {}
    if not isinstance(clouds, dict):
        raise UserError(f'{source} has no "{key}:" mapping at its top level')
    return clouds


def _pick(clouds: dict[str, Any], name: str, source: str) -> Entry:
    if name not in clouds:
        known = ", ".join(repr(known[:64]) for known in list(clouds)[:20]) or "none"
        wanted = f"has no cloud {name!r}" if name else "needs the name of a cloud"
        raise UserError(f"{source} {wanted}; it has {known}")
    return _normalised(clouds[name])


def _normalised(entry: object, nested: bool = False) -> Entry:
    """Returns an entry with `_` for `-` in its keys, since either may be written."""
    keys = {key.replace("-", "_"): value for key, value in entry.items()} if isinstance(entry, dict) else {}
    return keys if nested else keys | {"auth": _normalised(keys.get("auth"), nested=True)}


def _merged(under: Entry, over: Entry) -> Entry:
    return under | over | {"auth": under["auth"] | over["auth"]}


def _profile(files: Files, name: str) -> Entry:
    if path := _search(files, "clouds-public"):
        profiles = _clouds(files.text(path, "clouds-public.yaml"), path, "public-clouds")
        if name in profiles:
            return _normalised(profiles[name])
    return _normalised(vendors.profile(name))
