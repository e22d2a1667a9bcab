"""Settings and credentials, from cloud.conf, clouds.yaml or `OS_*` variables."""

from moorage.support.config.cloudsyaml import credentials_from_untrusted_yaml
from moorage.support.config.credentials import Credentials, Tls
from moorage.support.config.loading import load
from moorage.support.config.sections import CloudConfig, Settings

__all__ = ["CloudConfig", "Credentials", "Settings", "Tls", "credentials_from_untrusted_yaml", "load"]
