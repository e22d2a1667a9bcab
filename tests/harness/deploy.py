"""The chart, as Helm renders it."""

import functools
import json
import subprocess
import tempfile

import yaml

from moorage.sandbox.install import program
from tests import ROOT

CHART = ROOT / "charts/moorage"


class HelmError(Exception):
    pass


def helm(*arguments, **values):
    """Runs Helm, which sees none of the developer's own clusters or repositories."""
    with tempfile.TemporaryDirectory() as home:
        result = subprocess.run(
            [program("helm"), *arguments, "--values=-"],
            input=json.dumps({"image": {"repository": "example.invalid/moorage"}, **values}),
            env={"HOME": home},
            capture_output=True,
            text=True,
            timeout=300,
        )
    if result.returncode:
        raise HelmError(result.stdout + result.stderr)
    return result.stdout


class Rendered:
    def __init__(self, **values):
        text = helm("template", "moorage", CHART, "--namespace=infra", **values)
        self.objects = [
            each for each in yaml.load_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) if each
        ]

    def one(self, kind):
        (found,) = [each for each in self.objects if each["kind"] == kind]
        return found

    @functools.cached_property
    def pod(self):
        return self.one("Deployment")["spec"]["template"]["spec"]

    @property
    def container(self):
        return self.pod["containers"][0]

    def rights(self):
        """Returns {resource: verbs} for the rules that hold for every name."""
        found = {}
        for rule in self.one("ClusterRole")["rules"]:
            for resource in rule["resources"] if "resourceNames" not in rule else ():
                found.setdefault(resource, set()).update(rule["verbs"])
        return found
