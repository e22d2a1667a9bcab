"""CustomResourceDefinitions: the chart's, CAPO's, and stand-ins for those of Cluster API's core."""

import functools
import os
from pathlib import Path

import pytest
import yaml

from tests.harness.deploy import Rendered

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


def core(kind):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.cluster.x-k8s.io"},
        "spec": {
            "group": "cluster.x-k8s.io",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": "v1beta2", "served": True, "storage": True, "schema": schema}],
        },
    }
