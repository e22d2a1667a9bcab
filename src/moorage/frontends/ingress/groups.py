"""A group: the Ingresses that share one load balancer, and its owner. Most groups have one member.

A group is named after the Ingress that founded it, or by its members or their class. It lasts while it has a member.
"""

import itertools
from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from moorage.clients.kube.objects import key_of, split_key
from moorage.frontends.ingress import classes, routes, settings
from moorage.frontends.ingress.objects import Ingress, IngressClass
from moorage.frontends.shared.controller.owner_loop import is_paused
from moorage.model import membership, owners
from moorage.model.marks import Owner
from moorage.model.membership import Membership

FINALIZER = "moorage/ingress"
NAMED = "group:"  # begins the name of a group that its members have named. No Ingress's name holds a colon

ClassByName = Callable[[str], IngressClass | None]


def membership_of(ingress: Ingress) -> Membership | None:
    return membership.of(ingress.metadata.annotations)


def key_of_group(ingress: Ingress) -> str:
    """Returns the key of the group that an admitted Ingress is in."""
    joined = membership_of(ingress)
    return key_of(joined.namespace(ingress.metadata.namespace), joined.group) if joined else ingress.key


class Group(Struct, frozen=True):
    namespace: str  # empty if namespaces share it
    name: str
    members: tuple[Ingress, ...]  # those to be served, the founder or else the oldest first
    leaving: tuple[Ingress, ...]
    lead: Ingress  # in a group of one namespace, its annotations are the settings
    its_class: IngressClass | None  # in a shared group, its annotations are the settings

    @classmethod
    def of(
        cls, key: str, members: Iterable[Ingress], leaving: Iterable[Ingress], class_by_name: ClassByName
    ) -> "Group":
        namespace, name = split_key(key)
        members, leaving = tuple(sorted(members, key=seniority)), tuple(sorted(leaving, key=seniority))
        lead = min(members or leaving, key=lambda each: _claim_to_lead(each, key))
        class_name = classes.asked_for(lead) if namespace else name.partition(":")[0]
        return cls(namespace, name, members, leaving, lead, class_by_name(class_name))

    @property
    def key(self) -> str:
        return key_of(self.namespace, self.name)

    @property
    def shared(self) -> bool:
        return not self.namespace

    @property
    def everyone(self) -> tuple[Ingress, ...]:
        return self.members + self.leaving

    @property
    def sole(self) -> bool:
        """Whether it has one Ingress, whose problems are then the group's."""
        return len(self.everyone) == 1

    @property
    def founder(self) -> Ingress | None:
        return next((each for each in self.everyone if not membership_of(each)), None)

    @property
    def paused(self) -> bool:
        """One namespace cannot pause another's routes."""
        return any(map(is_paused, filter(None, [self.its_class]) if self.shared else self.everyone))

    @property
    def settings(self) -> Mapping[str, str]:
        """The annotations that shape the load balancer as a whole."""
        if self.shared:
            return self.its_class.metadata.annotations if self.its_class else _inherited(self.lead)
        own = (
            {}
            if membership_of(self.lead) and routes.is_solver(self.lead.spec)
            else self.lead.metadata.annotations
        )
        asked = {**_inherited(self.lead), **own}
        # A slip in one Ingress is its own problem, so the others go on with the last settings that could be read.
        others = (membership_of(each) for each in self.everyone if each is not self.lead)
        remembered = (each.inherited for each in others if each and not each.leads)
        return next(filter(settings.are_readable, itertools.chain([asked], remembered)), asked)

    @property
    def origin(self) -> str:
        """Where the settings come from, for messages."""
        return (
            f"the IngressClass {self.name.partition(':')[0]}"
            if self.shared
            else f"the Ingress {self.lead.metadata.name}"
        )

    def owner(self, cluster_id: str) -> Owner:
        owner = Owner.of(cluster_id, owners.INGRESS, self.namespace, self.name, self.lead.metadata.uid)
        named = self.shared or self.name.startswith(NAMED)
        return replace(owner, label=f"Ingress group {self.key.replace('/' + NAMED, '/')}") if named else owner

    def updated_membership(self, member: Ingress) -> Membership | None:
        """Returns what a member is to record now, so that the group's settings outlast its lead or its class."""
        joined = membership_of(member)
        leads = member is self.lead and not self.shared
        if not joined or leads:
            return joined and replace(joined, leads=True)
        return replace(joined, leads=False, inherited=settings.of_group(self.settings))


def seniority(ingress: Ingress) -> tuple[bool, float, str]:
    return membership_of(ingress) is not None, ingress.metadata.created, ingress.key


def _inherited(ingress: Ingress) -> Mapping[str, str]:
    joined = membership_of(ingress)
    return joined.inherited if joined else {}


def _claim_to_lead(ingress: Ingress, group_key: str) -> tuple[object, ...]:
    """Ranks the members. A successor of the lead is one that would change nothing for the others, if there is one."""
    joined = membership_of(ingress)
    if not joined:
        return ()
    own = ingress.metadata.annotations
    return (
        ingress.key != group_key,
        not joined.leads,
        settings.opens(own, joined.inherited),
        settings.differ(own, joined.inherited),
        routes.is_solver(ingress.spec),
        seniority(ingress),
    )
