"""The chart, which is also where the provider's components and a cluster's cloud controller come from."""

import json
import subprocess
from pathlib import Path
from typing import Any

import yaml

from moorage.sandbox.install import program

PATH = Path(__file__).parent.parent / "charts/moorage"
IMAGE = "${MOORAGE_IMAGE_REPOSITORY}"  # clusterctl fills it in, since no image is published

Manifest = dict[str, Any]


def package(folder: Path, version: str) -> Path:
    """Packs the chart into this folder, and returns the file."""
    _helm("package", str(PATH), f"--destination={folder}", f"--version={version}", f"--app-version={version}")
    return folder / f"moorage-{version}.tgz"


def rendered(namespace: str, version: str, **values: object) -> list[Manifest]:
    """Returns the chart's objects, without the label that says that Helm manages them."""
    values = {"image": {"repository": IMAGE, "tag": version}, **values}
    text = _helm(
        "template", "moorage", str(PATH), f"--namespace={namespace}", "--values=-", stdin=json.dumps(values)
    )
    lines = (line for line in text.splitlines() if "app.kubernetes.io/managed-by" not in line)
    return [each for each in yaml.load_all("\n".join(lines), yaml.CSafeLoader) if each]


def dumped(objects: list[Manifest]) -> str:
    return yaml.dump_all(objects, Dumper=yaml.CSafeDumper, sort_keys=False, width=110)


def _helm(*arguments: str, stdin: str = "") -> str:
    return subprocess.run(
        [program("helm"), *arguments], input=stdin, stdout=subprocess.PIPE, text=True, check=True
    ).stdout
