"""Settings and credentials, from cloud.conf, clouds.yaml or `OS_*` variables."""

from moorage.config.cloudsyaml import credentials_from_untrusted_yaml
from moorage.config.credentials import Credentials, Tls
from moorage.config.loading import load
from moorage.config.sections import CloudConfig, Settings

__all__ = ["CloudConfig", "Credentials", "Settings", "Tls", "credentials_from_untrusted_yaml", "load"]
