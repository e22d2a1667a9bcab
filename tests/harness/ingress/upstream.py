"""What octavia-ingress-controller leaves in a cloud, and how it shows that it is running."""

import asyncio
import hashlib
import itertools

from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12

from tests.harness import samples
from tests.harness.ingress.manifests import OLD_CLASS, PREFIX


def build(world, manifest, pair=None, *, group=False, published=True):
    """Applies the Ingress, and makes its resources one by one. Its backends name their ports by number."""
    project, spec, name = world.project, manifest["spec"], manifest["metadata"]["name"]
    stem, where = (
        f"kube_ingress_kubernetes_default_{name}",
        f"{name} in namespace default from cluster kubernetes",
    )
    description = f"Kubernetes Ingress {where}, version: 7"
    balancer = project.create(
        "loadbalancer", name=stem, description=description, vip_subnet_id=project.subnet_id
    )
    fields = {"protocol": "HTTP", "protocol_port": 80}
    if pair:
        ref = upload(world, f"{stem}_{spec['tls'][0]['secretName']}", pair)["secret_ref"]
        fields = {"protocol": "TERMINATED_HTTPS", "protocol_port": 443}
        fields |= {"default_tls_container_ref": ref, "sni_container_refs": [ref]}
    listener = project.create("listener", name=stem, loadbalancer_id=balancer["id"], **fields)

    pools = {}

    def pool(backend, **parent):
        service = backend["service"]
        text = f"{service['name']}+&ServiceBackendPort{{Name:,Number:{service['port']['number']},}}"
        if text not in pools:
            called = hashlib.sha256(text.encode()).hexdigest()
            pools[text] = project.create(
                "pool", name=called, protocol="HTTP", lb_algorithm="ROUND_ROBIN", **parent
            )
            port = world.service(service["name"])["spec"]["ports"][0]["nodePort"]
            for node in world.kube.list("Node"):
                member = {
                    "name": node["metadata"]["name"],
                    "address": node["status"]["addresses"][0]["address"],
                }
                project.create("member", pools[text]["id"], protocol_port=port, **member)
        return pools[text]["id"]

    if default := spec.get("defaultBackend"):
        pool(default, listener_id=listener["id"])
    for rule in spec.get("rules", ()):
        for path in rule["http"]["paths"]:
            target = pool(path["backend"], loadbalancer_id=balancer["id"])
            policy = project.create(
                "l7policy", listener_id=listener["id"], action="REDIRECT_TO_POOL", redirect_pool_id=target
            )
            if host := rule.get("host", "").replace(".", r"\."):
                value = f"^{host}(:{fields['protocol_port']})?$"
                project.create("l7rule", policy["id"], type="HOST_NAME", compare_type="REGEX", value=value)
            project.create(
                "l7rule", policy["id"], type="PATH", compare_type="STARTS_WITH", value=path["path"]
            )

    if group:
        about = f"Security group created for Ingress default/{name} from cluster kubernetes"
        made = project.create("security_group", name=stem, description=about)
        for port in (row for row in world.rows("port") if row["name"].startswith("node-")):
            project.update("port", port["id"], security_groups=[*port["security_groups"], made["id"]])
    address = balancer["vip_address"]
    if manifest["metadata"]["annotations"].get(PREFIX + "internal") == "false":
        floating = {"floating_network_id": project.external_network_id, "port_id": balancer["vip_port_id"]}
        about = f"Floating IP for Kubernetes ingress {where}"
        address = project.create("floatingip", description=about, **floating)["floating_ip_address"]
    world.kube.apply(manifest)
    if published:
        world.kube.patch(
            "Ingress", f"default/{name}", {"status": {"loadBalancer": {"ingress": [{"ip": address}]}}}
        )
    return balancer


def upload(world, name, pair):
    packed = pkcs12.serialize_key_and_certificates(
        None, pair.key, pair.chain[0], pair.chain[1:], NoEncryption()
    )
    return world.project.create("secret", name=name, **samples.binary(packed))


class Running:
    """It answers a new Ingress of its class, and any change to the annotations of one, with an Event.

    Another ends its sync, which has failed if the Ingress has changed meanwhile.
    """

    def __init__(self, world, sync=3):
        self._world, self._numbers, self._sync = world, itertools.count(), sync
        self.results = []
        world.kube.store.listeners.append(self._heard)
        for each in world.kube.list("Ingress"):
            self._announce(each)

    def stop(self):
        self._world.kube.store.listeners.remove(self._heard)

    def _heard(self, revision):
        old, new = (
            ((each or {}).get("metadata") or {}).get("annotations") for each in (revision.old, revision.new)
        )
        if revision.kind == "Ingress" and revision.new and old != new:
            asyncio.get_running_loop().call_later(0.5, self._announce, revision.new)

    def _announce(self, ingress):
        self._tell(ingress, "Updating")
        asyncio.get_running_loop().call_later(self._sync, self._finish, ingress)

    def _finish(self, ingress):
        if self._heard in self._world.kube.store.listeners:
            now = self._world.kube.get("Ingress", f"default/{ingress['metadata']['name']}")
            self.results.append("Updated" if now["metadata"] == ingress["metadata"] else "Failed")
            self._tell(ingress, self.results[-1])

    def _tell(self, ingress, reason):
        meta = ingress["metadata"]
        if OLD_CLASS.items() <= meta["annotations"].items():
            self._world.kube.apply(
                {
                    "apiVersion": "v1",
                    "kind": "Event",
                    "metadata": {"name": f"{meta['name']}.{id(self)}.{next(self._numbers)}"},
                    "involvedObject": {"kind": "Ingress", "namespace": "default", "name": meta["name"]},
                    "source": {"component": "openstack-ingress-controller"},
                    "type": "Normal",
                    "reason": reason,
                    "message": "",
                }
            )
