"""Runs one scene's controller: its crashes, the watch on each write, and the trace."""

import asyncio
import itertools
import json
import re

from moorage.support.http import TransportError
from tests.fakes.cloud import faults
from tests.fakes.cloud.project import PLACES, Refused
from tests.simulation.notice_board import NoticeBoard
from tests.simulation.scene import Violation

CLIENT = "moorage"
LIMIT = 1500  # seconds in which everything has to come right once the faults have stopped

# A body that names one of these changes it, or hangs something from it.
_TARGETS = ("loadbalancer_id", "listener_id", "pool_id", "default_pool_id", "security_group_id")
_TARGETS += ("port_id", "vip_port_id")
_WITHOUT_NATURAL_KEY = ("loadbalancer", "port", "security_group", "network", "router", "server", "volume")
_MARK = re.compile(r"moorage:1(?::[\w.-]+){4}")
_ID = re.compile(r"\b([0-9a-f]{8})-[0-9a-f-]{27}")


class Stage:
    def __init__(self, scene):
        self.scene, self.world = scene, scene.world
        self.cloud, self.kube = self.world.cloud, self.world.kube
        scene.stage = self
        self.board = NoticeBoard(self.kube)
        self.foreign = {}  # by id: rows that the controller did not make, and that have to stay
        self.writes = 0  # to the cloud and to Kubernetes
        self.last_write = 0.0
        self.twins_allowed = False  # of a resource whose create is overdue, and of no other
        self._overdue = set()
        self.down = False
        self.downtime = 1.0
        self.while_down = None  # a move
        self._crash_point = None
        self._crashed = asyncio.Event()
        self._sent = []
        self._lines = []

    async def __aenter__(self):
        self.kube.latency = lambda: 0.002
        await self.scene.prepare()
        self.cloud.forget()
        self.foreign = self._rows()
        self.cloud.before.append(self._before_effect)
        self.cloud.after.append(self._after_effect)
        self.kube.intercept = self._kubernetes_call
        self.clear_rules()
        self.world.start()
        self._supervisor = asyncio.create_task(self._supervise())
        return self

    async def __aexit__(self, *_):
        self._supervisor.cancel()
        await self.world.crash()

    @property
    def now(self):
        return asyncio.get_running_loop().time()

    # What is ours, known from who made it and never from marks

    def made(self, kind=None):
        """The project's rows that are there because of the controller.

        The port from which OVN probes a subnet is left out while a monitor has a member there. An idle one counts.
        """
        probing = {
            f"ovn-lb-hm-{member['subnet_id'] or member.root()['vip_subnet_id']}"
            for monitor in self.world.project.rows("healthmonitor")
            for member in monitor.parent.below("member")
        }
        found = (row for each in ([kind] if kind else PLACES) for row in self.world.project.rows(each))
        return [
            row
            for row in found
            if row["id"] not in self.foreign
            and not row.get("belongs_to_default_sg")
            and row.get("device_id") not in probing
        ]

    def give(self, *rows):
        """Called in a move: these are the controller's to change and delete, though it did not make them."""
        self._given += rows

    def play(self, move):
        self.check_foreign()
        before, self._given = self._rows(), []
        try:
            line = move()
        except Refused as refusal:
            line = f"{move.__name__} is refused: {str(refusal)[:120]}"
        after, given = self._rows(), {row["id"] for row in self._given}
        self.foreign = {
            id: row
            for id, row in after.items()
            if id not in given and (id in self.foreign or id not in before)
        }
        self.note(line)
        return line

    def check_foreign(self):
        self.cloud.store.catch_up()
        for row in self.foreign.values():
            if not self.cloud.store.holds(row):
                raise Violation(f"collateral: the foreign {row.kind} {row['id']} is gone")

    def _rows(self):
        self.cloud.store.catch_up()
        return {id: row for kind in PLACES for id, row in self.cloud.store.tables[kind].items()}

    # Crashes

    def crash(self):
        """Like SIGKILL: from this instant nothing more leaves the process. It is back after `downtime`."""
        if not self.down:
            self.note("CRASH")
            self.down = True
            self.world.kill()
            self._crashed.set()

    def crash_at(self, count, moment):
        """At the `count`-th write from now: "before" it is sent, or "after" its effect and before its reply."""
        self._crash_point = count and (self.writes + count, moment)

    async def _supervise(self):
        while await self._crashed.wait():
            await self.world.crash()
            if self.while_down:
                self.play(self.while_down)
            await asyncio.sleep(self.downtime)
            self.note("restart")
            self._crashed.clear()
            self.down, self.last_write = False, self.now
            self.world.start()

    def _count_write(self):
        self.writes += 1
        self.last_write = self.now
        if self._crash_point == (self.writes, "before"):
            self.crash()
        return self._crash_point == (self.writes, "after")

    # Hooks

    def clear_rules(self):
        self.cloud.rules.clear()
        self.cloud.inject(faults.refused(), client=CLIENT, times=None, when=self._stopped_on_sending)

    def _stopped_on_sending(self, call):
        if call.write and not self.down:
            self._sent.append(call)
            if self._count_write():
                self._crash_point = call
        return self.down

    def _before_effect(self, call):
        if call.write and call.client == CLIENT:
            for id in itertools.chain(call.parts, _targets(call.body)):
                if (row := self.foreign.get(id)) and not self.scene.oracle.may_write(call, row):
                    raise Violation(f"collateral: {call} touches the foreign {row.kind} {id}")
            self.scene.oracle.before_write(call)

    def _after_effect(self, call):
        if self.twins_allowed and call.fault == "late":
            self._overdue.update(row["id"] for row in call.created)
        for row in call.created if call.client == CLIENT else ():
            if row.kind in _WITHOUT_NATURAL_KEY and (mark := _mark(row)):
                twins = [each["id"] for each in self.made(row.kind) if _mark(each) == mark]
                if len(twins) > 1 and not (self.twins_allowed and self._overdue.intersection(twins)):
                    raise Violation(f"duplicate: {row.kind} {' and '.join(twins)} exist at once")
        if call is self._crash_point:
            self.crash()

    def _kubernetes_call(self, call, done):
        if call.verb not in ("get", "list", "watch") and call.resource not in ("events", "leases"):
            if done and call is self._crash_point:
                self.crash()
            elif not done and not self.down:
                if self._count_write():
                    self._crash_point = call
                if not self.down:
                    self._lines.append((self.now, call))
        if self.down:
            raise TransportError("the process is dead", sent=done)

    # Waiting

    def in_flight(self):
        """The writes that have been sent and have yet to arrive."""
        self._sent = [call for call in self._sent if call.time is None and call.fault != "refused"]
        return self._sent

    def at_rest(self):
        """Whether the controller is up, and so long without a write that none can be in doubt."""
        return not self.down and not self.in_flight() and self.now > self.last_write + 8

    async def wait(self, seconds):
        await self.world.wait(seconds)
        if self._supervisor.done():
            self._supervisor.result()

    async def settle(self, quiet):
        """Until the oracle has no complaint and nothing has been written for `quiet` seconds."""
        began = remedied = self.last_write = self.now
        while self.now < began + LIMIT:
            await self.wait(max(5, self.last_write + quiet - self.now))
            calm = not (self.down or self.in_flight()) and self.now >= self.last_write + quiet
            if calm and next(iter(self.scene.oracle.complaints()), None) is None:
                self.check_foreign()
                return
            if self.now >= remedied + 45:
                remedied = self.now
                self.play(self.scene.remedy)
        complaints = list(self.scene.oracle.complaints()) or [
            "needless write: all is as asked, and writes go on"
        ]
        raise Violation("; ".join(complaints[:4]))

    # The trace

    def note(self, line):
        if line:
            self._lines.append((self.now, line))

    def trace(self, *, reads=False, width=330):
        lines = [(time, _kubernetes_line(each)) for time, each in self._lines]
        lines += [
            (call.sent, _cloud_line(call)) for call in self.cloud.log if reads or call.write or call.fault
        ]
        lines.sort(key=lambda line: line[0])
        return [f"{time:8.2f} " + _ID.sub(r"\1", text)[:width] for time, text in lines]


def _mark(row):
    return _MARK.findall(f"{row.get('description')} {row.get('tags')}")


def _targets(body):
    for value in body.values() if isinstance(body, dict) else ():
        for fields in value if isinstance(value, list) else [value]:
            if isinstance(fields, dict):
                yield from (fields[name] for name in _TARGETS if fields.get(name))


def _brief(body):
    return json.dumps(body, separators=(",", ":"), default=repr).replace("\\", "").replace('"', "")


def _kubernetes_line(call):
    return call if isinstance(call, str) else f"    kube  {call.resource} {call.key} {_brief(call.body)}"


def _cloud_line(call):
    path = call.url.partition(".invalid")[2]
    words = [f"    cloud {call.method} {call.path if call.write else path} -> {call.status}"]
    words += [row["id"] for row in call.created[:1]]
    if call.fault:
        words.append(f"({call.fault}{f', arrives at {call.time:.2f}' if call.time else ''})")
    return " ".join([*words, _brief(call.body)] if call.write and call.body else words)
