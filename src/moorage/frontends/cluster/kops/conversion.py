"""Converts kOps's files once. Each field is taken, has no meaning here, or is listed; if it guards access, refused."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml
from msgspec import Struct

from moorage.frontends.cluster.kops import components, groups
from moorage.frontends.cluster.kops.fields import Fields
from moorage.frontends.cluster.settings import specfile
from moorage.frontends.cluster.settings.spec import VERSION
from moorage.frontends.cluster.settings.specfile import Flags, SpecFile, Tree
from moorage.frontends.cluster.settings.values import shown
from moorage.support.config import yamltext
from moorage.support.config.files import without_invisible
from moorage.support.errors import UserError
from moorage.support.telemetry.text import printable, shortened

_API_VERSION = "kops.k8s.io/v1alpha2"
_OPENSTACK = "spec.cloudConfig.openstack"
_NETWORKING = ("cilium", "calico", "flannel", "kubenet", "cni")

# Fields of kOps's own machinery, of other clouds, or of what Moorage works out itself.
_MEANINGLESS = re.compile(
    r"""metadata\.(creationTimestamp|generation|labels)\b
    | spec\.(channel|configBase|configStore|keyStore|secretStore|iam|project|DisableSubnetTags|nonMasqueradeCIDR
        |openstackServiceAccount|topology|maxSize|associatePublicIp|cloudControllerManager\.clusterName
        |subnets\.(cidr|region)|networking\.flannel\.backend
        |etcdClusters\.(name|cpuRequest|memoryRequest|version|provider|etcdMembers\.(name|instanceGroup))
        |cloudConfig\.openstack\.(blockStorage\.(bs-version|clusterName)|loadbalancer\.(useOctavia|method))
    )\b""",
    re.VERBOSE,
)
# A cluster without one of these would be more open than its owner has asked for.
_GUARDS = re.compile(
    r"auth(entication|oriz|z)|anonymous|oidc|audit|admission|encrypt|wireguard|ipsec|tls|seccomp|security|policy|"
    r"serviceAccount|egress|readOnlyPort|protectKernel|clientCA|\.hooks\.",
    re.IGNORECASE,
)
_NOT_GUARDS = re.compile(r"additionalPolicies|externalPolicies|updatePolicy|alwaysAllow")


class Converted(Struct, frozen=True):
    name: str
    settings: Tree
    source: str
    meaningless: list[str]
    unsupported: list[str]

    def report(self) -> Iterator[str]:
        """Yields the lines that tell the user what has not been taken."""
        if self.meaningless:
            yield f"Of no meaning here: {', '.join(self.meaningless)}"
        yield from (f"Not taken: {each}" for each in self.unsupported)

    def file(self, flags: Flags) -> SpecFile:
        """Returns the cluster file, with these flags written in."""
        try:
            spec = SpecFile(yaml.safe_dump(self.settings), "the result", flags).spec
        except UserError as error:
            problem = re.sub(r"^the result(, line \d+)?: ", "", str(error))
            raise UserError(f"{self.source} does not convert: {problem}") from None
        return SpecFile(specfile.dump(spec), f"the conversion of {self.source}")


def is_kops(text: str) -> bool:
    return re.search(r"""apiVersion["']?\s*:\s*["']?kops\b""", text) is not None


def convert(text: str, source: str) -> Converted:
    """Returns the settings of one Cluster, its InstanceGroups and its SSHCredential."""
    objects = _objects(text, source)
    if len(objects["Cluster"]) != 1:
        raise UserError(
            f"{source} must hold one Cluster with its InstanceGroups, as `kops get all -o yaml` prints"
        )
    (cluster,) = objects["Cluster"]
    if (cloud := cluster.text("spec.cloudProvider", "openstack")) != "openstack":
        raise cluster.error("spec.cloudProvider", f"is {shown(cloud)}, and must be openstack")

    remarks: list[str] = []
    settings = _cluster(cluster, remarks)
    _add_groups(settings, cluster, objects["InstanceGroup"], remarks)
    _add_files(settings, cluster)
    for credential in objects["SSHCredential"]:
        credential.text("metadata.name")
        settings["ssh"]["publicKeys"].append(credential.text("spec.publicKey"))

    left = [(each.title, path) for found in objects.values() for each in found for path in each.left()]
    meaningless = sorted({path for _, path in left if _MEANINGLESS.match(path)})
    unsupported = [
        (f"{title}: {printable(shortened(path, 200))}", path)
        for title, path in left
        if path not in meaningless
    ]
    if guards := [
        line for line, path in unsupported if _GUARDS.search(path) and not _NOT_GUARDS.search(path)
    ]:
        raise UserError(
            f"{source} has settings that guard access or data, and that cannot be converted. Remove them there, "
            "and give their like in `apiServer`, `kubelet` or `userData`:\n  " + "\n  ".join(guards)
        )
    return Converted(
        settings["name"], settings, source, meaningless, [*remarks, *(line for line, _ in unsupported)]
    )


def _objects(text: str, source: str) -> dict[str, list[Fields]]:
    found: dict[str, list[Fields]] = {"Cluster": [], "InstanceGroup": [], "SSHCredential": []}
    for before, part in yamltext.documents(without_invisible(text)):
        tree = yamltext.parse(part, source, lines_before=before)
        tree = tree if isinstance(tree, dict) else {}
        if tree.pop("apiVersion", "") != _API_VERSION or (kind := str(tree.pop("kind", ""))) not in found:
            raise UserError(f"{source}, line {before + 1}: this is no {' or '.join(found)} of {_API_VERSION}")
        name = meta.get("name", "") if isinstance(meta := tree.get("metadata"), dict) else ""
        found[kind].append(Fields(tree, f"{kind} {shown(str(name))}"))
    return found


def _cluster(cluster: Fields, remarks: list[str]) -> Tree:
    """Returns the settings that need no InstanceGroup. Ranges that are left out get kOps's defaults, not ours."""
    cidr = cluster.text("spec.networkCIDR", "10.0.0.0/16")
    if cluster.has("spec.authorization.alwaysAllow"):
        remarks.append(f"{cluster.title}: spec.authorization.alwaysAllow; RBAC is always on")
    if cluster.has("spec.api.dns"):
        remarks.append(f"{cluster.title}: spec.api.dns; the API gets a load balancer, and no DNS record")
    balancer, storage = f"{_OPENSTACK}.loadbalancer", f"{_OPENSTACK}.blockStorage"
    outside = cluster.text(f"{_OPENSTACK}.router.externalNetwork")
    if (floating := cluster.text(f"{balancer}.floatingNetwork")) not in ("", outside) and outside:
        cluster.put_back(f"{balancer}.floatingNetwork", floating)
    provider = cluster.text(f"{balancer}.provider")
    etcd = cluster.items("spec.etcdClusters")
    intervals = [each.text("manager.backupInterval") for each in etcd]
    retentions = [each.text("manager.backupRetentionDays") for each in etcd]
    return {
        "version": str(VERSION),
        "name": cluster.text("metadata.name"),
        "kubernetesVersion": cluster.text("spec.kubernetesVersion"),
        "network": {
            "cidr": cidr,
            "podCidr": cluster.text("spec.podCIDR", "100.96.0.0/11"),
            "serviceCidr": cluster.text("spec.serviceClusterIPRange", "100.64.0.0/13"),
            "networking": _networking(cluster),
            "nodePortAccess": _ranges(cluster, "spec.nodePortAccess", remarks),
        },
        "api": {
            "loadBalancerType": cluster.text("spec.api.loadBalancer.type", "public"),
            "access": _ranges(cluster, "spec.kubernetesApiAccess", remarks) or [cidr],
        },
        "apiServer": {
            "extraArgs": components.api_server_arguments(cluster),
            "certSans": [
                *cluster.texts("spec.additionalSans"),
                *filter(None, [cluster.text("spec.masterPublicName")]),
            ],
        },
        "kubelet": {"extraArgs": components.kubelet_arguments(cluster, "spec.kubelet")},
        "ssh": {"access": _ranges(cluster, "spec.sshAccess", remarks), "publicKeys": []},
        "openstack": {
            "network": cluster.text("spec.networkID"),
            "externalNetwork": outside or floating,
            "externalSubnet": cluster.text(f"{_OPENSTACK}.router.externalSubnet"),
            "floatingSubnet": cluster.text(f"{balancer}.floatingSubnet"),
            "dnsServers": cluster.text(f"{_OPENSTACK}.router.dnsServers").replace(",", " ").split(),
            # These two are kOps's words for the default.
            "octaviaProvider": "" if provider in ("octavia", "haproxy") else provider,
        },
        "storage": {
            "ignoreZones": cluster.text(f"{storage}.ignore-volume-az", "false"),
            "zone": cluster.text(f"{storage}.override-volume-az"),
        },
        "backups": {
            "interval": next(filter(None, intervals), "15m"),
            "retentionDays": next(filter(None, retentions), "90"),
        },
    }


def _networking(cluster: Fields) -> str:
    # Another in its place might enforce no NetworkPolicy.
    chosen = next(iter(cluster.keys("spec.networking")), "cilium")
    if chosen not in _NETWORKING:
        problem = f"is {shown(chosen)}; choose from {', '.join(_NETWORKING)}, where cni leaves it to you"
        raise cluster.error("spec.networking", problem)
    return chosen


def _ranges(cluster: Fields, path: str, remarks: list[str]) -> list[str]:
    given = cluster.texts(path)
    if dropped := [each for each in given if ":" in each]:
        remarks.append(
            f"{cluster.title}: {shown(', '.join(dropped))} in {path}; the API and SSH are reached over IPv4"
        )
    return [each for each in given if each not in dropped]


def _add_groups(
    settings: Tree, cluster: Fields, instance_groups: Sequence[Fields], remarks: list[str]
) -> None:
    zones, public = _add_subnets(settings, cluster)
    by_role: dict[str, list[Fields]] = {"master": [], "node": [], "bastion": []}
    for group in instance_groups:
        if (role := components.role(group.text("spec.role"))) not in by_role:
            raise group.error("spec.role", "must be Master, Node or Bastion")
        by_role[role].append(group)
    if not by_role["master"]:
        raise UserError(
            f"{cluster.title} has no InstanceGroup of the role Master; give the groups' files too"
        )

    # One topology serves all Nodes, so a single group that is to be private makes them all so.
    addressed = [
        group.switch("spec.associatePublicIp", True) for group in (*by_role["master"], *by_role["node"])
    ]
    exposed = public and all(addressed) and not by_role["bastion"]
    if public and not exposed:
        remarks.append(
            f"{cluster.title}: the type Public in spec.subnets; not all groups are public, so none is"
        )
    settings["network"]["topology"] = "public" if exposed else "private"
    settings["ssh"]["bastion"] = str(bool(by_role["bastion"]))

    control_plane = groups.control_plane(by_role["master"], zones)
    control_plane["kubelet"]["extraArgs"] |= components.kubelet_arguments(cluster, "spec.masterKubelet")
    members = [member for each in cluster.items("spec.etcdClusters") for member in each.items("etcdMembers")]
    types = [member.text("volumeType") for member in members]
    control_plane["volumeType"] = next(filter(None, types), control_plane["volumeType"])
    for group in (*by_role["master"], *by_role["bastion"]):
        group.text("metadata.name")
    workers: Tree = {}
    surge = cluster.text("spec.rollingUpdate.maxSurge")
    for group in by_role["node"]:
        name = groups.name_of(group, workers)
        workers[name] = groups.worker(group, zones, surge)

    settings |= {"image": control_plane["image"], "controlPlane": control_plane, "nodeGroups": workers}
    for each in (control_plane, *workers.values()):
        each["image"] = "" if each["image"] == settings["image"] else each["image"]


def _add_subnets(settings: Tree, cluster: Fields) -> tuple[dict[str, str], bool]:
    """Returns the zone of each subnet, and whether all the Nodes' are public. Several new subnets become one."""
    zones, public = {}, set[bool]()
    existing: dict[str, set[str]] = {"subnet": set(), "utilitySubnet": set()}
    for subnet in cluster.items("spec.subnets"):
        zones[subnet.text("name")] = subnet.text("zone")
        type = subnet.text("type").lower()
        existing["utilitySubnet" if type == "utility" else "subnet"].update(filter(None, [subnet.text("id")]))
        if type != "utility":
            if settings["openstack"]["network"] and not public:  # the network's whole range may be in use
                settings["network"]["cidr"] = subnet.text("cidr", settings["network"]["cidr"])
            public.add(type == "public")
    for key, ids in existing.items():
        if len(ids) > 1:
            raise cluster.error(
                "spec.subnets", "names several existing subnets of one type; keep one, for all zones"
            )
        settings["openstack"][key] = next(iter(ids), "")
    return zones, public == {True}


def _add_files(settings: Tree, cluster: Fields) -> None:
    for path, text, roles in components.files(cluster):
        holders: list[Any] = []
        if not roles or "master" in roles:
            holders.append(settings["apiServer"])
        if not roles or "node" in roles:
            holders += (group["kubelet"] for group in settings["nodeGroups"].values())
        for holder in holders:
            holder.setdefault("files", {})[path] = text
