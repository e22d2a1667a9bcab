"""The keys and defaults that the reference of cloud.conf lists."""

from msgspec import structs

from moorage.support.config import cloudconf
from moorage.support.config.sections import SECTIONS
from tests.harness.reference.cloud_conf import written


def test_all_71_keys_of_occm_are_known():
    assert sum(len(cloudconf.key_types(name)) for name in SECTIONS if name != "Moorage") == 71


def test_writing_out_the_documented_defaults_changes_nothing():
    text = "".join(
        f"[{name}]\n{field.name.replace('_', '-')} = {written(field.default)}\n"
        for name, section in SECTIONS.items()
        for field in structs.fields(section)
        if name != "LoadBalancerClass" and field.default != ()
    )
    assert cloudconf.parse(text) == cloudconf.parse("")
