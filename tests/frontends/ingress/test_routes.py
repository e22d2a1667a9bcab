"""Hosts and paths stay text."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.frontends.ingress import names, routes
from moorage.frontends.ingress.objects import (
    HostRule,
    Http,
    IngressBackend,
    IngressSpec,
)
from moorage.frontends.ingress.objects import Path as Entry
from moorage.frontends.shared.routing.table import Destination
from moorage.model.l7rules import host_rules, parsed
from moorage.model.outcome import Halt

# All that may reach HAProxy's configuration. It has no quote, no `#` and no white space.
HARMLESS = re.compile(r"[A-Za-z0-9/_%^$.\\{}()\[\]|:+?-]{1,255}")


def spec(host, *paths, type="Exact"):
    return IngressSpec(
        rules=(HostRule(host, Http(tuple(Entry(path, type, IngressBackend()) for path in paths))),)
    )


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.text(st.characters(codec="utf-8") | st.sampled_from(".*+?()[]{}|^$\\'\"# \n%aF"), max_size=20),
    st.integers(1, 8),
)
def test_an_exact_path_of_any_text_matches_itself_and_nothing_near_it(text, repeats):
    [route], _ = routes.of(spec("", "/" + text * repeats))

    def matches(path):
        return all(re.search(rule.value, path) for rule in route.rules())

    sent = route.path
    assert all(HARMLESS.fullmatch(rule.value) for rule in route.rules())
    assert matches(sent) and not matches(sent + "z") and not matches("z" + sent)
    assert not any(
        matches(f"{sent[:at]}{'y' if sent[at] == 'z' else 'z'}{sent[at + 1 :]}")
        for at in range(0, len(sent), 7)
    )


@pytest.mark.parametrize("host", ["a.b'c\"#\n d|.*", "*." + ".".join("a" * 125)])
def test_a_host_of_any_text_or_length_stays_text(host):
    rules, sent = host_rules(host), host.replace("*.", "any.", host.startswith("*"))
    assert all(HARMLESS.fullmatch(rule.value) for rule in rules)
    verdicts = [
        all(re.search(rule.value, each) for rule in rules)
        for each in (sent, f"{sent}:80", f"x.{sent}", f"{sent}x")
    ]
    assert verdicts == [True, True, False, False]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.sampled_from(["", "a-1.example", "*.example", "*." + ".".join("a" * 125)]),
    st.text(st.characters(codec="utf-8") | st.sampled_from("/.*+()[]{}|^$\\%aF1x"), max_size=20),
    st.integers(1, 8),
    st.sampled_from(["Exact", "Prefix", "ImplementationSpecific"]),
)
def test_a_route_is_read_back_from_its_rules(host, text, repeats, type):
    [route], _ = routes.of(spec(host, "/" + text * repeats, type=type))
    found_host, found_path, found_type = parsed(set(route.rules()))
    assert (found_host, found_path.upper(), found_type) == (host, route.path.upper(), route.type)


def test_the_longest_path_and_host_fit_into_the_fifty_rules_of_a_policy():
    [route], _ = routes.of(spec(".".join("a" * 127), "/" + "*" * (routes.LONGEST_PATH - 1)))
    assert len(route.rules()) <= 50


@pytest.mark.parametrize(
    "paths", [["/" + "a" * routes.LONGEST_PATH], [f"/{n}" for n in range(routes.MOST_ROUTES + 1)]]
)
def test_input_past_the_limits_is_refused(paths):
    with pytest.raises(Halt, match="limit"):
        routes.of(spec("", *paths))


def test_a_pool_has_the_name_that_upstream_gives_it():
    name = names.pool(Destination("web", 80))
    assert name == "a1515722a7c3f55bd7a0b16e1e481691ea816c76494cde9a3e2e94fc88c4baf3"
