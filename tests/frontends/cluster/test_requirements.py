"""The cloud controller's pinned dependencies."""

import re
from importlib import metadata, resources

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

FOLDER = resources.files("moorage.frontends.cluster.controller")
NODE = {"python_version": "3.11", "python_full_version": "3.11.2", "sys_platform": "linux", "extra": ""}


def pins():
    entries = FOLDER.joinpath("controller-requirements.txt").read_text().replace("\\\n", "").splitlines()
    for entry in entries:
        assert re.fullmatch(r"[\w-]+==[\w.]+( +--hash=sha256:[0-9a-f]{64})+", entry), entry[:80]
    return {entry.split()[0] for entry in entries}


def test_each_has_hashes_and_the_version_that_is_tested(request):
    assert pins() - set((request.config.rootpath / "requirements.txt").read_text().split()) == set()


def test_they_are_what_the_controller_names_and_all_that_those_need():
    wanted = re.findall(r"^[\w-]+$", FOLDER.joinpath("controller-requirements.in").read_text(), re.MULTILINE)
    for name in wanted:
        needs = map(Requirement, metadata.requires(name) or ())
        names = {
            canonicalize_name(each.name) for each in needs if not each.marker or each.marker.evaluate(NODE)
        }
        wanted += names - set(wanted)
    assert {pin.partition("==")[0] for pin in pins()} == set(wanted)
