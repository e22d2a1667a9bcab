"""What a front end tells the simulation."""

from tests.fakes.cloud.work import OPERATIONS


class Violation(AssertionError):
    """A promise was broken."""


class Oracle:
    """Judges a scene by the state of the two models."""

    def complaints(self):
        """Yields a line for each way in which the two models are not yet as the user asked.

        Duplicates and leaks are among them: see `Stage.made`. It must not use the planner or the builders.
        """
        raise NotImplementedError

    def silences(self):
        """While quotas, stalls and blindness last: a line for each owner that is wrong and does not say why."""
        raise NotImplementedError

    def may_write(self, call, row):
        """Whether the user has allowed this write, which addresses a foreign row or refers to it."""
        return False

    def may_remain(self, row):
        """Whether it is right that this row, which the controller made, outlives all owners."""
        return False

    def before_write(self, call):
        """Raises Violation if this write, about to take effect, would drop traffic that the user wants."""


class Scene:
    """All chance comes from `self.dice`, and nothing may depend on the order of a set.

    A move is a plain method that does something as a user or an outsider, and returns a line for the trace, or
    None if it found nothing to do. What a move or `prepare` makes in the cloud is foreign.
    """

    share = 1  # of the seeds of `make simulate`
    seeds = 30  # in the test suite
    shapes = ()  # the names of the scripts of the crash sweep
    stride = 1  # the test suite takes only every so-manyth point of that sweep
    operations = tuple(
        name for name in OPERATIONS if not name.endswith(("server", "volume"))
    )  # fail or stall
    quotas = ("port", "floatingip", "loadbalancer", "listener", "pool", "member", "security_group_rule")

    world = None  # a World with running=False, which the subclass makes
    oracle = None  # likewise
    stage = None  # set before `prepare`

    def __init__(self, dice, shape=None):
        """With a `shape`, the cloud and the settings are those of that script, and not drawn."""
        self.dice = dice
        self.shape = shape
        self.seed = dice.getrandbits(32)
        # Mostly shorter than the defaults, since a wait costs CPU and shows nothing.
        timeout, late = (4, 2) if shape else dice.choice(((6, 12), (6, 12), (10, 15), (20, 15), (60, 30)))
        # It goes at the end of cloud.conf.
        self.settings = f"\n[Moorage]\nrequest-timeout={timeout}s\nlate-arrival={late}s\nstuck-after=90s\n"

    async def prepare(self):
        """Makes what is there before the controller starts."""

    def opening(self):
        """The move with which a random run begins."""
        raise NotImplementedError

    def moves(self):
        """{move: weight}. It is asked before each move."""
        raise NotImplementedError

    def script(self):
        """The moves of `self.shape`: a create, then updates. `delete_all` follows."""
        raise NotImplementedError

    def delete_all(self):
        """The move that deletes every owner."""
        raise NotImplementedError

    def calm(self):
        """The move that ends what the user has done to hold things up, such as a pause."""

    def remedy(self):
        """The move of a user who reads why an owner is blocked and, if the reason is true, acts on it."""

    def chance(self, probability):
        return self.dice.random() < probability

    def pick(self, among):
        """One of them, or None."""
        among = list(among)
        return self.dice.choice(among) if among else None
