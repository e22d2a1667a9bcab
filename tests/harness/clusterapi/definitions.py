"""CustomResourceDefinitions: the chart's, CAPO's, and stand-ins for those of Cluster API's core."""

import functools
import os
from pathlib import Path

import pytest
import yaml

from moorage.frontends.clusterapi.api.neighbours import CLUSTERS, IMAGES, IP_ADDRESSES, IP_CLAIMS, MACHINES
from tests.harness.deploy import Rendered
from tests.harness.e2e import eventually

SETTING = "MOORAGE_UPSTREAM_CAPO_CRDS"
needs_capos = pytest.mark.skipif(
    SETTING not in os.environ, reason=f"{SETTING} names no folder of CAPO's CRDs"
)


@functools.cache
def chart():
    return Rendered(clusterAPI={"enabled": True})


def ours():
    return [each for each in chart().objects if each["kind"] == "CustomResourceDefinition"]


def capos():
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return [yaml.load(path.read_text(), loader) for path in sorted(Path(os.environ[SETTING]).glob("*.yaml"))]


def only(definition, version):
    """The definition with one version, which needs no webhook: this one, if it has several."""
    versions = definition["spec"]["versions"]
    (kept,) = [each for each in versions if len(versions) == 1 or each["name"] == version]
    return {
        **definition,
        "spec": {**definition["spec"], "versions": [kept | {"storage": True}], "conversion": None},
    }


def neighbours():
    """Stand-ins for the definitions of Cluster API's core and of ORC's Image, which take any content."""
    return [_stand_in(each[0]) for each in (CLUSTERS, MACHINES, IP_CLAIMS, IP_ADDRESSES, IMAGES)]


def _stand_in(type):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": type.version, "served": True, "storage": True, "schema": schema}
    version |= {"subresources": {"status": {}}} if type.kind == "IPAddressClaim" else {}
    names = {"kind": type.kind, "plural": type.plural}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{type.plural}.{type.group}"},
        "spec": {"group": type.group, "scope": "Namespaced", "names": names, "versions": [version]},
    }


def install(api, definitions):
    path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    for each in definitions:
        api.post(path, each)
    eventually(lambda: all(map(_is_established, api.get(path)["items"])), "the definitions")


def _is_established(definition):
    """A new one has null for its conditions, which `kubectl wait` can take for an error."""
    conditions = definition["status"].get("conditions") or ()
    return any((each["type"], each["status"]) == ("Established", "True") for each in conditions)
