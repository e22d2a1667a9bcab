"""Measures what a call costs on the sandbox's real services, by its size. The model cloud charges those rates."""

import functools
import json
import statistics
import time

from bench import ROOT
from bench.api_server import PORTS
from moorage.sandbox import nodes

PATH = ROOT / "bench/rates.json"
FEW, MANY = 1, 32  # members of a pool
BALANCERS = 20
REPEATS = 5


def load():
    """Returns {"METHOD collection": (seconds for a call, seconds for each resource in it)}."""
    return json.loads(PATH.read_text())


def measure(project):
    """Fills a project with load balancers of the benchmark's shape, timing each call, and stores the rates."""
    timer = _Timer()
    addresses = [
        each.address
        for each in nodes.create(project.admin, project.api, project.id, project.network_id, MANY, False)
    ]
    for number in range(BALANCERS):
        _make_balancer(project, timer, addresses[: FEW if number < REPEATS else MANY])
    _read_all(project, timer)
    _set_members(project, timer, addresses)
    PATH.write_text(json.dumps(timer.rates(), indent=1, sort_keys=True) + "\n")


class _Timer:
    def __init__(self):
        self._seconds = {}  # by call, then by size

    def time(self, name, size, call):
        began = time.monotonic()
        reply = call()
        self._seconds.setdefault(name, {}).setdefault(size, []).append(time.monotonic() - began)
        return reply

    def rates(self):
        """Returns the line through the median times of each call's smallest and largest size."""
        rates = {}
        for name, by_size in self._seconds.items():
            small, large = min(by_size), max(by_size)
            quick, slow = statistics.median(by_size[small]), statistics.median(by_size[large])
            each = max(0, slow - quick) / (large - small or 1)
            rates[name] = round(quick - each * small, 4), round(each, 5)
        return rates


def _members(project, addresses):
    return [{"address": each, "protocol_port": 30080, "subnet_id": project.subnet_id} for each in addresses]


def _make_balancer(project, timer, addresses):
    neutron, octavia = project.api.neutron, project.api.octavia
    wanted = {"port": {"network_id": project.network_id}}
    port = timer.time("POST ports", 1, lambda: neutron.post("/ports", wanted))["port"]
    monitor = {"type": "TCP", "delay": 5, "timeout": 3, "max_retries": 1}
    pool = {"protocol": "TCP", "lb_algorithm": "ROUND_ROBIN", "healthmonitor": monitor}
    listeners = [
        {
            "protocol": "TCP",
            "protocol_port": number,
            "default_pool": {**pool, "name": str(number), "members": _members(project, addresses)},
        }
        for number in PORTS
    ]
    tree = {"loadbalancer": {"vip_port_id": port["id"], "listeners": listeners}}
    size = 1 + len(PORTS) * (3 + len(addresses))
    timer.time("POST loadbalancers", size, lambda: octavia.post("/loadbalancers", tree))
    project.settle()
    timer.time("PUT ports", 1, lambda: neutron.put(f"/ports/{port['id']}", {"port": {"name": "vip"}}))
    floating = {"floatingip": {"floating_network_id": project.external_network_id, "port_id": port["id"]}}
    timer.time("POST floatingips", 1, lambda: neutron.post("/floatingips", floating))


def _read_all(project, timer):
    neutron, octavia = project.api.neutron, project.api.octavia
    pool = octavia.get("/pools")["pools"][-1]
    paths = dict.fromkeys(("/ports", "/floatingips", "/subnets"), neutron) | dict.fromkeys(
        ("/loadbalancers", "/listeners", "/pools", "/healthmonitors", f"/pools/{pool['id']}/members"), octavia
    )
    for path, client in paths.items():
        name = path.rpartition("/")[2]
        rows = client.get(path)[name]
        for number in range(REPEATS):
            # The sandbox's Neutron repeats its answer to a URL that it has seen.
            get = functools.partial(client.get, path, limit=1000 - number)
            timer.time(f"GET {name}", len(rows), get)
            timer.time(f"GET {name}", 1, functools.partial(get, id=rows[-1]["id"]))


def _set_members(project, timer, addresses):
    octavia = project.api.octavia
    for pool in octavia.get("/pools")["pools"][:: len(PORTS)][: 2 * REPEATS]:
        members = _members(project, addresses[: len(pool["members"])])
        members[0]["protocol_port"] += 1  # one is replaced
        path = f"/pools/{pool['id']}/members"
        timer.time("PUT members", len(members), functools.partial(octavia.put, path, {"members": members}))
        project.settle()
