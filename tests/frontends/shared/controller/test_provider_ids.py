import pytest

from moorage.frontends.shared.controller.provider_ids import ProviderId, is_foreign, parse


@pytest.mark.parametrize(
    ("text", "parsed", "foreign"),
    [
        ("openstack:///0a", ("", "0a"), False),
        ("openstack://Far/0a", ("Far", "0a"), False),
        ("Far/0a", ("Far", "0a"), False),
        ("", None, False),
        ("0a", None, False),
        ("openstack://0a", None, False),
        ("openstack://Far/0a/", None, False),
        ("aws:///0a", None, True),
    ],
)
def test_what_a_provider_id_names(text, parsed, foreign):
    assert (parse(text), is_foreign(text)) == (parsed, foreign)


def test_one_is_written_with_or_without_a_region():
    assert [str(ProviderId(region, "0a")) for region in ("", "Far")] == [
        "openstack:///0a",
        "openstack://Far/0a",
    ]
