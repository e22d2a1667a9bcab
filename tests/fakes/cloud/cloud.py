"""The model cloud's services put together, and the handles that a test has on them."""

import random
from collections import Counter

from tests.fakes.cloud import work
from tests.fakes.cloud.barbican import Barbican
from tests.fakes.cloud.cinder import Cinder
from tests.fakes.cloud.faults import Match, Rule
from tests.fakes.cloud.front import Front
from tests.fakes.cloud.glance import Glance
from tests.fakes.cloud.keystone import Keystone
from tests.fakes.cloud.neutron import Neutron
from tests.fakes.cloud.nova import Nova, building
from tests.fakes.cloud.octavia import Octavia
from tests.fakes.cloud.profiles import PROFILES
from tests.fakes.cloud.project import USUAL_ROLES, Project
from tests.fakes.cloud.store import Store
from tests.fakes.cloud.transport import ModelTransport


class FakeCloud:
    def __init__(
        self,
        clock,
        profile="amphora",
        *,
        seed=0,
        cycle=2.0,
        latency=0.02,
        boot=5.0,
        keep_log=True,
        origins=None,
    ):
        self.profile = PROFILES[profile] if isinstance(profile, str) else profile
        self.store = Store(clock, seed)
        self.dice = random.Random(f"dice {seed}")
        self.region = "RegionOne"

        # Settings; a test may change them at any time.
        self.cycle = cycle  # seconds, or a function of (operation, random)
        self.latency = latency  # seconds for a round trip, or a function of (call, random)
        self.rates = {}  # what a call takes beyond that, by its size: see `rates`
        self.boot = boot  # like `cycle`, for making and deleting a server or a volume
        self.zones = ["nova"]
        self.volume_zones = None  # Cinder's, if they are not Nova's
        self.cross_az_attach = True
        self.soft_delete = False  # Nova has a `reclaim_instance_interval`, which never ends here
        self.unbinding_fails = False  # Nova's update of a deleted server's ports
        self.down_cell = set()  # the ids of servers whose cell does not answer
        self.token_life = 3600.0
        self.paging = self.profile.paging
        self.page_size = None  # a cap on every list, whatever the client asks for
        self.lag = self.store.lag
        self.before, self.after = [], []  # functions of the call, run around its effect
        self.keep_log = keep_log

        # Records
        self.log = []
        self.counts = Counter()  # (method, service): calls; kept even without the log
        self.statuses = Counter()
        self.cycles = []
        self.strays = []  # requests for hosts that are not the cloud's
        self.errors = []  # what a hook, or the model itself, raised

        self.rules = []
        self.quotas = {}
        self.work = work.Work(self.store)
        self.front = Front(self, origins)
        self.auth_url = self.front.endpoint("identity", "public", None)
        self.keystone, self.neutron = Keystone(self), Neutron(self)
        self.octavia, self.barbican = Octavia(self), Barbican(self)
        self.nova, self.glance, self.cinder = Nova(self), Glance(self), Cinder(self)
        self.services = {
            "identity": self.keystone,
            "network": self.neutron,
            "load-balancer": self.octavia,
            "key-manager": self.barbican,
            "compute": self.nova,
            "image": self.glance,
            "block-storage": self.cinder,
        }
        self.catalog = list(self.services)  # remove a type, and new tokens lack it
        self._began = self.store.now
        self.admin = Project(self, "admin", ["admin", *USUAL_ROLES])
        self.external_network_id = self.add_external_network("public", "127.24.0.0/16")
        self.nova.add_flavor("small", vcpus=2, ram=2048, disk=10)
        self.image_id = self.glance.add_image("blank")["id"]

    # Setting up

    def transport(self, client="moorage"):
        return ModelTransport(self, client)

    def project(self, name="demo", *, cidr="10.0.0.0/16", roles=USUAL_ROLES):
        """A project with a user and, unless `cidr` is None, a network routed to the external one."""
        project = Project(self, name)
        if cidr:
            project.network_id, project.subnet_id = project.add_network(name, cidr)
        project.roles[:] = roles
        return project

    def add_external_network(self, name, cidr):
        network = self.admin.create("network", name=name, **{"router:external": True})
        self.admin.create(
            "subnet", name=name, network_id=network["id"], cidr=cidr, ip_version=4, enable_dhcp=False
        )
        return network["id"]

    def add_lb_flavor(self, name):
        fields = {"id": self.store.new_id(), "name": name, "description": "", "enabled": True}
        return self.store.insert(self.store.make("lb_flavor", fields))["id"]

    def add_lb_zone(self, name):
        self.store.insert(
            self.store.make("lb_zone", {"id": name, "name": name, "description": "", "enabled": True})
        )

    # State

    @property
    def elapsed(self):
        return self.store.now - self._began

    def rows(self, kind, **fields):
        """The live rows of every project whose fields equal `fields`, oldest first. Do not change them."""
        self.store.catch_up()
        return [
            row for row in self.store.tables[kind].values() if all(row[key] == fields[key] for key in fields)
        ]

    def row(self, kind, id):
        self.store.catch_up()
        return self.store.tables[kind].get(id)

    def owner(self, row):
        return row.get("project_id") or (
            row.private.get("project_id") if isinstance(row.private, dict) else None
        )

    def quota(self, project_id, kind):
        return self.quotas.get((project_id, kind), 10 if kind == "server_group_members" else -1)

    def busy(self):
        """Whether a worker still has something to finish."""
        self.store.catch_up()
        return bool(self.work.pending)

    # Records

    def calls(self, method=None, service=None, path=None, client=None):
        return list(filter(Match(method, service, path, client), self.log))

    def writes(self, service=None, path=None, client=None):
        """The calls that asked for a change, whether or not they got it."""
        return self.calls("WRITE", service, path, client)

    def cycle_count(self, loadbalancer_id=None):
        return sum(loadbalancer_id in (None, cycle.target) for cycle in self.cycles)

    def forget(self):
        """Start the log and the counts afresh."""
        for record in (self.log, self.counts, self.statuses, self.cycles):
            record.clear()

    # Faults

    def inject(
        self,
        fault,
        method=None,
        service=None,
        path=None,
        *,
        times=1,
        skip=0,
        chance=1.0,
        client=None,
        when=None,
    ):
        """Apply `fault` to the next `times` matching calls (None: all), after letting `skip` of them pass."""
        if service not in (None, *self.services):
            raise ValueError(f"the services are: {', '.join(self.services)}")
        self.rules.append(
            rule := Rule(fault, Match(method, service, path, client, when), times, skip, chance)
        )
        return rule

    def fault_for(self, call):
        for rule in self.rules:
            if rule.fires(call, self.dice):
                call.fault = rule.fault.name
                return rule.fault
        return None

    def fail(self, operation, times=1):
        """The next `times` such operations (None: all) end in ERROR. "*" is any operation."""
        work.arm(self.work.failures, operation, times)

    def stall(self, operation="*", times=1):
        """The next `times` such operations (None: all) stay pending until `release`."""
        work.arm(self.work.stalls, operation, times)

    def release(self):
        """Finish what has stalled, and stall nothing more."""
        self.work.stalls.clear()
        self.store.catch_up()
        for job in [job for job in self.work.pending if job.stalled]:
            self.work.end(job)

    def settle(self):
        """Finish all pending work now, unless it has stalled."""
        self.store.catch_up()
        while jobs := [job for job in self.work.pending if not job.stalled]:
            for job in jobs:
                self.work.end(job)

    def force(self, kind, id, status):
        """Overwrite a status, as an operator does in the database. Work that was pending on it is lost."""
        row = self.row(kind, id)
        if kind == "server":
            building.set_state(self.nova, row, status)
        else:
            row["provisioning_status" if "provisioning_status" in row else "status"] = status
        self.work.drop(id)

    def expire_tokens(self):
        self.keystone.tokens.clear()

    def heal(self):
        """End the injected faults, worker failures, stalls and lag. What they did stays."""
        self.rules.clear()
        self.work.failures.clear()
        self.lag.clear()
        self.release()
