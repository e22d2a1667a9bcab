"""`compile_gateway`, and what it returns."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct

from moorage.frontends.gateway import last_accepted
from moorage.frontends.gateway.compiler import (
    acceptance,
    admission,
    listeners,
    ports,
    references,
    route_verdicts,
)
from moorage.frontends.gateway.compiler.admission import Attached
from moorage.frontends.gateway.compiler.inputs import Inputs
from moorage.frontends.gateway.compiler.listeners import Listener
from moorage.frontends.gateway.compiler.policies import Finding
from moorage.frontends.gateway.compiler.ports import Port
from moorage.frontends.gateway.compiler.table import HttpPort
from moorage.frontends.gateway.compiler.verdicts import Verdict, refused, well
from moorage.frontends.gateway.objects import HttpRoute, ParentRef, Route
from moorage.frontends.gateway.settings import Settings, is_paused

_DISPLACING = refused("Invalid", "With these listeners, the Routes that it serves would pass its limits.")


class CompiledRoute(Struct, frozen=True):
    route: Route
    verdicts: Mapping[ParentRef, Sequence[Verdict]]  # for each reference to this Gateway


class Compiled(Struct, frozen=True, eq=False):
    inputs: Inputs
    settings: Settings
    accepted: Verdict
    listeners: Sequence[Listener]  # as its spec has them
    attached: Mapping[str, int]  # how many Routes each listener has, by its name
    ports: Sequence[Port]  # while it is not accepted, those of the listeners that last were
    routes: Mapping[str, CompiledRoute]  # by title
    frozen: bool  # it is not accepted, and nothing says what last was; so whatever it has stays

    @property
    def proxied(self) -> list[HttpPort]:
        """The tables that the proxy has. With none, there is no proxy."""
        return [each.table for each in self.ports if each.table and self.inputs.parameters.proxy]


def compile_gateway(inputs: Inputs) -> Compiled:
    """Returns what each port is to do, and the conditions of the Gateway, its listeners and its Routes."""
    gateway, last = inputs.gateway, last_accepted.of(inputs.gateway)
    settings = Settings.of(gateway, inputs.parameters)
    served = asked = listeners.judged(gateway.spec.listeners, inputs)
    accepted = acceptance.verdict(inputs, settings, asked)
    routes = admission.attach(asked, inputs, takes_new=True)
    if (
        accepted.holds
        and last
        and last.listeners != gateway.spec.listeners
        and any(each.displaced for each in routes)
    ):
        accepted = _DISPLACING
    if last and not accepted.holds:
        served = listeners.judged(last.listeners, inputs)
        # A new Route may be the very thing that the refused edit was to guard.
        routes = admission.attach(served, inputs, takes_new=False)

    its_ports, frozen = ports.of(served, routes, inputs), not (accepted.holds or last)
    waits = "The Gateway is paused." if is_paused(gateway) else "The Gateway is not accepted." * frozen
    findings: dict[tuple[str, int], list[Finding]] = defaultdict(list)  # by Route and port
    for port in its_ports:
        for finding in port.division.findings if port.division else ():
            findings[finding.entry.route, port.number].append(finding)

    compiled, attached = {}, Counter[str]()
    for each in routes:
        resolved, verdicts, names = references.verdict(each.route, inputs), {}, set[str]()
        for parent, on in each.parents.items():
            first, *more = (
                [on] if isinstance(on, Verdict) else _verdicts(each, on, its_ports, findings, inputs)
            )
            if first.holds and isinstance(on, list):
                names.update(listener.spec.name for listener in on)
                first = well("Accepted", f"{waits} No change takes effect meanwhile.") if waits else first
            verdicts[parent] = [first, *more, resolved]
        attached.update(names)
        compiled[each.route.title] = CompiledRoute(each.route, verdicts)
    return Compiled(inputs, settings, accepted, asked, attached, its_ports, compiled, frozen)


def _verdicts(
    attached: Attached,
    on: Sequence[Listener],
    its_ports: Sequence[Port],
    findings: Mapping[tuple[str, int], Sequence[Finding]],
    inputs: Inputs,
) -> list[Verdict]:
    """Returns the conditions for one parent that attaches a Route to these listeners, with Accepted first."""
    route, numbers = attached.route, sorted({each.spec.port for each in on if each.is_served})
    if isinstance(route, HttpRoute):
        found = [each for number in numbers for each in findings.get((route.title, number), ())]
        return route_verdicts.of_http(attached.rules, found)
    if why := ports.beyond_stream(route, inputs):
        return [refused("UnsupportedValue", f"It {why}. Only Octavia serves TCP and UDP.")]
    is_oldest = any(each.route == route.title and each.number in numbers for each in its_ports)
    return [
        well("Accepted", route_verdicts.BY_OCTAVIA if is_oldest else "An older Route gets all the traffic.")
    ]
