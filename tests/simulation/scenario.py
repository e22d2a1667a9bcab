"""What a front end tells the simulation: its users' actions, and how to judge the result."""

from tests.fakes.cloud.work import OPERATIONS


class Violation(AssertionError):
    """A promise was broken. The text begins with the kind of violation, such as `leak:`."""


class Oracle:
    """Judges a scenario by the state of the two models, and never by the planner or the builders.

    It knows what is Moorage's from which client made it. Between them, the scenarios' oracles check this:

    - **No duplicate.** At each create of a kind that the promise lists, nothing else has its mark. Once the faults
      stop, all that Moorage made serves an owner.
    - **No leak.** When a Service or Ingress loses its finalizer, nothing has its mark. At the end nothing is left.
    - **No collateral.** No write touches anything foreign, or drops a published load balancer, address, listener,
      member or route unless a user asked. A subset exchanges a live member only to reach another zone, or when Nodes
      have vanished. No listener is deleted for a successor that the cloud will refuse, or while another port is
      closed. Each of 24 requests on an Ingress's ports moves only to where the Ingress sends it, or to 503 if its
      Service has gone. No certificate is deleted from under a listener, no server while it is a member, and no Node
      while its server exists.
    - **No silent hang.** While quotas, stalls or a lost role last, each owner is right or says why not, in an Event
      that is newer than its last success. Afterwards all must come right, with a user who acts only on reasons that
      they are shown.
    - **No needless write.** After that, a resync passes without a write, and in some seeds five more and a restart.
    - **No stale route.** Nobody corrects a wrong value until members and certificates are right. Dead Nodes leave
      pools that have no monitor, `Local` has one that asks kube-proxy, and an expired certificate replaces none. A
      subset has as many live members as it can, and one in every live zone. A Service that cannot be served as it
      asks is not ready.
    - **No exposure.** No write gives an internal owner a floating IP, opens a restricted port to everybody, or serves
      an Ingress without its guard. No Service gets another namespace's load balancer, address or key without consent.

    They excuse only these, each for one resource and for a limited time:

    - A write that follows an older version of its own owner or of a Node, if the newer one had not been delivered to
      the controller, or the controller had not been idle since. The same goes for a write to a user's load balancer
      or address, and for keeping a floating IP.
    - The second resource that a create makes by arriving after `late-arrival`, until the next resync has ended.
    - The successor of a load balancer whose delete was accepted more than a minute ago.
    - A member that a late write drops, if it was made after that write was sent.
    - A certificate for none of an Ingress's hosts that is not served, while another is and an Event has said so.
    - Requests that go astray until an outsider's edit, or a late write that was overtaken, has been repaired.
    - What was made early for an Ingress that waits for a guard or a certificate, until it is served or deleted.
    - A weighted pool that passes through other shares while it changes member by member, and a lent address that
      outlives its lender.
    """

    def mismatches(self):
        """Yields a line for each way in which the two models are not yet as the user asked.

        Duplicates and leaks are among them: see `Run.made`.
        """
        raise NotImplementedError

    def unexplained_waits(self):
        """Yields a line for each owner that is not as asked, and does not say why."""
        raise NotImplementedError

    def may_write(self, call, row):
        """Says whether the user has allowed this write, which addresses a foreign row or refers to it."""
        return False

    def may_go(self, row):
        """Says whether it is right that this foreign row has been deleted."""
        return False

    def may_remain(self, row):
        """Says whether it is right that this row, which the controller made, outlives all owners."""
        return False

    def before_write(self, call):
        """Raises Violation if this write, about to take effect, would drop traffic or expose something."""


class Scenario:
    """One front end's world, and the actions that can happen in it.

    An action is a plain method that does something as a user or an outsider, and returns a line for the trace, or
    None if it found nothing to do. What an action or `prepare` makes in the cloud is foreign.

    All chance comes from `self.random`, and nothing may depend on the order of a set.
    """

    share = 1  # of the seeds of `make simulate`
    seeds = 30  # in the test suite
    shapes = ()  # the names of the scripts of the crash sweep
    stride = 1  # the test suite takes every n-th point of that sweep

    # What faults can strike: the workers' operations, quotas, the services whose lists can be empty, and those that
    # can also answer 404 for what exists.
    operations = tuple(name for name in OPERATIONS if not name.endswith(("server", "volume")))
    quotas = ("port", "floatingip", "loadbalancer", "listener", "pool", "member", "security_group_rule")
    services = denying_services = ("network", "load-balancer")

    world = None  # a World with running=False, which the subclass makes
    oracle = None  # likewise
    history = None  # likewise, if its oracle needs one
    run = None  # set before `prepare`

    def __init__(self, random, shape=None):
        """With a `shape`, the cloud and the settings are those of that script, and not drawn."""
        self.random = random
        self.shape = shape
        self.seed = random.getrandbits(32)
        # Mostly shorter than the defaults, since a wait costs CPU and shows nothing.
        timeout, late = (4, 2) if shape else random.choice(((6, 12), (6, 12), (10, 15), (20, 15), (60, 30)))
        # It goes at the end of cloud.conf.
        self.settings = f"\n[Moorage]\nrequest-timeout={timeout}s\nlate-arrival={late}s\nstuck-after=90s\n"

    async def prepare(self):
        """Makes what is there before the controller starts."""

    def first_action(self):
        """The action with which a random run begins."""
        raise NotImplementedError

    def weights(self):
        """Returns {action: weight}. It is asked before each action."""
        raise NotImplementedError

    def script(self):
        """Returns the actions of `self.shape`: a create, then updates. `delete_all` follows."""
        raise NotImplementedError

    def delete_all(self):
        """The action that deletes every owner."""
        raise NotImplementedError

    def unblock(self):
        """The action that ends what the user has done to hold things up, such as a pause."""

    def act_on_status(self):
        """The action of a user who reads why an owner is blocked and, if the reason is true, acts on it."""

    def chance(self, probability):
        return self.random.random() < probability

    def option(self, probability):
        """Draws whether a setting differs from its default. In the crash sweep none does."""
        return not self.shape and self.chance(probability)

    def pick(self, among):
        """Returns one of them, or None if there is none."""
        among = list(among)
        return self.random.choice(among) if among else None
