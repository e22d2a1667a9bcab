"""The two shapes, the CRDs that describe them, and the webhook between them."""

import re

import pytest
import yaml
from aiohttp.test_utils import TestClient, TestServer

from moorage.frontends.clusterapi import webhook
from moorage.frontends.clusterapi.api import crds, fields
from moorage.frontends.clusterapi.api.conversion import GROUP, convert
from moorage.frontends.clusterapi.api.objects import OpenStackCluster
from tests.harness.clusterapi import definitions
from tests.harness.clusterapi.world import Management
from tests.harness.deploy import CHART, ROOT

OLD_MACHINE = {"flavor": "small", "image": {"id": "i"}, "ports": [{"disablePortSecurity": True}, {}]}
NEW_MACHINE = {
    "flavor": {"filter": {"name": "small"}},
    "image": {"id": "i"},
    "ports": [{"enablePortSecurity": False}, {}],
}
RULES = [{"name": "any", "direction": "ingress"}]
OLD_CLUSTER = {
    "identityRef": {"name": "cloud", "cloudName": "openstack"},
    "apiServerFixedIP": "10.6.0.9",
    "apiServerFloatingIP": "203.0.113.9",
    "apiServerPort": 443,
    "disableAPIServerFloatingIP": False,
    "apiServerLoadBalancer": {"enabled": True, "allowedCIDRs": ["192.0.2.0/24"]},
    "disableExternalNetwork": True,
    "disablePortSecurity": True,
    "networkMTU": 1400,
    "externalRouterIPs": [{"subnet": {"id": "s"}}],
    "managedSecurityGroups": {"allowAllInClusterTraffic": False, "allNodesSecurityGroupRules": RULES},
    "bastion": {"spec": OLD_MACHINE},
}
NEW_CLUSTER = {
    "identityRef": {"name": "cloud", "cloudName": "openstack"},
    "apiServer": {
        "fixedIP": "10.6.0.9",
        "floatingIP": "203.0.113.9",
        "port": 443,
        "enableFloatingIP": True,
        "managedLoadBalancer": {"enabled": True, "allowedCIDRs": ["192.0.2.0/24"]},
    },
    "enableExternalNetwork": False,
    "managedNetwork": {"enablePortSecurity": False, "mtu": 1400},
    "managedRouter": {"externalIPs": [{"subnet": {"id": "s"}}]},
    "managedSecurityGroups": {"allowAllInClusterTraffic": False, "clusterNodesSecurityGroupRules": RULES},
    "bastion": {"spec": NEW_MACHINE},
}
PAIRS = [
    ("OpenStackCluster", OLD_CLUSTER, NEW_CLUSTER),
    ("OpenStackMachine", OLD_MACHINE, NEW_MACHINE),
    ("OpenStackMachine", {"flavorID": "7"}, {"flavor": {"id": "7"}}),
    ("OpenStackClusterTemplate", {"template": {"spec": OLD_CLUSTER}}, {"template": {"spec": NEW_CLUSTER}}),
    ("OpenStackMachineTemplate", {"template": {"spec": OLD_MACHINE}}, {"template": {"spec": NEW_MACHINE}}),
]


def whole(kind, version, **parts):
    return {"apiVersion": f"{GROUP}/{version}", "kind": kind, "metadata": {"name": "a"}, **parts}


def paths(schema, prefix=""):
    """{path: type}"""
    found = {prefix: schema.get("type")}
    for name, each in schema.get("properties", {}).items():
        found |= paths(each, f"{prefix}.{name}")
    for each in filter(None, (schema.get("items"), schema.get("additionalProperties"))):
        found |= paths(each, f"{prefix}.*")
    return found


def schemas(definitions):
    return {
        (each["spec"]["names"]["kind"], version["name"]): version["schema"]["openAPIV3Schema"]
        for each in definitions
        for version in each["spec"]["versions"]
    }


def fits(value, schema):
    if isinstance(value, dict):
        return all(
            name in schema["properties"] and fits(v, schema["properties"][name]) for name, v in value.items()
        )
    if isinstance(value, list):
        return all(fits(each, schema["items"]) for each in value)
    return schema["type"] == {str: "string", int: "integer", bool: "boolean"}[type(value)]


@pytest.mark.parametrize(("kind", "old", "new"), PAIRS)
def test_each_shape_becomes_the_other_and_fits_its_definition(kind, old, new):
    assert convert(whole(kind, "v1beta1", spec=old), "v1beta2") == whole(kind, "v1beta2", spec=new)
    assert convert(whole(kind, "v1beta2", spec=new), "v1beta1") == whole(kind, "v1beta1", spec=old)
    described = schemas(crds.definitions({}))
    assert fits({"spec": old}, described[kind, "v1beta1"])
    assert fits({"spec": new}, described[kind, "v1beta2"])
    assert not fits({"spec": old}, described[kind, "v1beta2"])


def test_of_a_flavors_name_and_id_the_id_wins():
    old = whole("OpenStackMachine", "v1beta1", spec={"flavor": "small", "flavorID": "7"})
    assert convert(old, "v1beta2")["spec"] == {"flavor": {"id": "7"}}


def test_an_old_status_gets_what_the_new_shape_requires():
    status = {
        "ready": True,
        "failureReason": "UpdateError",
        "failureDomains": {"b": {}, "a": {"controlPlane": True}},
        "conditions": [{"type": "Ready", "status": "True", "severity": ""}],
    }
    assert convert(whole("OpenStackCluster", "v1beta1", status=status), "v1beta2")["status"] == {
        "initialization": {"provisioned": True},
        "failureDomains": [{"name": "a", "controlPlane": True}, {"name": "b"}],
        "conditions": [{"type": "Ready", "status": "True", "reason": "NoReasonReported", "message": ""}],
    }


def test_a_templates_metadata_survives_the_shape_that_has_no_place_for_it():
    spec = {"template": {"metadata": {"labels": {"a": "b"}}, "spec": NEW_CLUSTER}}
    old = convert(whole("OpenStackClusterTemplate", "v1beta2", spec=spec), "v1beta1")
    assert "metadata" not in old["spec"]["template"]
    assert convert(old, "v1beta2")["spec"] == spec


def test_the_chart_carries_the_definitions_that_our_types_give():
    assert (CHART / "templates/cluster-api-crds.yaml").read_text() == crds.chart_template()


def test_the_charts_definitions_name_its_webhook():
    chart = definitions.chart()
    names = {(each["kind"], each["metadata"]["name"]) for each in chart.objects}
    found = [each for each in chart.objects if "conversion" in each.get("spec", {})]
    assert len(found) == 4
    for each in found:
        service = each["spec"]["conversion"]["webhook"]["clientConfig"]["service"]
        assert {("Service", service["name"]), ("Certificate", service["name"])} <= names
        assert each["metadata"]["annotations"]["cert-manager.io/inject-ca-from"] == f"infra/{service['name']}"


async def test_the_charts_rights_are_enough():
    async with Management(rules=definitions.chart().rights()) as world:
        await world.build("cp-1")
        await world.leaves_nothing()


@definitions.needs_capos
def test_our_definitions_have_every_spec_field_of_capos():
    theirs = schemas(definitions.capos())
    for key, ours in schemas(crds.definitions({})).items():
        assert (
            paths(theirs[key]["properties"]["spec"]).items() <= paths(ours["properties"]["spec"]).items()
        ), key
        if "status" in ours["properties"] and "Template" not in key[0]:
            assert (
                paths(ours["properties"]["status"]).items()
                <= paths(theirs[key]["properties"]["status"]).items()
            )


async def ask(client, path, **request):
    reply = await client.post(
        path, json={"apiVersion": "v", "kind": "Review", "request": {"uid": "u", **request}}
    )
    response = (await reply.json())["response"]
    assert response["uid"] == "u"
    return response


@pytest.mark.sockets
async def test_the_webhook_converts_validates_and_refuses_what_it_cannot_read():
    async with TestClient(TestServer(webhook.application(), host="127.0.0.1")) as client:
        old, new = (
            whole("OpenStackCluster", "v1beta1", spec=OLD_CLUSTER),
            whole("OpenStackCluster", "v1beta2", spec=NEW_CLUSTER),
        )
        wanted = new["apiVersion"]
        response = await ask(client, "/convert", desiredAPIVersion=wanted, objects=[old, new])
        assert (response["result"], response["convertedObjects"]) == ({"status": "Success"}, [new, new])
        for odd in ({"kind": "Pod"}, {**old, "spec": {"bastion": {"spec": {"ports": 1}}}}):
            response = await ask(client, "/convert", desiredAPIVersion=wanted, objects=[odd])
            assert response["result"]["status"] == "Failure"
        assert (await client.post("/convert", data=b"{")).status == 400

        recorded = fields.fingerprint(OpenStackCluster(stored_spec=NEW_CLUSTER).spec)
        new["metadata"]["annotations"] = {fields.PROVISIONED_AS: recorded}
        path = "/validate-infrastructure-cluster-x-k8s-io-v1beta2-openstackcluster"
        for edit, allowed in (({"tags": ["a"]}, True), ({"apiServer": {}}, False)):
            response = await ask(client, path, oldObject=new, object={**new, "spec": NEW_CLUSTER | edit})
            assert response["allowed"] is allowed
        assert "spec.apiServer" in response["status"]["message"]


def test_the_manuals_example_fits_the_definitions():
    (text,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/cluster-api.md").read_text(), re.DOTALL)
    described = schemas(crds.definitions({}))
    fitting = [
        fits({"spec": each["spec"]}, described[each["kind"], "v1beta2"]) for each in yaml.safe_load_all(text)
    ]
    assert fitting == [True, True]
