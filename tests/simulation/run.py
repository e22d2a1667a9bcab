"""One run of a scenario's controller: its crashes, the checks of each write, and the trace."""

import asyncio
import itertools
import json
import re

from moorage.support.http import TransportError
from tests.fakes.cloud import faults
from tests.fakes.cloud.project import PLACES, Refused
from tests.simulation.scenario import Violation

CLIENT = "moorage"
LEDGER = "moorage/ledger"
LIMIT = 1500  # seconds in which everything has to come right once the faults have stopped
LONGEST_THROTTLING = 40
MARK = re.compile(r"moorage:1(?::[\w.-]+){4}")

# A body that names one of these changes it, or hangs something from it.
_TARGETS = ("loadbalancer_id", "listener_id", "pool_id", "default_pool_id", "security_group_id")
_TARGETS += ("port_id", "vip_port_id")
_WITHOUT_NATURAL_KEY = ("loadbalancer", "port", "security_group", "network", "router", "server", "volume")
_ID = re.compile(r"\b([0-9a-f]{8})-[0-9a-f-]{27}")
_ALL_CLEAR = ("EnsuredLoadBalancer", "Updated", "Ready")  # the Events after which older warnings are over
_RETRY_PAUSE = 3  # seconds; more than the gap between two tries of a call
_SLOW_FAULTS = ("hang", "lost reply", "late", "slow")  # the caller may wait until its timeout


class Run:
    def __init__(self, scenario):
        self.scenario, self.world = scenario, scenario.world
        self.cloud, self.kube = self.world.cloud, self.world.kube
        scenario.run = self
        self.settings = self.world.config().moorage
        self.foreign = {}  # by id: rows that the controller did not make, and that have to stay
        self.writes = 0  # to the cloud and to Kubernetes
        self.last_write = 0.0
        self.overdue_fault = None  # the rule that makes one create arrive later than `late-arrival`
        self.acting = False  # true while a user or an outsider, and not the controller, changes things
        self.down = False
        self.crashes = 0
        self.downtime = 1.0
        self.while_down = None  # an action
        self._overdue = set()  # the ids of what that create made
        self._last_kubernetes_call = 0.0
        self._crash_point = None
        self._crashed = asyncio.Event()
        self._sent = []
        self._lines = []
        self._tasks = []

    async def __aenter__(self):
        self.kube.latency = lambda: 0.002
        await self.scenario.prepare()
        self.cloud.forget()
        self.foreign = self._rows()
        self._neighbours = {id for id, row in self.foreign.items() if _marks(row)}  # another cluster's
        self.cloud.before.append(self._before_effect)
        self.cloud.after.append(self._after_effect)
        self.kube.intercept = self._kubernetes_call
        self.clear_rules()
        self.world.start()
        self.spawn(self._restart_after_crashes())
        if self.scenario.history:
            self.spawn(self.scenario.history.follow(self.is_idle))
        return self

    async def __aexit__(self, *_):
        for task in self._tasks:
            task.cancel()
        await self.world.crash()

    @property
    def now(self):
        return asyncio.get_running_loop().time()

    def spawn(self, coroutine):
        """Runs it beside the schedule, until the run ends."""
        self._tasks.append(asyncio.create_task(coroutine))

    def fail(self, text):
        """Ends the run with a Violation, from a hook whose caller would swallow an exception."""
        self.cloud.errors.append(Violation(text))

    # What is ours, known from who made it and never from marks

    def made(self, kind=None):
        """Returns the project's rows that are there because of the controller.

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
        """Lets the controller change and delete these rows, though the present action made them."""
        self._given += rows

    def perform(self, action):
        """Carries out an action, counts what it makes as foreign, and returns its line."""
        self.check_foreign()
        before, self._given, self.acting = self._rows(), [], True
        try:
            line = action()
        except Refused as refusal:
            line = f"{action.__name__} is refused: {str(refusal)[:120]}"
        after, given, self.acting = self._rows(), {row["id"] for row in self._given}, False
        self.foreign = {
            id: row
            for id, row in after.items()
            if id not in given and (id in self.foreign or id not in before)
        }
        self.note(line)
        return line

    def check_foreign(self):
        """Raises Violation if a foreign row has gone."""
        self.cloud.store.catch_up()
        for row in self.foreign.values():
            if not self.cloud.store.holds(row) and not self.scenario.oracle.may_go(row):
                raise Violation(f"collateral: the foreign {row.kind} {row['id']} is gone")

    def _rows(self):
        self.cloud.store.catch_up()
        return {id: row for kind in PLACES for id, row in self.cloud.store.tables[kind].items()}

    def is_newer(self, row, call):
        """Says whether another write, sent after this call, made the row. Only a late call is overtaken so."""
        later = (each for each in self.cloud.log if each.sent > call.sent) if call.fault == "late" else ()
        return any(made is row for each in later for root in each.created for made in root.tree())

    def twins(self, row):
        """Returns the ids of all that the controller made with this row's mark, its own among them."""
        mark = _marks(row)
        return [each["id"] for each in self.made(row.kind) if mark and _marks(each) == mark]

    def ledgers_are_complete(self):
        """Says whether each owner's stored ledger has the id of everything with its mark that could be made twice."""
        stored = (each for found in self.kube.store.objects.values() for each in found.values())
        text = " ".join(each["metadata"].get("annotations", {}).get(LEDGER, "") for each in stored)
        rows = (row for kind in _WITHOUT_NATURAL_KEY for row in self.world.project.rows(kind))
        return all(
            text.count(row["id"]) >= len(_marks(row)) for row in rows if row["id"] not in self._neighbours
        )

    def overdue_twins(self):
        """Returns the ids of what is there twice because a create was overdue."""
        rows = (row for row in self.made() if row["id"] in self._overdue and row.kind in _WITHOUT_NATURAL_KEY)
        return next((twins for twins in map(self.twins, rows) if len(twins) > 1), [])

    def is_overdue_twin(self, row):
        """Says whether an overdue create made this row, and there is another that may stay in its place."""
        return row["id"] in self._overdue and len(self.twins(row)) > 1

    def has_warning(self, found, *texts):
        """Says whether a Warning with any of these texts is still the last word on this very object.

        It goes by the times in the Events, since one that had to be sent again arrives out of turn.
        """
        uid = found["metadata"]["uid"]
        events = [e for e in self.kube.store.objects["Event"].values() if e["involvedObject"]["uid"] == uid]
        cleared = max((each["lastTimestamp"] for each in events if each["reason"] in _ALL_CLEAR), default="")
        standing = (each for each in events if each["type"] == "Warning" and each["lastTimestamp"] >= cleared)
        return any(text in f"{each['reason']}: {each['message']}" for each in standing for text in texts)

    # Crashes

    def crash(self):
        """Kills the controller as SIGKILL does: nothing more leaves the process. It is back after `downtime`."""
        if not self.down:
            self.note("CRASH")
            self.down = True
            self.crashes += 1
            self.world.kill()
            self._crashed.set()

    def crash_at(self, count, moment):
        """Crashes at the `count`-th write from now: "before" it is sent, or "after" its effect."""
        self._crash_point = count and (self.writes + count, moment)

    async def _restart_after_crashes(self):
        while await self._crashed.wait():
            await self.world.crash()
            if self.while_down:
                self.perform(self.while_down)
            await asyncio.sleep(self.downtime)
            self.note("restart")
            self._crashed.clear()
            self.down, self.last_write = False, self.now
            self.world.start()

    def _count_write(self):
        """Returns whether the controller is to crash after this write's effect."""
        self.writes += 1
        self.last_write = self.now
        if self._crash_point == (self.writes, "before"):
            self.crash()
        return self._crash_point == (self.writes, "after")

    # Hooks

    def clear_rules(self):
        """Removes the faults that are waiting for calls to the cloud."""
        self.cloud.rules.clear()
        self.cloud.inject(faults.refused(), client=CLIENT, times=None, when=self._is_stopped_on_sending)

    def _is_stopped_on_sending(self, call):
        if call.write and not self.down:
            self._sent.append(call)
            if self._count_write():
                self._crash_point = call
        return self.down

    def _before_effect(self, call):
        if call.write and call.client == CLIENT:
            for id in itertools.chain(call.parts, _targets(call.body)):
                if (row := self.foreign.get(id)) and not self.scenario.oracle.may_write(call, row):
                    raise Violation(f"collateral: {call} touches the foreign {row.kind} {id}")
            self.scenario.oracle.before_write(call)

    def _after_effect(self, call):
        if self.overdue_fault and call.fault == "late" and self.overdue_fault.match(call):
            self._overdue.update(row["id"] for row in call.created)
        for row in call.created if call.client == CLIENT else ():
            if row.kind in _WITHOUT_NATURAL_KEY:
                twins = [
                    id for id in self.twins(row) if id not in self._overdue and not self._is_slow_to_go(id)
                ]
                if len(twins) > 1:
                    raise Violation(f"duplicate: {row.kind} {' and '.join(twins)} exist at once")
        if call is self._crash_point:
            self.crash()

    def _is_slow_to_go(self, id):
        """Says whether a load balancer's delete was accepted over a minute ago. Its successor need not wait."""
        deletes = self.cloud.calls("DELETE", "load-balancer", f"/loadbalancers/{id}$")
        return any(call.status == 204 and call.time < self.cloud.elapsed - 59 for call in deletes)

    def _kubernetes_call(self, call, done):
        if call.verb != "watch" and call.resource not in ("events", "leases"):
            self._last_kubernetes_call = self.now
            if call.verb not in ("get", "list"):
                self._kubernetes_write(call, done)
        if self.down:
            raise TransportError("the process is dead", sent=done)

    def _kubernetes_write(self, call, done):
        if done and call is self._crash_point:
            self.crash()
        elif not done and not self.down:
            if self._count_write():
                self._crash_point = call
            if not self.down:
                self._lines.append((self.now, call))

    # Waiting

    def in_flight(self):
        """Returns the writes that have been sent and have yet to arrive."""
        self._sent = [call for call in self._sent if call.time is None and call.fault != "refused"]
        return self._sent

    def at_rest(self):
        """Says whether the controller is up, and so long without a write that none can be in doubt."""
        return not self.down and not self.in_flight() and self.now > self.last_write + 8

    def is_idle(self):
        """Says whether the controller can be in the middle of no pass: it waits for no call, and retries none."""
        quiet_since, timeout = self.now - _RETRY_PAUSE, self.settings.request_timeout
        if self._last_kubernetes_call > quiet_since:
            return False
        longest = {"throttled": LONGEST_THROTTLING, **dict.fromkeys(_SLOW_FAULTS, timeout)}
        for call in reversed(self.cloud.log):
            if call.sent + max(timeout, LONGEST_THROTTLING) < quiet_since:
                break
            round_trip = 2 * (call.time - call.sent) if call.time else 0
            if call.sent + longest.get(call.fault, round_trip) > quiet_since:
                return False
        return True

    async def wait(self, seconds):
        await self.world.wait(seconds)
        for task in self._tasks:
            if task.done():
                task.result()

    async def settle(self, quiet):
        """Waits until the oracle finds no mismatch and nothing has been written for `quiet` seconds."""
        began = acted = self.last_write = self.now
        while self.now < began + LIMIT:
            await self.wait(max(5, self.last_write + quiet - self.now))
            is_quiet = not (self.down or self.in_flight()) and self.now >= self.last_write + quiet
            if is_quiet and next(iter(self.scenario.oracle.mismatches()), None) is None:
                self.check_foreign()
                return
            if self.now >= acted + 45:
                acted = self.now
                self.perform(self.scenario.act_on_status)
        mismatches = list(self.scenario.oracle.mismatches())
        raise Violation("; ".join(mismatches[:4]) or "needless write: all is as asked, and writes go on")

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


def _marks(row):
    return MARK.findall(f"{row.get('description')} {row.get('tags')}")


def _targets(body):
    for value in body.values() if isinstance(body, dict) else ():
        for fields in value if isinstance(value, list) else [value]:
            if isinstance(fields, dict):
                yield from (fields[name] for name in _TARGETS if fields.get(name))


def _brief(body):
    """Returns a body as short text. A certificate's bundle is left out: it has a random salt."""
    text = json.dumps(body, separators=(",", ":"), default=repr).replace("\\", "").replace('"', "")
    return re.sub(r"\bpayload:[^,}]*", "payload", text)


def _kubernetes_line(call):
    return call if isinstance(call, str) else f"    kube  {call.resource} {call.key} {_brief(call.body)}"


def _cloud_line(call):
    path = call.url.partition(".invalid")[2]
    words = [f"    cloud {call.method} {call.path if call.write else path} -> {call.status}"]
    words += [row["id"] for row in call.created[:1]]
    if call.fault:
        words.append(f"({call.fault}{f', arrives at {call.time:.2f}' if call.time else ''})")
    return " ".join([*words, _brief(call.body)] if call.write and call.body else words)
