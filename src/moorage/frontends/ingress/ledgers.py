"""Keeps a group's ledger on one of its Ingresses, and hands it on when that one leaves."""

from moorage.clients.kube.api import Api
from moorage.clients.kube.edits import annotate
from moorage.frontends.ingress.groups import Group
from moorage.frontends.ingress.objects import INGRESSES, Ingress
from moorage.frontends.ingress.roster import Roster
from moorage.frontends.shared.controller.owner_loop import LEDGER
from moorage.model import ledger
from moorage.model.ledger import Ledger
from moorage.model.marks import Owner
from moorage.plan.problems import attempt


def keeper(group: Group, owner: Owner) -> Ingress:
    """Returns the first Ingress that has the group's ledger, or else the one that is to get it."""

    def rank(ingress: Ingress) -> tuple[bool, bool]:
        found = attempt(lambda: ledger.decode(ingress.metadata.annotations.get(LEDGER), owner))
        return not isinstance(found, Ledger), found is None

    return min(group.everyone, key=rank)


def text_of(group: Group, owner: Owner) -> str | None:
    return keeper(group, owner).metadata.annotations.get(LEDGER)


class GroupLedger:
    """The `LedgerStore` of one pass."""

    def __init__(self, api: Api, roster: Roster, group: Group, owner: Owner) -> None:
        self._api = api
        self._roster = roster
        self._group = group
        self._keeper = keeper(group, owner)
        self._text = self._keeper.metadata.annotations.get(LEDGER)

    def load(self) -> str | None:
        return self._text

    async def save(self, text: str) -> None:
        """If every Ingress has vanished, it is kept in memory only."""
        present = filter(None, map(self._roster.present, (self._keeper, *self._group.everyone)))
        if holder := next(present, None):
            self._keeper = await self._api.patch(
                INGRESSES, holder, {"metadata": {"annotations": {LEDGER: text}}}
            )
        self._text = text

    async def take_from(self, leaving: Ingress) -> None:
        """Copies the ledger to a member that stays, if this one has it."""
        heir = next(filter(None, map(self._roster.present, self._group.members)), None)
        if heir and self._keeper.key == leaving.key:
            self._keeper = await annotate(self._api, INGRESSES, heir, {LEDGER: self._text})
