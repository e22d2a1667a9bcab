"""Pods as the members of a Service's pools, and the gate that holds their rollout."""

import pytest

from moorage.plan import planner
from tests.fakes.kube import OCCM_RULES, POD_RULES, service
from tests.harness.pods import PODS, SERVICE_GATE, Workloads, condition
from tests.harness.services import GROUPS, OVN, delete, edit, reports, serve, warned
from tests.harness.world import World

HTTP = {"name": "web", "port": 80, "targetPort": "http"}
WEB = {"selector": {"app": "web"}, "annotations": PODS}


class PodWorld(World):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **{"rules": OCCM_RULES | POD_RULES, **options})
        self.pods = Workloads(self.kube)

    def members(self):
        return sorted((row["name"], row["protocol_port"]) for row in self.rows("member"))

    def opened(self):
        return sorted(
            row["port_range_min"] for row in self.rows("security_group_rule") if row["port_range_min"]
        )


async def test_ready_pods_are_members_at_their_own_ports_with_a_monitor_and_a_group_on_their_nodes():
    async with PodWorld(conf=GROUPS) as world:
        drained = world.add_node(labels={"node.kubernetes.io/exclude-from-external-load-balancers": ""})
        old, new = world.pods.start("web"), world.pods.start("web", port=9090, node=drained)
        world.pods.start("web", ready=False)
        world.pods.start("web", port=None)
        await serve(world, ports=[HTTP], **WEB)
        assert world.members() == [(old, 8080), (new, 9090)] and world.cloud.cycle_count() == 1
        assert world.one("healthmonitor")["type"] == "TCP" and warned(world, "PodsNotRouted")
        assert world.opened() == [8080, 9090]
        assert len(world.project.rows("port", name=drained)[0]["security_groups"]) == 2

        world.pods.remove(old)
        await world.settle()
        assert (world.members(), world.opened()) == ([(new, 9090)], [9090]) and not warned(
            world, "DriftRepaired"
        )
        await delete(world)
        assert world.leftovers() == []


async def test_a_terminating_pod_stays_only_while_no_other_is_ready():
    async with PodWorld() as world:
        first = world.pods.start("web")
        await serve(world, ports=[HTTP], **WEB)
        world.pods.terminate(first)
        await world.settle()
        assert world.members() == [(first, 8080)]
        second = world.pods.start("web")
        await world.settle()
        assert world.members() == [(second, 8080)]


async def test_a_service_goes_from_nodes_to_pods_and_back_with_its_port_always_open():
    async with PodWorld(conf=GROUPS) as world:
        pod = world.pods.start("web")
        await serve(world, ports=[HTTP], selector={"app": "web"}, externalTrafficPolicy="Local")
        nodes, closed = world.members(), []
        world.cloud.after.append(
            lambda call: closed.extend({port for _, port in world.members()} - set(world.opened()))
        )
        for choice, members in (("Pods", [(pod, 8080)]), ("nodes", nodes)):
            world.annotate("web", {"moorage/members": choice})
            await world.settle()
            assert world.members() == members
            assert world.one("healthmonitor")["type"] == ("TCP" if choice == "Pods" else "HTTP")
        assert closed == []


async def test_a_port_without_a_node_port_gets_pods_only_where_they_are_routed():
    async with PodWorld() as world:
        pod = world.pods.start("web")
        world.kube.apply(service("web", [HTTP], selector={"app": "web"}, allocateLoadBalancerNodePorts=False))
        await reports(world, "NoNodePort")
        world.pods.route_pods()
        await world.until(lambda: world.address("web"))
        assert world.members() == [(pod, 8080)]


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"rules": OCCM_RULES}, "KubernetesRefused"), ({"profile": "ovn", "conf": OVN}, "Unsupported")],
)
async def test_a_service_that_cannot_have_pods_keeps_its_nodes_and_says_why(options, reason):
    async with PodWorld(**options) as world:
        world.pods.start("web")
        await serve(world, ports=[HTTP], selector={"app": "web"})
        before = world.members()
        world.annotate("web", PODS)
        await reports(world, reason)
        assert world.members() == before


async def test_a_gate_opens_after_the_monitor_has_had_its_say_in_every_pool():
    async with PodWorld() as world:
        await serve(world, ports=[HTTP, {**HTTP, "name": "other", "port": 81}], **WEB)
        pod = world.pods.start("web", gates=[SERVICE_GATE])
        await world.until(lambda: len(world.members()) == 2 and not world.cloud.busy())
        world.rows("member")[1]["operating_status"] = "ERROR"
        await world.wait(400)
        assert "It is ERROR in a pool" in condition(world.kube.get("Pod", pod), SERVICE_GATE)["message"]
        assert [event["reason"] for event in world.kube.events(pod)] == ["AwaitingPools"]
        world.rows("member")[1]["operating_status"] = "ONLINE"
        await world.until(lambda: world.pods.is_ready(pod), 15)

        second = world.pods.start("web", gates=[SERVICE_GATE])
        await world.wait(18)
        assert len(world.members()) == 4 and not world.pods.is_ready(second)
        await world.until(lambda: world.pods.is_ready(second), 15)


async def test_a_gate_that_no_pool_needs_opens_and_one_of_another_controller_is_left_to_that():
    async with PodWorld() as world:
        await serve(world, ports=[HTTP], selector={"app": "web"})
        world.kube.apply(
            service("theirs", [HTTP], selector={"app": "theirs"}, loadBalancerClass="other/class")
        )
        await world.restart()
        pods = [world.pods.start(app, gates=[SERVICE_GATE]) for app in ("web", "alone", "theirs")]
        await world.wait(5)
        assert list(map(world.pods.is_ready, pods)) == [True, True, False]


async def test_a_pod_that_waits_for_somebody_elses_gate_is_no_member():
    async with PodWorld() as world:
        world.pods.start("web", gates=[SERVICE_GATE, "example.com/warm"])
        await serve(world, ports=[HTTP], **WEB)
        assert world.members() == []


async def test_a_removal_goes_before_other_work():
    async with PodWorld() as world:
        leaving, _ = world.pods.start("web"), world.pods.start("web")
        ports = [{**HTTP, "name": f"p{number}", "port": number} for number in (80, 81)]
        await serve(world, ports=ports, **WEB)
        await world.crash()
        edit(world, ports=[{**HTTP, "name": "new", "port": 79}, *ports], sessionAffinity="ClientIP")
        world.pods.terminate(leaving)
        await world.wait(1)
        world.cloud.forget()
        world.start()
        await world.settle()
        assert [call.parts[-1] for call in world.cloud.writes()[:2]] == ["members"] * 2


async def test_one_pod_among_many_services_has_only_its_own_planned(monkeypatch):
    async with PodWorld(resync_period=3600) as world:
        for number in range(20):
            world.kube.apply(service(f"s{number}", [HTTP], selector={"app": f"s{number}"}, annotations=PODS))
        await world.settle()
        planned, plan = set(), planner.plan
        monkeypatch.setattr(
            planner, "plan", lambda stack, *rest: planned.add(stack.owner.label) or plan(stack, *rest)
        )
        world.cloud.forget()
        world.pods.start("s7")
        await world.settle()
        assert (planned, world.cloud.cycle_count()) == ({"Service default/s7"}, 1)
