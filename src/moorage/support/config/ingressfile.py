"""Reads octavia-ingress-controller's YAML file."""

import difflib
from collections.abc import Collection
from typing import Any

from moorage.support.config import cloudconf, values, yamltext
from moorage.support.config.files import INVISIBLE
from moorage.support.config.sections import CloudConfig, Global, IngressFile, LoadBalancer
from moorage.support.errors import UserError

_OCTAVIA = {
    "provider": "lb-provider",
    "subnet-id": "subnet-id",
    "floating-network-id": "floating-network-id",
    "flavor-id": "flavor-id",
    "manage-security-groups": "manage-security-groups",
    "provider-requires-serial-api-calls": "provider-requires-serial-api-calls",
}
_MAX_WARNINGS = 20


def parse(text: str, source: str) -> CloudConfig:
    """Returns the file's settings, without `credentials` and `files`.

    Its `octavia` keys are the [LoadBalancer] section too.
    """
    reader = _Reader(source)
    top = reader.mapping(
        yamltext.parse(text, source), "", ("cluster-name", "kubernetes", "openstack", "octavia")
    )
    cluster = reader.scalar(top.get("cluster-name", ""), "cluster-name")
    if not cluster:
        raise UserError("\n".join([f"{source}: cluster-name is missing", *reader.warnings]))

    global_types = cloudconf.key_types("Global")
    spellings = {key.replace("tenant-", "project-"): key for key in global_types}
    openstack = reader.section(top, "openstack", spellings, global_types)
    if "tls_insecure" in openstack:
        openstack["tls_insecure"] = openstack["tls_insecure"].lower()
    octavia = reader.section(top, "octavia", _OCTAVIA, cloudconf.key_types("LoadBalancer"))
    octavia.setdefault("lb_provider", "")  # the cloud chooses
    places = ("api-host", "kubeconfig")
    kubernetes = reader.section(top, "kubernetes", {key: key for key in places}, dict.fromkeys(places, str))
    settings = LoadBalancer(**octavia)
    return CloudConfig(
        global_=Global(**openstack),
        load_balancer=settings,
        ingress=IngressFile(cluster_name=cluster, load_balancer=settings, **kubernetes),
        warnings=tuple(reader.warnings),
    )


class _Reader:
    def __init__(self, source: str) -> None:
        self._source = source
        self.warnings: list[str] = []

    def mapping(self, value: Any, name: str, known: Collection[str]) -> dict[str, Any]:
        """Returns the known keys in lower case.

        A warning never repeats an unknown one, which may be a piece of a password.
        """
        if not isinstance(value or {}, dict):
            raise UserError(f"{self._source}: {name or 'the file'} must hold keys and values")
        found = {}
        for key, item in (value or {}).items():
            if INVISIBLE.search(key):
                raise UserError(f"{self._source}: a key holds a no-break space or its like; use plain spaces")
            if key.lower() in known:
                found[key.lower()] = item
            elif len(self.warnings) < _MAX_WARNINGS:
                near = difflib.get_close_matches(key[:64].lower().replace("tenant", "project"), known, 1, 0.8)
                hint = f"; did you mean {near[0]}?" if near else ""
                self.warnings.append(
                    f"{self._source}: a key {f'under {name} ' * bool(name)}is unknown and ignored{hint}"
                )
        return found

    def scalar(self, value: Any, name: str) -> str:
        if not isinstance(value, str):
            raise UserError(f"{self._source}: {name} must be text; put it in quotes")
        if "password" in name or "secret" in name:
            return value
        if INVISIBLE.search(text := value.strip()) or text[:1] in ("\u201c", "\u2018"):
            raise UserError(f"{self._source}: {name} holds typographic quotes or an invisible character")
        return text

    def section(
        self, top: dict[str, Any], name: str, spellings: dict[str, str], types: dict[str, Any]
    ) -> dict[str, Any]:
        """Returns a section's values by attribute. `spellings` gives the key of cloud.conf for each of this file's."""
        found: dict[str, Any] = {}
        for key, value in self.mapping(top.get(name), name, spellings).items():
            text, attribute = self.scalar(value, f"{name}.{key}"), spellings[key].replace("-", "_")
            try:
                found[attribute] = values.boolean(text or "false") if types[spellings[key]] is bool else text
            except ValueError as expected:
                raise UserError(f"{self._source}: {name}.{key} must be {expected}") from None
        return found
