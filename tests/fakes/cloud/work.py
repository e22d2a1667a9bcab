"""The services' workers: operations that are accepted now and succeed, fail or stall later."""

from collections import Counter

from msgspec import Struct

_OCTAVIA = ("load_balancer", "listener", "pool", "member", "health_monitor", "l7policy", "l7rule")
OPERATIONS = (
    *(
        f"{verb}_{kind}"
        for kind in (*_OCTAVIA, "server", "volume")
        for verb in ("create", "update", "delete")
    ),
    "batch_update_members",
    "failover_load_balancer",
    "*",
)


class Job(Struct, eq=False):
    target: str  # the id of the load balancer, server or volume that it occupies
    finish: object  # called once, with whether the operation succeeded
    doomed: bool = False
    stalled: bool = False


class Work:
    def __init__(self, store):
        self.store = store
        self.failures = Counter()
        self.stalls = Counter()
        self.pending = {}  # job: None, in order

    def start(self, call, operation, target, duration, finish):
        job = Job(target, finish)
        if call.outside:
            call.jobs.append(job)
        else:
            job.doomed, job.stalled = _take(self.failures, operation), _take(self.stalls, operation)
        self.pending[job] = None
        seconds = duration(operation, self.store.random) if callable(duration) else duration
        self.store.later(seconds, lambda: job.stalled or self.end(job))
        return job

    def end(self, job):
        if job in self.pending:
            del self.pending[job]
            job.finish(not job.doomed)

    def drop(self, target):
        """Lose the work on `target`, as when a worker dies."""
        self.pending = {job: None for job in self.pending if job.target != target}


def arm(counter, operation, times):
    if operation not in OPERATIONS:
        raise ValueError(f"the operations are: {', '.join(OPERATIONS)}")
    counter[operation] = float("inf") if times is None else times


def _take(counter, operation):
    for name in (operation, "*"):
        if counter[name] > 0:
            counter[name] -= 1
            return True
    return False
