"""The faults that all scenarios share.

- Calls get lost, slow and late replies, a 5xx before or after their effect, a 429, or an expired token.
- New resources cannot be read yet, and the credential loses `reader`.
- For up to 6 s a service's lists are empty, or it also answers 404.
- Workers fail, stay pending for ever, or meet a quota.
- Calls to Kubernetes fail, its API server cannot be reached, and watches lag, break or stall.
- The controller crashes.
"""

import asyncio
import random

from tests.fakes.cloud import faults
from tests.fakes.cloud.project import PLACES
from tests.simulation.run import CLIENT, LONGEST_THROTTLING

LONGEST_LAG = 5  # seconds for which something new cannot be read
LONGEST_BLANK = 6  # seconds for which a service shows nothing
OVERDUE = 45  # the longest delay of a create that arrives after `late-arrival`


class FaultInjector:
    """Each method starts one fault, and returns a line for the trace."""

    def __init__(self, run):
        """Draws how slow the cloud and Kubernetes are."""
        self.run, self.scenario, self.random = run, run.scenario, run.scenario.random
        self.cloud, self.kube, self.project = run.cloud, run.kube, run.world.project
        self.settings = run.settings
        self._has_denied = False
        # Delays have a generator of their own, so that one call more leaves a seed's actions as they were.
        self._delays = random.Random(self.scenario.seed)
        cycle = self.random.choice((0.3, 2, 2, 8))
        latency = self.random.choice((0.02, 0.02, 0.3, 1.5))
        kubernetes_latency = self.random.random() / 5
        self.cloud.cycle = lambda operation, random: cycle * random.uniform(0.5, 1.5)
        self.cloud.latency = lambda call, random: latency * random.uniform(0.2, 1)
        self.kube.latency = lambda: 0.001 + kubernetes_latency * self._delays.random()

    def weights(self):
        """Returns {fault: weight}. Each run has only some kinds of fault, so that rare ones meet each other."""
        weights = {
            self.failed_write: 6,
            self.late_write: 4,
            self.repeated_write_faults: 8,
            self.failed_reads: 2,
            self.empty_lists: 1.5,
            self.false_absence: 1.5,
            self.flaky: 1,
            self.expired_tokens: 0.5,
            self.worker_error: 3,
            self.worker_stall: 1.5,
            self.quota: 1.5,
            self.lose_reader_role: 1,
            self.read_lag: 3,
            self.stale_watches: 2,
            self.kubernetes_failure: 3,
            self.crash: 6,
            self.stop_all: 1,
        }
        return {fault: weight for fault, weight in weights.items() if self.scenario.chance(0.5)} or weights

    def _any_fault(self):
        after = self.scenario.chance(0.6)
        return self.random.choice(
            (
                faults.lost_reply(),
                faults.hang(),
                faults.error(500, after=after),
                faults.error(503, "Service Unavailable"),
                faults.bad_gateway(after=after),
                faults.reset(after=after),
                faults.refused(),
                faults.throttled(self.random.choice((1, 7, LONGEST_THROTTLING))),
                faults.slow(self.random.uniform(1, 15)),
            )
        )

    def _inject(self, fault, method, service=None, **more):
        self.cloud.inject(fault, method, service, client=CLIENT, **more)
        more.pop("when", None)
        return f"fault: {fault.name} on {method or 'any call'} {service or ''} {more}"

    def failed_write(self):
        method, times = self.random.choice(("WRITE", "POST", "DELETE")), self.random.choice((1, 1, 1, 3))
        return self._inject(self._any_fault(), method, times=times, skip=self.random.randrange(3))

    def late_write(self):
        return self._inject(
            self._late(), self.random.choice(("WRITE", "POST")), skip=self.random.randrange(3)
        )

    def repeated_write_faults(self):
        """Makes writes go wrong again and again, so that faults also hit the recovery from faults."""
        method = self.random.choice(("WRITE", "WRITE", "POST", "PUT", "DELETE"))
        chosen = [self._late(), self.random.choice((self._late, self._any_fault))()]
        return "; ".join(self._inject(fault, method, times=4, chance=0.3) for fault in chosen)

    def _late(self):
        """Returns a delay as long as the promises allow: it can be read `late-arrival` after the caller gave up."""
        reset = self.scenario.chance(0.6)
        latest = (
            self.settings.late_arrival - LONGEST_LAG - 1 + (0 if reset else self.settings.request_timeout)
        )
        return faults.late(latest * self.random.choice((1, self.random.random())), reset=reset)

    def overdue_create(self):
        """Delays one early create beyond `late-arrival`. There may then be two, until the next resync."""
        fault = faults.late(self.random.uniform(self.settings.late_arrival, OVERDUE), reset=True)
        line = self._inject(
            fault, "POST", skip=self.random.randrange(4), when=lambda call: call.write and call.sent < 20
        )
        self.run.overdue_fault = self.cloud.rules[-1]
        return line

    def failed_reads(self):
        service = self.random.choice((None, "network", "load-balancer"))
        times, skip = self.random.choice((1, 4, 12)), self.random.randrange(8)
        return self._inject(self._any_fault(), "GET", service, times=times, skip=skip)

    def empty_lists(self):
        service, seconds = self._show_nothing(self.scenario.services, by_id=False)
        return f"fault: the lists of {service} are empty for {seconds} s"

    def false_absence(self):
        """It strikes once in a run, since a second look that meets the same answer is believed."""
        if self._has_denied:
            return None
        self._has_denied = True
        service, seconds = self._show_nothing(self.scenario.denying_services, by_id=True)
        return f"fault: {service} lists nothing and answers 404 for {seconds} s"

    def _show_nothing(self, services, *, by_id):
        """Has one of these services hide all that the project has, as in a failover of its database.

        It spares what no client could see through: the absence of something whose delete has been accepted, or
        that the owner's ledger does not have. Returns the service, and for how long.
        """
        service, seconds = self.random.choice(services), self.random.choice((0.5, 2, LONGEST_BLANK))
        kinds = [kind for kind, (home, _) in PLACES.items() if home == service]
        rows = [(row, row.shown_at) for kind in kinds for row in self.project.rows(kind)]
        end = self.cloud.store.now + seconds

        def hide(call):
            is_list = call.method == "GET" and not any(row["id"] in call.parts for row, _ in rows)
            strikes = call.service == service and (by_id or is_list) and self.cloud.store.now < end
            strikes = strikes and self.run.ledgers_are_complete()
            for row, shown_at in rows:
                is_going = row.root().get("provisioning_status") == "PENDING_DELETE"
                is_going |= strikes and self._was_to_go(row.root())
                is_going |= row.get("OS-EXT-STS:task_state") == "deleting"
                row.shown_at = max(shown_at, end) if strikes and not is_going else shown_at

        async def lift():
            await asyncio.sleep(seconds)
            self.cloud.before.remove(hide)

        self.cloud.before.append(hide)
        self.run.spawn(lift())
        return service, seconds

    def _was_to_go(self, row):
        """Says whether a load balancer's delete has been accepted, though it may have failed since."""
        deletes = self.cloud.calls("DELETE", "load-balancer", f"/loadbalancers/{row['id']}$")
        return any(call.status == 204 for call in deletes)

    def flaky(self):
        return self._inject(self._any_fault(), None, times=6, chance=0.15)

    def expired_tokens(self):
        self.cloud.expire_tokens()
        return "fault: all tokens expire"

    def _operation(self):
        return self.random.choice(
            ("*", "*", "create_load_balancer", self.random.choice(self.scenario.operations))
        )

    def worker_error(self):
        self.cloud.fail(operation := self._operation(), times := self.random.choice((1, 1, 2, 5)))
        return f"fault: the next {times} of {operation} end in ERROR"

    def worker_stall(self):
        self.cloud.stall(operation := self._operation())
        return f"fault: the next {operation} stays pending"

    def quota(self):
        kind = self.random.choice(self.scenario.quotas)
        limit = len(self.project.rows(kind)) + self.random.randrange(2)
        self.project.set_quota(**{kind: limit})
        return f"fault: the quota of {kind} is {limit}"

    def lose_reader_role(self):
        self.project.blind()
        return "fault: the credential loses the reader role"

    def read_lag(self):
        kind = self.random.choice(("*", "*", "port", "loadbalancer", "floatingip", "security_group", "pool"))
        self.cloud.lag[kind] = lag = self.random.choice((0.5, 2, LONGEST_LAG))
        return f"fault: a new {kind} cannot be read for {lag} s"

    def stale_watches(self):
        if self.scenario.chance(0.6):
            delay = self.random.choice((1, 5, 20))
            self.kube.watch_delay = lambda: delay * self._delays.random()
            return f"fault: watches lag by up to {delay} s"
        action = self.random.choice((self.kube.drop_watches, self.kube.stall_watches))
        action()
        if self.scenario.chance(0.5):
            self.kube.compact()
        return f"fault: {action.__name__}"

    def kubernetes_failure(self):
        if self.scenario.chance(0.15):
            self.kube.unreachable.add("*")
            return "fault: Kubernetes cannot be reached"
        verb, status = self.random.choice(("patch", "patch", None)), self.random.choice((500, 429, None))
        after, times = status != 429 and self.scenario.chance(0.5), self.random.choice((1, 2, 6))
        self.kube.fail(verb, status=status, after=after, times=times)
        return f"fault: Kubernetes answers {status} to {times} of {verb or 'any call'}, after the effect: {after}"

    def crash(self):
        self.run.downtime = self.random.choice((0.1, 0.1, 3, 40))
        count, moment = self.random.randrange(8), self.random.choice(("before", "after", "after"))
        if not count:
            return self.run.crash()
        self.run.crash_at(count, moment)
        return f"fault: a crash {moment} write {count} from now"

    def stop_transient(self):
        """Ends the faults that pass by themselves. Quotas, stalls and a lost role last."""
        self.run.clear_rules()
        self.run.crash_at(0, None)
        self.cloud.lag.clear()
        self.kube.faults.clear()
        self.kube.unreachable.clear()
        self.kube.watch_delay = lambda: 0.0
        return "the transient faults stop"

    def stop_all(self):
        self.cloud.heal()
        self.cloud.quotas.clear()
        self.project.blind(False)
        self.stop_transient()
        return "all faults stop"
