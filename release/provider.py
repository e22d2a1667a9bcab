"""The files that clusterctl reads from a provider's repository."""

import base64
import gzip
import re
import textwrap
from importlib import resources
from pathlib import Path

import yaml

from moorage.frontends.cluster import bootstrap
from moorage.frontends.cluster.bootstrap import containerd, userdata
from moorage.frontends.cluster.settings import downloads
from moorage.frontends.cluster.settings.spec import Spec
from moorage.frontends.clusterapi.controllers import workload_id
from release import chart

NAME = "infrastructure-moorage"
NAMESPACE = "moorage-system"

_TEMPLATES = Path(__file__).with_name("templates")
_INCLUDE = re.compile(r"^( *)# include (\S+)\n", re.MULTILINE)


def write(repository: Path, version: str) -> list[Path]:
    """Writes one version into a local repository, and returns its files."""
    folder = repository / NAME / f"v{version}"
    folder.mkdir(parents=True, exist_ok=True)
    texts = {
        "metadata.yaml": _metadata(version),
        "infrastructure-components.yaml": _components(version),
        **_templates(version),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    return [folder / name for name in texts]


def _metadata(version: str) -> str:
    """Returns the contract of each series so far. clusterctl looks up the installed one there before an upgrade."""
    major, minor = map(int, version.split(".")[:2])
    series = [{"major": major, "minor": each, "contract": "v1beta2"} for each in range(minor + 1)]
    return chart.dumped(
        [{"apiVersion": "clusterctl.cluster.x-k8s.io/v1alpha3", "kind": "Metadata", "releaseSeries": series}]
    )


def _components(version: str) -> str:
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}
    objects = [namespace, *chart.rendered(NAMESPACE, version, clusterAPI={"enabled": True})]
    for each in objects:
        each["metadata"].setdefault("labels", {})["cluster.x-k8s.io/provider"] = NAME
        each["metadata"].get("annotations", {}).pop("helm.sh/resource-policy", None)
        # `clusterctl delete` leaves any of these whose name does not begin with the namespace's.
        if each["kind"].startswith("ClusterRole"):
            for named in (each["metadata"], each.get("roleRef", {})):
                named["name"] = f"{NAMESPACE}-manager"
        if each["kind"] == "Deployment":
            (container,) = each["spec"]["template"]["spec"]["containers"]
            container["name"] = "manager"
            # The default is the Pod's own, and so follows --target-namespace.
            container["args"].remove(f"--leader-elect-resource-namespace={NAMESPACE}")
    return chart.dumped(objects)


def _templates(version: str) -> dict[str, str]:
    """Returns the cluster templates and the ClusterClass, with each line `# include NAME` and `@NAME@` filled in."""
    stock = Spec()
    parts = {"cloud-controller": _cloud_controller(version), "node-files": _node_files(stock)}
    parts["addons"] = _included((_TEMPLATES / "addons.yaml").read_text(), parts)
    urls = {
        "@FLANNEL@": downloads.FLANNEL,
        "@KUBERNETES_RELEASES@": downloads.KUBERNETES_RELEASES,
        "@CNI_PLUGINS_RELEASES@": downloads.CNI_PLUGINS_RELEASES,
        "@CNI_PLUGINS_ARCHIVE@": downloads.CNI_PLUGINS_ARCHIVE,
    }
    found = {}
    for path in sorted(_TEMPLATES.glob("cluster*.yaml")):
        found[path.name] = _included(path.read_text(), parts)
        for name, url in urls.items():
            found[path.name] = found[path.name].replace(name, url)
    return found


def _included(text: str, parts: dict[str, str]) -> str:
    return _INCLUDE.sub(lambda line: textwrap.indent(parts[line[2]], line[1]), text)


def _cloud_controller(version: str) -> str:
    """Returns the chart's objects for a workload cluster, with one replica on each control plane."""
    id = {"name": "CLUSTER_ID", "valueFrom": {"configMapKeyRef": {"name": workload_id.NAME, "key": "id"}}}
    objects = chart.rendered(
        "kube-system",
        version,
        clusterName="@NAME@",
        clusterID="@ID@",
        extraEnv=[id],
        nodeSelector={"node-role.kubernetes.io/control-plane": ""},
        podDisruptionBudget=False,  # a control plane of one could never be drained
    )
    (deployment,) = (each for each in objects if each["kind"] == "Deployment")
    deployment["spec"]["replicas"] = "${CONTROL_PLANE_MACHINE_COUNT}"
    return chart.dumped(objects).replace("@NAME@", "${CLUSTER_NAME}").replace("@ID@", "$(CLUSTER_ID)")


def _node_files(stock: Spec) -> str:
    """Returns the files with which a Node of `moorage cluster` installs Kubernetes.

    They are packed, since clusterctl and cloud-init would each take parts of them for variables, and since Cluster
    API takes at most 10 kB for one.
    """
    texts = {
        **userdata.system_files(stock, control_plane=False),
        f"{userdata.FOLDER}/containerd.toml": containerd.settings(stock),
        f"{userdata.FOLDER}/bootstrap.sh": resources.files(bootstrap).joinpath("bootstrap.sh").read_text(),
    }
    packed = {
        path: base64.b64encode(gzip.compress(text.encode(), mtime=0)).decode() for path, text in texts.items()
    }
    files = [
        {"path": path, "encoding": "gzip+base64", "content": content} for path, content in packed.items()
    ]
    return yaml.safe_dump(files, sort_keys=False)
