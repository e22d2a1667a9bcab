"""Our list of public clouds, against the one in openstacksdk."""

from pathlib import Path

import yaml
from openstack.config import vendors

from moorage.support.config import load
from moorage.support.errors import UserError


def login(profile):
    """Returns where and as whom a cloud of this profile logs in, or why it cannot."""
    cloud = {"profile": profile, "auth": {"username": "ann", "password": "hunter2"}}
    Path("clouds.yaml").write_text(yaml.safe_dump({"clouds": {"prod": cloud}}))
    try:
        found = load(os_cloud="prod").credentials
    except UserError as error:
        return str(error)
    return found.options, found.region, found.interface


def test_each_profile_of_the_sdk_gives_the_same_login_from_our_list():
    ours = {name: login(name) for name in vendors.profiles()}
    theirs = {name: vendors.get_profile(name) for name in vendors.profiles()}
    Path("clouds-public.yaml").write_text(yaml.safe_dump({"public-clouds": theirs}))
    assert ours == {name: login(name) for name in theirs}
    assert sum(isinstance(each, tuple) for each in ours.values()) >= 20
