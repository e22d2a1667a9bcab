"""The faults. Each method starts one, and returns a line for the trace."""

from tests.fakes.cloud import faults
from tests.simulation.stage import CLIENT

LONGEST_LAG = 5
OVERDUE = 45


class Weather:
    def __init__(self, stage):
        self.stage, self.scene, self.dice = stage, stage.scene, stage.scene.dice
        self.cloud, self.kube, self.project = stage.cloud, stage.kube, stage.world.project
        self.settings = stage.world.config().moorage
        dice = self.dice
        cycle, latency, lag = (
            dice.choice((0.3, 2, 2, 8)),
            dice.choice((0.02, 0.02, 0.3, 1.5)),
            dice.random() / 5,
        )
        self.cloud.cycle = lambda operation, random: cycle * random.uniform(0.5, 1.5)
        self.cloud.latency = lambda call, random: latency * random.uniform(0.2, 1)
        self.kube.latency = lambda: 0.001 + lag * dice.random()

    def moves(self):
        """Each run has only some kinds of fault, so that rare ones meet each other."""
        weights = {
            self.failed_write: 6,
            self.late_write: 4,
            self.storm: 8,
            self.failed_reads: 2,
            self.flaky: 1,
            self.expired_tokens: 0.5,
            self.worker_error: 3,
            self.worker_stall: 1.5,
            self.quota: 1.5,
            self.blindness: 1,
            self.read_lag: 3,
            self.stale_watches: 2,
            self.kubernetes_failure: 3,
            self.crash: 6,
            self.respite: 1,
        }
        return {move: weight for move, weight in weights.items() if self.scene.chance(0.5)} or weights

    def _any_fault(self):
        after = self.scene.chance(0.6)
        return self.dice.choice(
            (
                faults.lost_reply(),
                faults.hang(),
                faults.error(500, after=after),
                faults.error(503, "Service Unavailable"),
                faults.bad_gateway(after=after),
                faults.reset(after=after),
                faults.refused(),
                faults.throttled(self.dice.choice((1, 7, 40))),
                faults.slow(self.dice.uniform(1, 15)),
            )
        )

    def _inject(self, fault, method, service=None, **more):
        self.cloud.inject(fault, method, service, client=CLIENT, **more)
        more.pop("when", None)
        return f"fault: {fault.name} on {method or 'any call'} {service or ''} {more}"

    def failed_write(self):
        method, times = self.dice.choice(("WRITE", "POST", "DELETE")), self.dice.choice((1, 1, 1, 3))
        return self._inject(self._any_fault(), method, times=times, skip=self.dice.randrange(3))

    def late_write(self):
        return self._inject(self._late(), self.dice.choice(("WRITE", "POST")), skip=self.dice.randrange(3))

    def storm(self):
        """Writes go wrong again and again, so that faults also hit the recovery from faults."""
        method = self.dice.choice(("WRITE", "WRITE", "POST", "PUT", "DELETE"))
        chosen = [self._late(), self.dice.choice((self._late, self._any_fault))()]
        return "; ".join(self._inject(fault, method, times=4, chance=0.3) for fault in chosen)

    def _late(self):
        """As late as the promises allow: it can be read `late-arrival` after the caller gave up."""
        reset = self.scene.chance(0.6)
        latest = (
            self.settings.late_arrival - LONGEST_LAG - 1 + (0 if reset else self.settings.request_timeout)
        )
        return faults.late(latest * self.dice.choice((1, self.dice.random())), reset=reset)

    def overdue_create(self):
        """Later than that. There may then be two for a while, and the owner has to be there to clear one away."""
        self.stage.twins_allowed = True
        fault = faults.late(self.dice.uniform(self.settings.late_arrival, OVERDUE), reset=True)
        return self._inject(
            fault, "POST", skip=self.dice.randrange(4), when=lambda call: call.write and call.sent < 20
        )

    def failed_reads(self):
        service = self.dice.choice((None, "network", "load-balancer"))
        times, skip = self.dice.choice((1, 4, 12)), self.dice.randrange(8)
        return self._inject(self._any_fault(), "GET", service, times=times, skip=skip)

    def flaky(self):
        return self._inject(self._any_fault(), None, times=6, chance=0.15)

    def expired_tokens(self):
        self.cloud.expire_tokens()
        return "fault: all tokens expire"

    def _operation(self):
        return self.dice.choice(("*", "*", "create_load_balancer", self.dice.choice(self.scene.operations)))

    def worker_error(self):
        self.cloud.fail(operation := self._operation(), times := self.dice.choice((1, 1, 2, 5)))
        return f"fault: the next {times} of {operation} end in ERROR"

    def worker_stall(self):
        self.cloud.stall(operation := self._operation())
        return f"fault: the next {operation} stays pending"

    def quota(self):
        kind = self.dice.choice(self.scene.quotas)
        limit = len(self.project.rows(kind)) + self.dice.randrange(2)
        self.project.set_quota(**{kind: limit})
        return f"fault: the quota of {kind} is {limit}"

    def blindness(self):
        self.project.blind()
        return "fault: the credential loses the reader role"

    def read_lag(self):
        kind = self.dice.choice(("*", "*", "port", "loadbalancer", "floatingip", "security_group", "pool"))
        self.cloud.lag[kind] = lag = self.dice.choice((0.5, 2, LONGEST_LAG))
        return f"fault: a new {kind} cannot be read for {lag} s"

    def stale_watches(self):
        if self.scene.chance(0.6):
            delay = self.dice.choice((1, 5, 20))
            self.kube.watch_delay = lambda: delay * self.dice.random()
            return f"fault: watches lag by up to {delay} s"
        action = self.dice.choice((self.kube.drop_watches, self.kube.stall_watches))
        action()
        if self.scene.chance(0.5):
            self.kube.compact()
        return f"fault: {action.__name__}"

    def kubernetes_failure(self):
        if self.scene.chance(0.15):
            self.kube.unreachable.add("*")
            return "fault: Kubernetes cannot be reached"
        verb, status = self.dice.choice(("patch", "patch", None)), self.dice.choice((500, 429, None))
        after, times = status != 429 and self.scene.chance(0.5), self.dice.choice((1, 2, 6))
        self.kube.fail(verb, status=status, after=after, times=times)
        return f"fault: Kubernetes answers {status} to {times} of {verb or 'any call'}, after the effect: {after}"

    def crash(self):
        self.stage.downtime = self.dice.choice((0.1, 0.1, 3, 40))
        count, moment = self.dice.randrange(8), self.dice.choice(("before", "after", "after"))
        if not count:
            return self.stage.crash()
        self.stage.crash_at(count, moment)
        return f"fault: a crash {moment} write {count} from now"

    def end_passing(self):
        self.stage.clear_rules()
        self.stage.crash_at(0, None)
        self.cloud.lag.clear()
        self.kube.faults.clear()
        self.kube.unreachable.clear()
        self.kube.watch_delay = lambda: 0.0
        return "the passing faults stop"

    def respite(self):
        self.cloud.heal()
        self.cloud.quotas.clear()
        self.project.blind(False)
        self.end_passing()
        return "all faults stop"
