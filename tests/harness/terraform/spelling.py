"""How the upstream provider 3.4 and our first release write the state of everything.tf, for tests that have neither.

A record has each attribute that is stored, and its way of saying "not set": null, "", "NONE", 0, false or an
empty collection. `SET` stands for any other value. With a build, `test_upstream` holds upstream's to what that writes.
"""

import json

from tests.harness.terraform.cli import CONFIGURATIONS, OURS, UPSTREAM

RECORD = CONFIGURATIONS / "everything.upstream.json"
RELEASED = CONFIGURATIONS / "everything.c07158d.json"
SET = "*"


def spelling(state_file):
    return {
        address: {"attributes": _masked(instance["attributes"]), "private": instance.get("private")}
        for address, instance in _instances(json.loads(state_file.read_text()))
    }


def respell(state_file, record_file=RECORD, source=UPSTREAM):
    """Makes a state of ours into the one that the record's provider would have written."""
    record = json.loads(record_file.read_text())
    state = json.loads(state_file.read_text().replace(OURS, source))
    for address, instance in _instances(state):
        theirs = record.pop(address)
        instance |= theirs | {"attributes": _filled(theirs["attributes"], instance["attributes"], address)}
    assert not record
    state_file.write_text(json.dumps(state))


def _instances(state):
    for resource in state["resources"]:
        if resource["mode"] == "managed":
            yield f"{resource['type']}.{resource['name']}", *resource["instances"]


def _is_set(value):
    return bool(value) and value != "NONE"


def _masked(value):
    if isinstance(value, dict) and value:
        return {name: _masked(each) for name, each in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [_masked(each) for each in value]
    return SET if _is_set(value) else value


def _filled(theirs, ours, where):
    assert _is_set(theirs) == _is_set(ours), f"{where} is {ours!r}, where the record has {theirs!r}"
    if isinstance(theirs, dict):
        return {name: _filled(each, ours[name], f"{where}.{name}") for name, each in theirs.items()}
    if isinstance(theirs, list):
        return [_filled(*pair, where) for pair in zip(theirs, ours or (), strict=True)]
    return ours if theirs == SET else theirs
