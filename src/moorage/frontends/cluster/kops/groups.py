"""kOps's InstanceGroups as groups of ours. It has one for each control plane, and we have one for all."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from moorage.frontends.cluster.kops import components
from moorage.frontends.cluster.kops.fields import Fields
from moorage.frontends.cluster.settings.specfile import Tree

_ANNOTATIONS, _PREFIX = "metadata.annotations", "openstack.kops.io/"
_OWN_LABEL = "kops.k8s.io/instancegroup"


def settings(group: Fields, zones_by_subnet: Mapping[str, str]) -> Tree:
    """Returns what control planes and workers have in common."""
    annotations = group.mapping(_ANNOTATIONS)
    boots = str(annotations.pop(f"{_PREFIX}osVolumeBoot", "")).lower() in ("true", "enabled")
    size = annotations.pop(f"{_PREFIX}osVolumeSize", "") or group.text("spec.rootVolumeSize", "40")
    group.put_back(
        _ANNOTATIONS, {key: value for key, value in annotations.items() if key.startswith(_PREFIX)}
    )
    zones = [zones_by_subnet.get(name, "") for name in group.texts("spec.subnets")]
    files = {path: text for path, text, _ in components.files(group)}
    parts = group.items("spec.additionalUserData")
    return {
        "count": _count(group),
        "size": group.text("spec.machineType"),
        "image": group.text("spec.image"),
        "zones": group.texts("spec.zones") or list(filter(None, zones)),
        "volumeSize": size if boots else "0",
        "volumeType": group.text("spec.rootVolumeType") if boots else "",
        "labels": group.mapping("spec.nodeLabels"),
        "taints": group.texts("spec.taints"),
        "securityGroups": group.texts("spec.additionalSecurityGroups"),
        "userData": [_user_data(part) for part in parts],
        "kubelet": {"extraArgs": components.kubelet_arguments(group, "spec.kubelet"), "files": files},
    }


def worker(group: Fields, zones_by_subnet: Mapping[str, str], surge: str) -> Tree:
    """Returns a group of workers. `surge` is the cluster's `maxSurge`."""
    found = settings(group, zones_by_subnet)
    surge = group.text("spec.rollingUpdate.maxSurge", surge)
    if percentage := re.fullmatch("([0-9]{1,3})%", surge):
        surge = str(-(-int(percentage[1]) * int(found["count"]) // 100))
    return {**found, "maxSurge": surge if surge.strip("0") else "1"}


def control_plane(groups: Sequence[Fields], zones_by_subnet: Mapping[str, str]) -> Tree:
    """Returns all control planes as one group. They must differ only in their zones."""
    found = [settings(group, zones_by_subnet) for group in groups]
    count = sum(int(each.pop("count")) for each in found)
    zones = [zone for each in found for zone in each.pop("zones")]
    for group, each in zip(groups, found, strict=True):
        each["labels"].pop(_OWN_LABEL, None)
        if differing := [key for key, value in each.items() if value != found[0][key]]:
            raise group.error(
                "spec", f"gives another {differing[0]} than the first control plane's, and all must be alike"
            )
    return {**found[0], "count": str(count), "zones": list(dict.fromkeys(zones))}


def name_of(group: Fields, taken: Mapping[str, Any]) -> str:
    """Returns the group's name, cut to fit ours."""
    given = group.text("metadata.name")
    name = re.sub("[^a-z0-9]+", "-", given.lower())[:24].strip("-")
    if name in taken:
        raise group.error(
            "metadata.name", f"becomes {name}, as another group's does; a name has at most 24 characters"
        )
    return name


def _count(group: Fields) -> str:
    if not re.fullmatch("[0-9]{1,9}", count := group.text("spec.minSize", "1")):
        raise group.error("spec.minSize", "must be a whole number")
    return count


def _user_data(part: Fields) -> str:
    """Returns the content with the first line by which cloud-init would know its type."""
    _, subtype, content = part.text("name"), part.text("type").rpartition("/")[2], part.text("content")
    needs_line = subtype in ("cloud-config", "cloud-boothook") and not content.startswith(f"#{subtype}")
    return f"#{subtype}\n{content}" if needs_line else content
