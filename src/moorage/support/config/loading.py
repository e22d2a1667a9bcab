"""Chooses the source of the configuration, and reads it."""

import os
from pathlib import Path

from msgspec import structs

from moorage.support.config import cloudconf, cloudsyaml, ingressfile
from moorage.support.config.credentials import Credentials
from moorage.support.config.files import Files
from moorage.support.config.sections import CloudConfig, Global
from moorage.support.errors import UserError

_AUTH_KEYS = (
    *("auth_url", "username", "user_id", "password", "token", "trust_id", "domain_id", "domain_name"),
    *("tenant_id", "tenant_name", "tenant_domain_id", "tenant_domain_name"),
    *("user_domain_id", "user_domain_name"),
    *("application_credential_id", "application_credential_name", "application_credential_secret"),
)
_SECRETS = {"password", "token", "application_credential_secret"}


def read_ingress_file(path: Path, files: Files) -> CloudConfig:
    return ingressfile.parse(files.text(path, "the Ingress configuration"), str(path))


def environment_has_credentials() -> bool:
    return any(map(os.environ.get, ("OS_CLOUD", "OS_AUTH_URL", "OS_AUTH_TYPE")))


def load(
    cloud_config: Path | None = None,
    os_cloud: str | None = None,
    ingress: Path | None = None,
    files: Files | None = None,
) -> CloudConfig:
    """Reads the settings and credentials.

    The credentials come from the first there is of `os_cloud`, cloud.conf, `ingress`, `OS_CLOUD` and `OS_*`.
    """
    files = files or Files()
    config = read_ingress_file(ingress, files) if ingress else CloudConfig()
    if cloud_config:
        main = cloudconf.parse(files.text(cloud_config, "the cloud config"), str(cloud_config))
        config = structs.replace(main, ingress=config.ingress, warnings=main.warnings + config.warnings)
    if (cloud_config or config.global_ != Global()) and not os_cloud:
        try:
            credentials = _from_cloud_conf(config.global_, str(cloud_config or ingress), files)
        except UserError as error:  # a misspelt key is the likely cause
            raise UserError("\n".join([str(error), *config.warnings])) from None
    elif name := os_cloud or os.environ.get("OS_CLOUD"):
        entry, source = cloudsyaml.find_entry(files, name)
        if region := os.environ.get("OS_REGION_NAME"):
            entry["region_name"] = cloudsyaml.text(entry, "region_name") or region
        # The clouds.yaml that Horizon hands out names a user, and has no password.
        password = os.environ.get("OS_PASSWORD")
        if password and _SECRETS.isdisjoint(cloudsyaml.login_options(entry)):
            entry["auth"]["password"] = password
        credentials = cloudsyaml.credentials_from_entry(entry, source, files)
    elif environment_has_credentials():
        entry = cloudsyaml.environment_entry()
        credentials = cloudsyaml.credentials_from_entry(entry, "the OS_* variables", files)
    else:
        raise UserError(
            "no OpenStack credentials: give --cloud-config FILE or --os-cloud NAME, "
            "or set OS_CLOUD, or OS_AUTH_URL and its companions"
        )
    # The reader of cloud.conf has named the line already.
    unreported = () if any("invisible" in each for each in config.warnings) else credentials.warnings
    warnings = (*config.warnings, *(f"in the credentials, {each}" for each in unreported))
    return structs.replace(config, credentials=credentials, files=tuple(files.read), warnings=warnings)


def _from_cloud_conf(section: Global, source: str, files: Files) -> Credentials:
    entry: cloudsyaml.Entry = {}
    if section.use_clouds:
        name = section.cloud or files.environment.get("OS_CLOUD", "")
        entry, _ = cloudsyaml.find_entry(files, name, section.clouds_file)
    auth = {key.replace("tenant_", "project_"): getattr(section, key) for key in _AUTH_KEYS}
    if section.trust_id:
        auth["user_id"] = section.trustee_id or section.user_id
        auth["password"] = section.trustee_password or section.password
    written = {
        "region_name": section.region,
        "interface": section.os_endpoint_type,
        "cacert": section.ca_file,
        "cert": section.cert_file,
        "key": section.key_file,
    }
    entry |= {key: value for key, value in written.items() if value}
    entry["auth"] = entry.get("auth", {}) | {key: value for key, value in auth.items() if value}
    # As in OCCM, clouds.yaml cannot turn certificate checks off behind cloud.conf's back.
    entry |= {"verify": "true", "insecure": str(section.tls_insecure == "true")}
    return cloudsyaml.credentials_from_entry(entry, source, files, section.cafilecontents)
