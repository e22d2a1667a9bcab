"""A class's parameters and a Gateway's annotations. They have the same names, with `moorage/` before an annotation's.

The manual's reference is written from the three tables.
"""

import difflib
import re
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from moorage.clients.kube.objects import Object
from moorage.frontends.gateway.objects import Gateway
from moorage.frontends.shared.controller import balancing, families, guards, owner_loop, subnets
from moorage.frontends.shared.controller.annotations import Annotations, invalid
from moorage.frontends.shared.controller.sources import MODES
from moorage.model import networking
from moorage.model.outcome import Blocked, Halt, Problem
from moorage.model.reasons import Reason
from moorage.plan.problems import attempt
from moorage.support.config import values

PREFIX = "moorage/"
LAST_ACCEPTED = "moorage/last-accepted"  # an annotation that we write
DEFAULT_IMAGE = "docker.io/library/haproxy:3.0"

OF_BOTH: Mapping[str, str] = {
    "internal": "`true`: no floating IP. A Gateway cannot undo its class's",
    "source-ranges": "CIDRs that may connect, separated by commas. A Gateway can only narrow its class's",
    "keep-floatingip": "`true`: the floating IP stays allocated when the Gateway no longer needs it",
    "ip-families": "`IPv4,IPv6`: an address of each family, when the load balancer is made",
    "subnet-id": "The subnet of the virtual IP",
    "network-id": "Its network, if the subnet does not matter",
    "member-subnet-id": "The subnet on which members are reached",
    "floating-network-id": "The external network of the floating IP",
    "floating-subnet-id": "Its subnet",
    "flavor-id": "Octavia's flavor, when the load balancer is made",
    "availability-zone": "Octavia's zone, likewise",
    "timeout-client-data": "Milliseconds that a client may be idle; 50000",
    "timeout-member-connect": "Milliseconds to connect to a member; 5000",
    "timeout-member-data": "Milliseconds that a member may be idle; 50000",
    "members": "`nodes`, `pods` or `auto`, for the backends that do not say",
    "max-members": "Nodes in each pool, in place of `max-members` in cloud.conf; 0 for all",
    "replace-on-error": "`true`: a load balancer in ERROR is made anew, with the same addresses",
}
OF_A_CLASS: Mapping[str, str] = {
    "proxy": "`false`: no proxy, and rules that need one are refused",
    "proxy-image": f"HAProxy 2.6 or later; `{DEFAULT_IMAGE}`",
    "proxy-replicas": "From 1 to 100; 2",
}
OF_A_GATEWAY: Mapping[str, str] = {
    "lend-address-to": "A Gateway, as `namespace/name`, that may take its floating IP until this is removed",
    "paused": "`true`: nothing is written to the cloud, and the proxy stays as it is",
}


class Parameters(Struct, frozen=True):
    """What a class says. With a `problem`, the rest is as much as could be read."""

    defaults: Mapping[str, str] = {}  # as annotations
    proxy: bool = True
    image: str = DEFAULT_IMAGE
    replicas: int = 2
    problem: str = ""


def parameters_in(data: Mapping[str, str]) -> Parameters:
    """Reads a class's ConfigMap. Any slip makes it invalid, since it may have been meant to protect."""
    texts = {name: value.strip() for name, value in data.items()}
    defaults = {PREFIX + name: value for name, value in texts.items() if name in OF_BOTH}
    proxy = attempt(lambda: _switch(texts.get("proxy", "true"), "proxy"))
    replicas, image = texts.get("proxy-replicas", "2"), texts.get("proxy-image", DEFAULT_IMAGE)
    problems = [_unknown(name) for name in sorted(texts) if name not in {*OF_BOTH, *OF_A_CLASS}]
    problems += [proxy.message] if isinstance(proxy, Problem) else []
    problems += [each.removeprefix(PREFIX) for each in _slips(Settings(defaults, {}))]
    if not re.fullmatch("[1-9][0-9]?|100", replicas):
        problems.append(f"proxy-replicas: {replicas[:80]!r} is not a number from 1 to 100.")
    if not re.fullmatch(r"\S+", image):
        problems.append(f"proxy-image: {image[:80]!r} is not the name of an image.")
    if texts.get("members", "auto").lower() not in MODES:
        problems.append(f"members: {texts['members'][:80]!r} is none of {', '.join(MODES)}.")
    if problems:
        return Parameters(defaults, proxy is not False, problem=" ".join(problems))
    return Parameters(defaults, proxy is True, image, int(replicas))


def _slips(settings: "Settings") -> list[str]:
    """Returns what is wrong with the values that can be judged without the cloud."""
    given = settings.given()
    checked = (
        attempt(settings.is_internal),
        attempt(lambda: settings.source_ranges(families.BOTH)),
        attempt(lambda: subnets.asks_for_both(given)),
    )
    balancing.timeouts(given)
    given.number(balancing.MAX_MEMBERS, 0)
    given.flag(owner_loop.REPLACE_ON_ERROR, False)
    ignored = (each.message.replace(", and is ignored", "") for each in given.notices)
    return [*(each.message for each in checked if isinstance(each, Problem)), *ignored]


def _unknown(name: str) -> str:
    alike = difflib.get_close_matches(name.removeprefix(PREFIX), [*OF_BOTH, *OF_A_CLASS], 1)
    return f"There is no parameter {name[:80]!r}." + "".join(f" Is {each} meant?" for each in alike)


def _switch(text: str, name: str) -> bool:
    try:
        return values.boolean(text)
    except ValueError:
        raise invalid(f"{name}: {text[:80]!r} is neither true nor false.") from None


def _read(annotations: Mapping[str, str]) -> Annotations:
    return Annotations(annotations, PREFIX, {*OF_BOTH, *OF_A_GATEWAY, "ledger", "last-accepted"})


class Settings(Struct, frozen=True):
    """What a Gateway asks for, over what its class does."""

    of_class: Mapping[str, str]
    own: Mapping[str, str]

    @classmethod
    def of(cls, gateway: Gateway, parameters: Parameters) -> "Settings":
        return cls(parameters.defaults, _own(gateway))

    def given(self) -> Annotations:
        return _read({**self.of_class, **self.own})

    def is_internal(self) -> bool:
        """Says whether either asks for no floating IP. Raises Halt if one may, and that is not certain."""
        of_class, own = _read(self.of_class), _read(self.own)
        name = own.full("internal")
        if _switch(of_class.text(name, "false"), name):
            return True
        if stray := guards.stray_internal(own, name) or _misspelt(own, name, "internal|private"):
            raise Halt(guards.unhonoured(stray, f"Set {name} to true or false."))
        return _switch(own.text(name, "false"), name)

    def source_ranges(self, versions: Sequence[int]) -> list[str]:
        """Returns the ranges that may connect. Raises Halt if they are in doubt, or wider than the class's."""
        of_class, own = _read(self.of_class), _read(self.own)
        name = own.full("source-ranges")
        if stray := guards.stray_ranges(own, name) or _misspelt(own, name, "range|list|cidr"):
            raise Halt(guards.unhonoured(stray, f"Set {name} instead."))
        if any(each.has(name) and not each.items(name) for each in (of_class, own)):
            raise invalid(f"{name} is empty. To let everybody in, leave it out or write 0.0.0.0/0.")
        widest = balancing.source_ranges(of_class.items(name), name, versions)
        ranges = balancing.source_ranges(own.items(name), name, versions) if own.items(name) else widest
        if networking.admits_more(ranges, widest):
            message = f"{name} lets in more than the class's source-ranges do."
            raise Halt(Blocked(Reason.CANNOT_PROTECT, message, "Narrow it, or use another class."))
        return ranges


def _own(gateway: Gateway) -> dict[str, str]:
    # Other implementations take a load balancer's settings from `infrastructure`, so people write them there.
    return gateway.spec.infrastructure.annotations | gateway.metadata.annotations


def is_paused(gateway: Gateway) -> bool:
    return owner_loop.is_paused(Object(replace(gateway.metadata, annotations=_own(gateway))))


def _misspelt(given: Annotations, meant: str, subject: str) -> str | None:
    """Returns an unknown annotation of ours that is about this subject, unless `meant` is given."""
    unknown = (name for name, value in given.others.items() if name.startswith(PREFIX) and guards.asks(value))
    return (
        None
        if given.has(meant)
        else next((name for name in unknown if re.search(subject, name.lower())), None)
    )
