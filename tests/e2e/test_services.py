"""The real controller, as a process, between a real API server and real OpenStack."""

import uuid

import pytest

from moorage.sandbox.traffic import visit
from tests.fakes.kube import service
from tests.harness import samples
from tests.harness.e2e import eventually
from tests.harness.services import INTERNAL, noted

pytestmark = pytest.mark.sandbox


def test_a_service_from_its_first_cycle_to_nothing_left(cluster, project, kube):
    project.add_nodes(kube, 10)
    cluster.configure("create-monitor=true")
    controller = cluster.start()
    kube.apply(
        service(
            "web", [80, (53, "UDP"), (99, "SCTP")], externalTrafficPolicy="Local", sessionAffinity="ClientIP"
        )
    )
    address = cluster.address("web")
    assert project.cycles() == 1
    (floating,) = project.api.neutron.get("/floatingips")["floatingips"]
    (balancer,) = cluster.listed("loadbalancers")
    assert (floating["floating_ip_address"], floating["port_id"]) == (address, balancer["vip_port_id"])
    pools = cluster.listed("pools")
    assert [len(cluster.members(pool)) for pool in pools] == [10, 10, 10]
    assert len(cluster.listed("healthmonitors")) == 3

    # A restart and its resyncs write nothing.
    assert controller.stop() == 0
    project.forget_calls()
    controller = cluster.start("--resync-period=2s")
    cluster.resync()
    assert project.writes() == []

    project.add_nodes(kube, 1)
    eventually(lambda: project.cycles() == 3)
    project.settle()
    cluster.resync()
    batches = sorted(f"PUT /v2.0/lbaas/pools/{pool['id']}/members" for pool in pools)
    assert sorted(f"{call.method} {call.path}" for call in project.writes()) == batches
    assert [len(cluster.members(pool)) for pool in pools] == [11, 11, 11]

    cluster.patch("web", {"spec": {"type": "ClusterIP"}})
    eventually(lambda: not cluster.get("web")["metadata"].get("finalizers"))
    assert project.leftovers() == []
    assert cluster.warnings("web") == [] and "Traceback" not in controller.output


def test_wrong_settings_open_nothing_and_hold_back_only_what_depends_on_them(cluster, project, kube):
    def listeners():
        return sorted((row["protocol_port"], row["protocol"]) for row in cluster.listed("listeners"))

    def upload(**fields):
        return project.api.barbican.post("/secrets", {**samples.bundle(), **fields})["secret_ref"]

    def annotate(**given):
        cluster.patch("web", {"metadata": {"annotations": noted(**given)}})

    project.add_nodes(kube, 2)
    cluster.configure()
    cluster.start()
    kube.apply(service("web", [80, 443], externalTrafficPolicy="Local", annotations={INTERNAL: "True"}))
    assert cluster.address("web") == cluster.listed("loadbalancers")[0]["vip_address"]
    assert [row["type"] for row in cluster.listed("healthmonitors")] == ["HTTP", "HTTP"]
    serving = [row["default_pool_id"] for row in cluster.listed("listeners")]

    annotate(default_tls_container_ref=upload(name="kube_ingress_kubernetes_other_shop_tls"))
    cluster.warned("web", "a key of another namespace")
    annotate(default_tls_container_ref=upload(payload="bm8gYnVuZGxl"), subnet_id=str(uuid.uuid4()))
    cluster.warned("web", "Refused: Could not create listener moorage-trial")
    dead = kube.api.get("/api/v1/nodes")["items"][0]["metadata"]["name"]
    kube.kubectl("taint", "node", dead, "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute")
    eventually(
        lambda: [len(cluster.members({"id": id})) for id in serving] == [1, 1], "the dead Node to leave"
    )
    assert listeners() == [(80, "TCP"), (443, "TCP")]

    annotate(default_tls_container_ref=upload())
    eventually(
        lambda: listeners() == [(80, "TERMINATED_HTTPS"), (443, "TERMINATED_HTTPS")], "both ports to end TLS"
    )
    cluster.delete("web")


def test_refusals_are_outlasted_and_explained(cluster, project, kube):
    project.add_nodes(kube, 1)
    cluster.configure()
    cluster.start()
    kube.apply(service("web"))
    cluster.address("web")
    (pool,) = cluster.listed("pools")

    project.fault("busy", path=pool["id"])
    project.add_nodes(kube, 1)
    cluster.warned("web", "Busy")
    kube.apply(service("other", annotations={INTERNAL: "true"}))
    cluster.address("other")  # while `web` is still being refused
    project.fault("busy-500", path=pool["id"], times=1)
    project.clear_faults("busy")
    eventually(lambda: len(cluster.members(pool)) == 2)
    assert {409, 500} <= {call.status for call in project.writes()}
    project.settle()

    project.fault("delete-500", effect=False, times=1)
    project.fault("delete-500", times=1)
    cluster.delete("web")
    assert cluster.warned("web", "500")

    (balancer,) = cluster.listed("loadbalancers")
    cluster.octavia.delete(f"/loadbalancers/{balancer['id']}?cascade=true")
    project.settle()
    cluster.delete("other")
    assert project.leftovers() == []


def test_forwarded_traffic_port_edits_and_sharing(cluster, project, kube, backends):
    """The cases of OCCM's own end-to-end suite: basic, forwarded, port update, shared and user-made."""
    project.carry_traffic()
    nodes = project.add_nodes(kube, 1)
    cluster.configure("manage-security-groups=true")
    cluster.start()

    def answer(name, address, port):
        backends.serve(name, nodes, cluster.get(name)["spec"]["ports"][0]["nodePort"])
        return eventually(lambda: reach(address, port), f"an answer from {name}")

    def reach(address, port):
        try:
            reply = visit(address, project.port(port), "/")
        except OSError:
            return None
        return reply.seen if reply.status == 200 else None

    def ports(id):
        return sorted(row["protocol_port"] for row in cluster.listed("listeners", loadbalancer_id=id))

    kube.apply(service("first", [80, 81], annotations=noted(x_forwarded_for="true")))
    address = cluster.address("first")
    assert "x-forwarded-for" in map(str.lower, answer("first", address, 80)["headers"])
    id = cluster.get("first")["metadata"]["annotations"]["loadbalancer.openstack.org/load-balancer-id"]

    kept = {**cluster.get("first")["spec"]["ports"][0], "nodePort": 31999}
    cluster.patch("first", {"spec": {"ports": [kept]}})
    eventually(lambda: ports(id) == [80] and len(cluster.listed("pools")) == 1)
    (pool,) = cluster.listed("pools")
    eventually(lambda: [row["protocol_port"] for row in cluster.members(pool)] == [31999])

    kube.apply(service("clash", [80], annotations=noted(load_balancer_id=id)))
    assert cluster.warned("clash", "PortConflict")
    kube.apply(service("second", [8080], annotations=noted(load_balancer_id=id)))
    assert cluster.address("second") == address
    cluster.delete("clash", "first")
    assert ports(id) == [8080] and answer("second", address, 8080)["name"] == "second"
    cluster.delete("second")
    assert project.leftovers() == []

    made = cluster.octavia.post(
        "/loadbalancers", {"loadbalancer": {"name": "mine", "vip_subnet_id": project.subnet_id}}
    )
    theirs = made["loadbalancer"]
    kube.apply(service("guest", [80], annotations={INTERNAL: "true", **noted(load_balancer_id=theirs["id"])}))
    assert cluster.address("guest") == theirs["vip_address"]
    cluster.delete("guest")
    (left,) = cluster.listed("loadbalancers")
    assert (left["listeners"], left["pools"], list(filter(None, left["tags"]))) == ([], [], [])


def test_sigkill_after_each_write_leaves_no_duplicate_and_no_leak(cluster, project, kube):
    project.add_nodes(kube, 1)
    cluster.configure("manage-security-groups=true")

    def crash_after_each_write(finished):
        """Each controller lives until the cloud has carried out one write of it, and never hears the reply."""
        while True:
            project.hold_write(1)
            controller = cluster.start()
            eventually(lambda: project.holding() or finished(), "a write, or the end")
            controller.kill()
            crashed = project.holding()
            project.clear_faults()
            if not crashed:
                return
            crashes.append(controller)

    crashes = []
    kube.apply(service("web"))
    crash_after_each_write(
        lambda: cluster.get("web")["status"]["loadBalancer"] and is_ready(cluster.get("web"))
    )
    kinds = sorted(line.split()[0] for line in project.leftovers() if "lb-" not in line or "lb-sg" in line)
    assert kinds == ["floatingip", "loadbalancer", "port", "security_group"]

    project.add_nodes(kube, 1)
    (pool,) = cluster.listed("pools")
    crash_after_each_write(lambda: len(cluster.members(pool)) == 2)
    kube.kubectl("delete", "service", "web", "--wait=false")
    crash_after_each_write(lambda: cluster.get("web") is None)
    assert project.leftovers() == [] and len(crashes) >= 8


def is_ready(found):
    return any(each["status"] == "True" for each in found["status"].get("conditions", ()))


def test_without_reader_nothing_is_made_and_an_event_names_the_role(cluster, project, kube):
    project.add_nodes(kube, 1)
    project.use(project.application_credential(reader=False))
    for name in ("first", "second"):
        controller = cluster.start()
        kube.apply(service(name))
        assert cluster.warned(name, "reader")
        controller.kill()
    assert project.writes() == [] and project.leftovers() == []


def test_mistakes_get_one_clear_message_and_delete_nothing(cluster, project, kube):
    project.add_nodes(kube, 1)
    good, secret = project.cloud_conf.read_text(), project.auth["password"]
    controller = cluster.start()
    kube.apply(service("web", annotations={INTERNAL: "true"}))
    cluster.address("web")
    made = project.leftovers()
    cluster.patch("web", {"metadata": {"annotations": noted(**{"class": "gold"})}})
    assert len(cluster.warned("web", "no class 'gold'")) == 1
    cluster.patch("web", {"metadata": {"annotations": noted(**{"class": None})}})
    runs = [controller]
    assert controller.stop() == 0

    project.cloud_conf.write_text(good.replace("subnet-id", "subnet_id"))
    runs.append(cluster.start())
    assert runs[-1].wait() == 1
    (message,) = runs[-1].output.splitlines()
    assert "line" in message and "cloud.conf" in message

    for wrong, cause in (
        (good.replace(secret, f"x{secret}"), "LoginFailed"),
        (good.replace(project.auth_url, "http://127.0.0.1:9/v3"), "connect"),
    ):
        project.cloud_conf.write_text(wrong)
        runs.append(cluster.start())
        assert len(cluster.warned("web", cause)) == 1
        assert runs[-1].stop() == 0

    said = "".join(run.output for run in runs) + "".join(cluster.warnings("web"))
    assert "Traceback" not in said and secret not in said
    assert project.leftovers() == made and cluster.address("web")
