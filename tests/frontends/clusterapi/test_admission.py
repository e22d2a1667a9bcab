"""What a real API server refuses by our CRDs alone, and what `kubectl explain` says."""

import pytest

from moorage.frontends.clusterapi.api import conversion, fields, schemas
from moorage.frontends.clusterapi.api.objects import OpenStackCluster
from tests.fakes.kube.documents import merged
from tests.harness.clusterapi import definitions, manifests
from tests.harness.clusterapi.manifests import CLOUD, MANAGED, SMALL
from tests.harness.e2e import eventually

ID, OTHER = "11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"
RULE = {"name": "a", "direction": "ingress"}
BY_NAME = {"filter": {"name": "a"}}
CLUSTER = {"identityRef": CLOUD, **MANAGED}

# A kind, a change to a good spec, and what the refusal says.
WRONG = [
    ("MachineTemplate", {"image": {"filter": None}}, "image in body should have at least 1"),
    ("MachineTemplate", {"image": {"id": ID}}, "image: Too many"),
    ("MachineTemplate", {"image": {"id": "blank", "filter": None}}, "must be of type uuid"),
    ("MachineTemplate", {"providerID": "openstack:///a"}, "a template can have no providerID"),
    ("Machine", {"flavor": None}, "flavor"),
    ("Machine", {"rootVolume": {"sizeGiB": 0}}, "greater than or equal to 1"),
    ("Machine", {"rootVolume": {"sizeGiB": 5, "availabilityZone": {}}}, "give a name"),
    (
        "Machine",
        {"ports": [{"enablePortSecurity": False, "securityGroups": [BY_NAME]}]},
        "no security groups",
    ),
    (
        "Machine",
        {"additionalBlockDevices": [{"name": "root", "sizeGiB": 1, "storage": {"type": "Local"}}]},
        "root",
    ),
    (
        "Machine",
        {"schedulerHintAdditionalProperties": [{"name": "a", "value": {"type": "Bool"}}]},
        "bool goes",
    ),
    ("Cluster", {"bastion": {"enabled": True}}, "needs a spec"),
    ("Cluster", {"network": {}}, "network in body should have at least 1"),
    ("Cluster", {"managedSubnets": [{"cidr": "10.0.0.0/24"}, {"cidr": "10.0.1.0/24"}]}, "Too many"),
    ("Cluster", {"apiServer": {"port": 70000}}, "less than or equal to 65535"),
    ("Cluster", {"managedSecurityGroups": {"bastionSecurityGroupRules": [RULE, RULE]}}, "Duplicate"),
    (
        "ClusterTemplate",
        {
            "managedSecurityGroups": {
                "clusterNodesSecurityGroupRules": [
                    {**RULE, "remoteGroupID": ID, "remoteIPPrefix": "10.0.0.0/8"}
                ]
            }
        },
        "at most one of",
    ),
]

RUNNING = {
    **CLUSTER,
    "externalNetwork": BY_NAME,
    "subnets": [BY_NAME],
    "controlPlaneEndpoint": {"host": "203.0.113.9", "port": 6443},
}
STATUS = {
    "initialization": {"provisioned": True},
    "externalNetwork": {"id": ID, "name": "a"},
    "network": {"id": OTHER, "name": "a", "subnets": [{"id": ID, "name": "a", "cidr": "10.6.0.0/24"}]},
}
ALLOWED = [
    {
        "tags": ["a"],
        "bastion": {"spec": SMALL},
        "identityRef": {"name": "other"},
        "managedNetwork": {"mtu": 1400},
    },
    {"managedSubnets": [{"cidr": "10.6.0.0/24", "dnsNameservers": ["192.0.2.1"]}]},
    {"managedSecurityGroups": {"bastionSecurityGroupRules": [RULE]}},
    {"apiServer": {"managedLoadBalancer": {"allowedCIDRs": ["192.0.2.0/24"], "additionalPorts": [22623]}}},
    {"apiServer": {"floatingIP": "203.0.113.9", "port": 6443, "enableFloatingIP": True}},
    {"externalNetwork": {"id": ID, "filter": None}, "subnets": [{"id": ID}], "enableExternalNetwork": True},
]
REFUSED = [
    {"managedSubnets": [{"cidr": "10.7.0.0/24"}]},
    {"managedSubnets": None},
    {"managedSecurityGroups": None},
    {"apiServer": None},
    {"apiServer": {"managedLoadBalancer": {"enabled": False}}},
    {"apiServer": {"managedLoadBalancer": {"provider": "ovn"}}},
    {"apiServer": {"managedLoadBalancer": {"subnets": [BY_NAME]}}},
    {"apiServer": {"floatingIP": "203.0.113.10"}},
    {"apiServer": {"enableFloatingIP": False}},
    {"controlPlaneEndpoint": {"port": 443}},
    {"controlPlaneEndpoint": None},
    {"externalNetwork": {"id": OTHER, "filter": None}},
    {"network": {"id": OTHER}},
    {"subnets": None},
    {"enableExternalNetwork": False},
]


class Admission:
    """An API server that serves our kinds in one version, and so needs no webhook."""

    def __init__(self, kube, version):
        self.api, self.version = kube.api, version
        definitions.install(kube.api, [definitions.only(each, version) for each in definitions.ours()])

    def whole(self, kind, spec, **more):
        spec = {"template": {"spec": spec}} if kind.endswith("Template") else spec
        found = {
            "apiVersion": f"{conversion.GROUP}/v1beta2",
            "kind": f"OpenStack{kind}",
            "metadata": {"name": "a"},
        }
        return conversion.convert({**found, "spec": spec, **more}, self.version)

    def path(self, found):
        return f"/apis/{found['apiVersion']}/namespaces/default/{found['kind'].lower()}s"

    def refusal(self, found, *, edit=False):
        """What the server says against it; empty if nothing."""
        path = self.path(found) + "/a" * edit
        if edit:
            found = {**found, "metadata": self.api.get(path)["metadata"]}
        reply = self.api.request(
            "PUT" if edit else "POST", f"{path}?dryRun=All&fieldValidation=Strict", found
        )
        assert reply.status in (200, 201, 422), reply.body
        return reply.body["message"] if reply.status == 422 else ""


@pytest.fixture(params=["v1beta1", "v1beta2"])
def admission(request, kube):
    return Admission(kube, request.param)


@pytest.mark.sandbox
def test_a_spec_that_cannot_work_is_refused_with_its_cause(admission):
    for kind, change, cause in WRONG:
        good = CLUSTER if "Cluster" in kind else SMALL
        assert admission.refusal(admission.whole(kind, good)) == ""
        assert cause in admission.refusal(admission.whole(kind, merged(good, change))), change


@pytest.mark.sandbox
def test_a_clusters_edit_is_refused_exactly_if_the_controller_would_not_apply_it(admission):
    def refusal(change):
        return admission.refusal(admission.whole("Cluster", merged(RUNNING, change)), edit=True)

    found = admission.whole("Cluster", RUNNING, status=STATUS)
    admission.api.post(admission.path(found), found)
    assert [refusal(change) for change in REFUSED] == [""] * len(REFUSED)
    admission.api.patch(admission.path(found) + "/a/status", {"status": found["status"]})

    recorded = {fields.PROVISIONED_AS: fields.fingerprint(OpenStackCluster(stored_spec=RUNNING).spec)}
    for change in ALLOWED + REFUSED:
        edited = OpenStackCluster(stored_spec=merged(RUNNING, change), stored_status=STATUS)
        edited.metadata.annotations.update(recorded)
        verdicts = ("after provisioning" in refusal(change), bool(fields.edited(edited)))
        assert verdicts == (change in REFUSED,) * 2, change


@pytest.mark.sandbox
def test_a_machine_and_a_server_can_be_corrected_until_they_run(admission):
    machine = admission.whole("Machine", SMALL)
    server = manifests.server("a", ID)
    has_run = {"status": {"addresses": [{"type": "InternalIP", "address": "10.0.0.5"}]}}
    for found, suffix, news in (
        (machine, "", {"spec": {"providerID": "openstack:///a"}}),
        (server, "/status", has_run),
    ):
        admission.api.post(admission.path(found), found)
        assert admission.refusal(merged(found, {"spec": {"tags": ["a"]}}), edit=True) == ""
        running = admission.api.patch(f"{admission.path(found)}/a{suffix}", news)
        assert "spec.tags cannot change" in admission.refusal(
            merged(running, {"spec": {"tags": ["a"]}}), edit=True
        )
        assert (
            admission.refusal(merged(running, {"spec": {"identityRef": CLOUD | {"name": "b"}}}), edit=True)
            == ""
        )


@pytest.mark.sandbox
def test_kubectl_explains_a_field(admission, kube):
    path = "openstackclusters.spec.managedSubnets.cidr"
    version = f"--api-version={conversion.GROUP}/{admission.version}"
    said = eventually(lambda: kube.kubectl("explain", path, version), "the API server to publish the schema")
    assert "Its address range. It cannot change after provisioning." in " ".join(said.split())


def test_every_field_has_a_description():
    for each in definitions.ours():
        for version in each["spec"]["versions"]:
            found = schemas.walk(version["schema"]["openAPIV3Schema"])
            assert [
                path for path, schema in found if path[-1:] != ("*",) and not schema.get("description")
            ] == []
