"""Leaves in the two models what OCCM leaves of a Service. test_upstream.py shows the same with OCCM itself."""

from tests.fakes.kube import service
from tests.harness.services import INTERNAL, PREFIX
from tests.harness.world import World

FINALIZER = "service.kubernetes.io/load-balancer-cleanup"
TIMEOUTS = {"timeout_client_data": 50000, "timeout_member_connect": 5000, "timeout_member_data": 50000}


class OccmWorld(World):
    def __init__(self, profile="amphora", **more):
        super().__init__(profile, running=False, **more)

    def served(self, name, port=80, *, on=None, legacy=False, internal=False, group=False, **fields):
        """Adds a Service of one port, with a load balancer of its own or `on` another's, and returns that."""
        annotations = fields.pop("annotations", {})
        if internal:
            annotations[INTERNAL] = "true"
        self.kube.apply(service(name, [port], annotations=annotations, **fields))
        stored, tag = self.service(name), f"kube_service_kubernetes_default_{name}"
        uid, node_port = stored["metadata"]["uid"], stored["spec"]["ports"][0]["nodePort"]
        called = ("a" + uid.replace("-", ""))[:32] if legacy else tag

        balancer = on or self._balancer(name, called, internal)
        self.project.update("loadbalancer", balancer["id"], tags=[*balancer["tags"], tag])
        self._listener(balancer, called, [] if legacy else [tag], port, node_port)
        if group:
            self._group(f"lb-sg-{uid}-default-{name}", node_port)

        floating = self.cloud.rows("floatingip", port_id=balancer["vip_port_id"])
        address = floating[0]["floating_ip_address"] if floating else balancer["vip_address"]
        written = {f"{PREFIX}load-balancer-id": balancer["id"], f"{PREFIX}load-balancer-address": address}
        self.kube.patch(
            "Service",
            f"default/{name}",
            {
                "metadata": {"finalizers": [FINALIZER], "annotations": {} if legacy else written},
                "status": {"loadBalancer": {"ingress": [{"ip": address, "ipMode": "VIP"}]}},
            },
        )
        return balancer

    def deleted_by_occm(self, name):
        """Deletes one of several Services on a load balancer, as OCCM does."""
        tag = f"kube_service_kubernetes_default_{name}"
        (listener,) = [row for row in self.rows("listener") if tag in row["tags"]]
        balancer = listener.root()
        self.project.delete("pool", listener["default_pool_id"])
        self.project.delete("listener", listener["id"])
        self.project.update("loadbalancer", balancer["id"], tags=[t for t in balancer["tags"] if t != tag])
        self.kube.patch("Service", f"default/{name}", {"metadata": {"finalizers": None}})
        self.kube.delete("Service", f"default/{name}")

    def _balancer(self, name, called, internal):
        project, description = (
            self.project,
            f"Kubernetes external service default/{name} from cluster kubernetes",
        )
        row = project.create(
            "loadbalancer", name=called, description=description, vip_subnet_id=project.subnet_id
        )
        if not internal:
            project.create(
                "floatingip",
                floating_network_id=project.external_network_id,
                port_id=row["vip_port_id"],
                description=f"Floating IP for {description}",
            )
        return row

    def _listener(self, balancer, called, tags, port, node_port):
        create = self.project.create
        listener = create(
            "listener",
            loadbalancer_id=balancer["id"],
            name=f"listener_0_{called}",
            protocol="TCP",
            protocol_port=port,
            connection_limit=-1,
            allowed_cidrs=["0.0.0.0/0"],
            tags=tags,
            **TIMEOUTS,
        )
        fields = {"name": f"pool_0_{called}", "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"}
        pool = create("pool", listener_id=listener["id"], **fields)
        for node in self.kube.list("Node"):
            name, address = node["metadata"]["name"], node["status"]["addresses"][0]["address"]
            fields = {"protocol_port": node_port, "subnet_id": self.project.subnet_id}
            create("member", pool["id"], name=name, address=address, **fields)

    def _group(self, name, node_port):
        project = self.project
        group = project.create("security_group", name=name, description="Security Group for a Service")
        for rule in group.below("security_group_rule"):
            project.delete("security_group_rule", rule["id"])
        project.create(
            "security_group_rule",
            security_group_id=group["id"],
            direction="ingress",
            protocol="tcp",
            port_range_min=node_port,
            port_range_max=node_port,
            remote_ip_prefix=self.cloud.row("subnet", project.subnet_id)["cidr"],
        )
        for port in self.rows("port"):
            if port["name"].startswith("node-"):
                project.update("port", port["id"], security_groups=[*port["security_groups"], group["id"]])

    async def take_over(self):
        self.start()
        await self.settle()

    async def delete(self, *names):
        for name in names:
            self.kube.delete("Service", f"default/{name}")
        await self.until(lambda: not any(map(self.service, names)))
