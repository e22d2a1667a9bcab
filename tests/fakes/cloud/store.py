"""What every service shares: rows, ids, the date, and work that finishes later."""

import heapq
import random
import time
from collections import Counter, defaultdict

from tests.harness.virtual import EPOCH


class Row(dict):
    """One resource, exactly as the API shows it. What the API does not show is in attributes."""

    __slots__ = ("children", "kind", "parent", "private", "serial", "shown_at")

    def below(self, kind):
        """The children of one kind, oldest first."""
        return [child for child in self.children.values() if child.kind == kind] if self.children else []

    def tree(self):
        """This row and everything that hangs from it, parents first."""
        rows = [self]
        for row in rows:
            if row.children:
                rows.extend(row.children.values())
        return rows

    def root(self):
        row = self
        while row.parent is not None:
            row = row.parent
        return row


class Store:
    def __init__(self, clock, seed):
        self.clock = clock
        self.random = random.Random(f"cloud {seed}")
        self.tables = defaultdict(dict)  # kind: {id: row}, oldest first
        self.inserted = Counter()  # kind: rows so far
        self.lag = {}  # kind or "*": seconds for which a new row cannot be read
        self.now = EPOCH
        self._serial = 0
        self._agenda = []
        self._stamp = (None, "")
        self.catch_up()

    def new_id(self):
        text = f"{self.random.getrandbits(128):032x}"
        return f"{text[:8]}-{text[8:12]}-4{text[13:16]}-a{text[17:20]}-{text[20:]}"

    def new_hex(self):
        return f"{self.random.getrandbits(128):032x}"

    def stamp(self):
        """The date in ISO form with no zone; each service adds its own ending."""
        second = int(self.now)
        if self._stamp[0] != second:
            self._stamp = second, iso(second)
        return self._stamp[1]

    def make(self, kind, fields, parent=None):
        """A row that is in no table yet, so dropping it is a rollback."""
        row = Row(fields)
        self._serial += 1
        row.kind, row.parent, row.serial = kind, parent, self._serial
        row.children = row.private = None
        row.shown_at = self.now + self.lag.get(kind, self.lag.get("*", 0)) if self.lag else 0
        return row

    def link(self, row):
        parent = row.parent
        if parent is not None:
            if parent.children is None:
                parent.children = {}
            parent.children[row["id"]] = row
        return row

    def insert(self, row):
        for each in self.link(row).tree():
            self.tables[each.kind][each["id"]] = each
            self.inserted[each.kind] += 1
        return row

    def remove(self, row):
        for each in row.tree():
            self.tables[each.kind].pop(each["id"], None)
        if row.parent is not None:
            row.parent.children.pop(row["id"], None)

    def holds(self, row):
        return row["id"] in self.tables[row.kind]

    def count(self, kind, project_id):
        return sum(row["project_id"] == project_id for row in self.tables[kind].values())

    # Nothing here sets a timer. Work that fell due is done, at its own date, when somebody next looks.

    def later(self, delay, action):
        self._serial += 1
        heapq.heappush(self._agenda, (self.now + delay, self._serial, action))

    def catch_up(self):
        try:
            now = self.clock.now()
        except RuntimeError:  # a virtual clock outside its loop, as in a fixture
            now = self.now
        agenda = self._agenda
        while agenda and agenda[0][0] <= now + 1e-5:
            self.now, _, action = heapq.heappop(agenda)
            action()
        self.now = now


def iso(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))
