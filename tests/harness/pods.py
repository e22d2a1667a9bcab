"""Stands in for the kubelets and the EndpointSlice controller, which the model of Kubernetes lacks."""

import asyncio
import itertools
from collections import defaultdict

SERVICE_GATE, INGRESS_GATE = "moorage/service-ready", "moorage/ingress-ready"
PODS = {"moorage/members": "pods"}
ROUTED = {"type": "NetworkUnavailable", "status": "False", "reason": "RouteCreated"}


def condition(pod, type):
    return next((each for each in pod.get("status", {}).get("conditions", ()) if each["type"] == type), {})


def is_ready(pod):
    gates = [each["conditionType"] for each in pod["spec"].get("readinessGates", ())]
    return all(condition(pod, type).get("status") == "True" for type in ("ContainersReady", *gates))


class Workloads:
    """Pods are called APP-NUMBER, and have the label `app`."""

    def __init__(self, kube):
        self._kube = kube
        self._numbers = itertools.count(1)
        self._is_due = False
        kube.store.listeners.append(self._on_revision)

    def route_pods(self):
        """Says on each Node what the route controller would."""
        for node in self._kube.list("Node"):
            self._kube.patch(
                "Node",
                node["metadata"]["name"],
                {"status": {"conditions": [*node["status"]["conditions"], ROUTED]}},
            )

    def start(self, app, *, namespace="default", gates=(), port=8080, ready=True, node="node-1"):
        """Returns the new Pod's key. `port` is the number of its port `http`."""
        number = next(self._numbers)
        spec = {
            "nodeName": node,
            "readinessGates": [{"conditionType": each} for each in gates],
            "containers": [{"ports": [{"name": "http", "containerPort": port}] if port else []}],
        }
        status = {
            "podIPs": [
                {"ip": f"10.244.{number // 250}.{number % 250 + 1}"},
                {"ip": f"fd00:10:244::{number:x}"},
            ],
            "conditions": [{"type": "ContainersReady", "status": str(ready)}],
        }
        metadata = {
            "name": f"{app}-{number}",
            "namespace": namespace,
            "labels": {"app": app},
            "finalizers": ["test/running"],
        }
        self._kube.apply(
            {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}
        )
        return f"{namespace}/{app}-{number}"

    def terminate(self, key):
        self._kube.delete("Pod", key)

    def remove(self, key):
        self.terminate(key)
        self._kube.patch("Pod", key, {"metadata": {"finalizers": None}})

    def is_ready(self, key):
        return is_ready(self._kube.get("Pod", key))

    def _on_revision(self, revision):
        if revision.kind in ("Pod", "Service") and not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_later(0.01, self._write_slices)

    def _write_slices(self):
        self._is_due = False
        objects = self._kube.store.objects
        wanted = {
            f"{each['metadata']['namespace']}/{each['metadata']['name']}": each
            for service in objects["Service"].values()
            for each in self._slices(service)
        }
        for manifest in wanted.values():
            self._kube.apply(manifest)
        for key in [key for key in objects["EndpointSlice"] if key not in wanted]:
            self._kube.delete("EndpointSlice", key)

    def _slices(self, service):
        """One for each family and each set of ports that its Pods have."""
        meta, spec, alike = service["metadata"], service["spec"], defaultdict(list)
        for pod in self._kube.store.objects["Pod"].values() if spec.get("selector") else ():
            if (pod["metadata"]["namespace"], pod["metadata"]["labels"]) != (
                meta["namespace"],
                spec["selector"],
            ):
                continue
            named = {each["name"]: each["containerPort"] for each in pod["spec"]["containers"][0]["ports"]}
            numbers = (
                (each.get("name", ""), named.get(each["targetPort"], each["targetPort"]))
                for each in spec["ports"]
            )
            ports = tuple(each for each in numbers if isinstance(each[1], int))
            ending = "deletionTimestamp" in pod["metadata"]
            for family in spec["ipFamilies"]:
                alike[family, ports].append(
                    {
                        "addresses": [pod["status"]["podIPs"][family == "IPv6"]["ip"]],
                        "conditions": {
                            "ready": is_ready(pod) and not ending,
                            "serving": is_ready(pod),
                            "terminating": ending,
                        },
                        "targetRef": {"kind": "Pod", "name": pod["metadata"]["name"]},
                        "nodeName": pod["spec"]["nodeName"],
                    }
                )
        for (family, ports), endpoints in alike.items():
            name = "-".join([meta["name"], family.lower(), *(str(number) for _, number in ports)])
            yield {
                "apiVersion": "discovery.k8s.io/v1",
                "kind": "EndpointSlice",
                "metadata": {
                    "name": name,
                    "namespace": meta["namespace"],
                    "labels": {"kubernetes.io/service-name": meta["name"]},
                },
                "addressType": family,
                "ports": [{"name": name, "port": number} for name, number in ports],
                "endpoints": endpoints,
            }
