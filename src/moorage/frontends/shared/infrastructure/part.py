"""Parts, and the Stack that they add up to."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from moorage.model.balancer import Balancer, BalancerClaim
from moorage.model.kind import Kind
from moorage.model.marks import Owner
from moorage.model.outcome import Notice, Problem
from moorage.model.owners import CLUSTER_KINDS
from moorage.model.refs import Fields, Ref
from moorage.model.stack import Claim, Interface, PortAddress, Resource, Stack

Id = str | Ref


class Label(Struct, frozen=True):
    """The name, description and tags that people know a resource by. They prove nothing."""

    name: str
    description: str = ""
    tags: tuple[str, ...] = ()

    def fields(self) -> Fields:
        """Returns those of them that are set, as fields of a resource."""
        return given(name=self.name, description=self.description, tags=list(self.tags))


class Part(Struct, frozen=True, kw_only=True):
    """Some of a Stack's resources. Parts are joined with `+`."""

    resources: tuple[Resource, ...] = ()
    interfaces: tuple[Interface, ...] = ()
    addresses: tuple[PortAddress, ...] = ()
    balancer: Balancer | None = None
    notices: tuple[Notice, ...] = ()
    problems: tuple[Problem, ...] = ()

    def __add__(self, other: "Part") -> "Part":
        """Joins two parts. One has to come after those that it refers to."""
        return Part(
            resources=self.resources + other.resources,
            interfaces=self.interfaces + other.interfaces,
            addresses=self.addresses + other.addresses,
            balancer=self.balancer or other.balancer,
            notices=self.notices + other.notices,
            problems=self.problems + other.problems,
        )


def stack(
    owner: Owner,
    parts: Iterable[Part],
    kinds: tuple[Kind, ...] = CLUSTER_KINDS,
    *,
    claims: Iterable[Claim] = (),
    balancer_claim: BalancerClaim | None = None,
    keep: Iterable[str] = (),
) -> Stack:
    """Returns the Stack of these parts. The owner's other resources of these `kinds` are to be deleted."""
    whole = sum(parts, Part())
    return Stack(
        owner=owner,
        resources=whole.resources,
        interfaces=whole.interfaces,
        addresses=whole.addresses,
        balancer=whole.balancer,
        notices=whole.notices,
        problems=whole.problems,
        kinds=kinds,
        claims=tuple(claims),
        balancer_claim=balancer_claim or BalancerClaim(),
        keep=frozenset(keep),
    )


def cluster_teardown(
    owner: Owner,
    kinds: tuple[Kind, ...] = CLUSTER_KINDS,
    *,
    claims: Iterable[Claim] = (),
    balancer_claim: BalancerClaim | None = None,
    keep: Iterable[str] = (),
) -> Stack:
    """Returns a Stack that wants nothing of the cluster, nor what its Services and Ingresses left on its network."""
    empty = stack(owner, (), kinds, claims=claims, balancer_claim=balancer_claim, keep=keep)
    return replace(empty, clears_workload=True)


def given(**fields: object) -> dict[str, object]:
    """Returns the fields without those that are unset, which the cloud then chooses and we leave alone."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}
