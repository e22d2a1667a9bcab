import pytest

from moorage.model import l7rules
from moorage.model.balancer import Rule
from moorage.model.l7rules import PathType, header_rule, host_rules, path_rules

LONG = "/" + "a.b" * 120


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        (host_rules("shop.example") + path_rules("/cart", PathType.PREFIX), "shop.example/cart"),
        (
            host_rules("*.example", any_depth=True) + path_rules("/a+b%c3", PathType.EXACT),
            "*.example/a+b%C3 (exact)",
        ),
        (path_rules(LONG, PathType.TEXT), LONG),
        ((header_rule("x-colour", "gr\u00fcn (1)"),), "any request with x-colour: gr\u00fcn (1)"),
        ((*host_rules("a.example"), Rule("PATH", "REGEX", "^/acme", invert=True)), "a.example but /acme"),
        ((Rule("HOST_NAME", "EQUAL_TO", "a.example"), Rule("PATH", "STARTS_WITH", "/a")), "a.example/a"),
        ((Rule("PATH", "REGEX", "^/(a|b)$"),), "^/(a|b)$"),
        ((), "no request"),
    ],
)
def test_rules_are_described_as_a_user_wrote_them(rules, said):
    assert l7rules.described(rules) == said
