"""A model of an OpenStack cloud, for simulations and benchmarks. `tests/contract` holds it to the real one.

    cloud = FakeCloud(VirtualClock(), "amphora", seed=1, cycle=2.0, latency=0.02)
    project = cloud.project()            # a user, and a network routed to an external one
    transport = cloud.transport()        # a moorage.support.http.Transport; log in with project.cloud_conf()

Profiles are in profiles.py. Services go by their catalog types (`identity`, `network`, `load-balancer`,
`key-manager`, `compute`, `image`, `block-storage`), and paths have no version: `/ports`, `/lbaas/pools`.
Only the transport is asynchronous. Over HTTP it is `async with server.serve() as cloud`, or as a process
`python -m tests.fakes.cloud`, which is steered through `server.Control`.

State     cloud.rows(kind, **fields), cloud.row(kind, id), project.rows(kind), project.inventory().
          A row is what the API shows, with `.parent`, `.below(kind)`, `.root()` and `.tree()`. Workers
          set no timers: a row that you hold changes only when somebody next calls or reads the cloud.
Outside   project.create(kind, **fields), .update, .delete and .call; cloud.admin is a project too.
          project.add_server(name), cloud.nova.add_flavor(...), cloud.glance.add_image(name), cloud.zones.
Records   cloud.log, cloud.calls(...), cloud.writes(...), cloud.cycle_count(id), cloud.forget().
Hooks     cloud.before and cloud.after are lists of functions of the call. What one raises reaches the
          caller, and an Exception also goes into cloud.errors, which a test should find empty.
Faults    cloud.inject(faults.lost_reply(), "POST", "load-balancer", "/loadbalancers$"); see faults.py.
          cloud.fail(operation), cloud.stall(operation), cloud.release(), cloud.force(kind, id, status),
          cloud.expire_tokens(), cloud.lag[kind] = seconds, cloud.paging, cloud.page_size, cloud.heal(),
          project.set_quota(port=3), project.blind(), project.credential(blind=True).

Known gaps:

- Requests are carried out one at a time, so there are no races inside a service. No packet flows, and
  members are healthy, unless OVN probes an address that no port has. Quotas start unlimited, but for a server
  group's members. There is one domain and one region.
- Operating statuses settle with the cycle, not a heartbeat later, and revision numbers rise by other steps.
- Only the `amphora` and `ovn` profiles are checked against real services. The others follow source code and reports.
- Neutron has no DHCP ports, and a router's gateway and a floating IP take an address but show no port.
  There are no subnet pools, QoS, DNS, RBAC, address groups or port forwarding, and no trunks until
  cloud.neutron.add_trunks(). Updates of subnets are not validated.
- Octavia plugs no ports into members' networks and writes no rules into its own security group. It ignores
  sorting and `page_reverse`. Client CAs, CRLs, ciphers, HSTS and pools' TLS are barely checked.
- Barbican has no ACLs, consumers, orders or two-step uploads.
- Nova stops, starts and changes interfaces at once. It has no hosts, so server groups constrain nothing, and
  no resize, rebuild, migration or hot-plugged volumes. Glance's images are public and cannot be written.
- Cinder has no snapshots, actions or access rules, and there is no Swift or Designate.
"""

from tests.fakes.cloud import faults
from tests.fakes.cloud.calls import Answer, Call
from tests.fakes.cloud.cloud import FakeCloud
from tests.fakes.cloud.profiles import PROFILES, Profile
from tests.fakes.cloud.project import Project, Refused

__all__ = ["PROFILES", "Answer", "Call", "FakeCloud", "Profile", "Project", "Refused", "faults"]
