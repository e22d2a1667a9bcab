"""The page of the cluster file's keys."""

import typing

from msgspec import structs

from moorage.frontends.cluster.settings import spec
from moorage.frontends.cluster.settings.specfile import FLAGS
from tests.harness.reference.markdown import comments, table

OPENING = """\
# The keys of the cluster file

[Creating a cluster](../cluster.md#the-cluster-file) has an example. `GROUP` is the name of a group of workers, and
the flags set the group `nodes`. The last column says what `update` does with a change of the key:

- *Refused*: the cluster keeps this setting for life.
- *Rollout*: new servers get it, and the others become [outdated](../cluster-upkeep.md#rolling-updates).
- *New servers*: only those get it, and the others stay as they are.
- *At once*: it is applied to what runs, unless its meaning says otherwise.
"""
# A server's digest leaves these out, since its version and its zone are compared by themselves.
COMPARED_APART = ("kubernetesVersion", "zones")


def keys(section, path=()):
    """Yields each key below a section: its path, its value, its comment, and the section with another value there."""
    described = comments(type(section))
    for field in structs.fields(section):
        here, value = (*path, field.encode_name), getattr(section, field.name)

        def within(new, name=field.name):
            return structs.replace(section, **{name: new})

        if spec.WorkerSettings in typing.get_args(field.type):
            for *key, changed in keys(value["nodes"], (*here, "nodes")):
                yield *key, within({"nodes": changed})
        elif isinstance(value, spec.FileSection):
            for *key, changed in keys(value, here):
                yield *key, within(changed)
        else:
            yield here, value, described[field.name], within({"other": ""} if value == {} else "other")


def effect(path, usual, changed):
    if path[-1] in COMPARED_APART or any(
        usual.server_settings(group) != changed.server_settings(group) for group in usual.groups
    ):
        return "Rollout"
    if ".".join(path) in (*usual.fixed(), "version", "name"):
        return "Refused"
    return "New servers" if path[0] == "downloads" and path[-1] != "pythonIndex" else "At once"


def code(value):
    text = ", ".join(value) if isinstance(value, tuple) else str(value).lower()
    return f"`{text}`" if value not in ("", (), {}) else ""


def page():
    usual = spec.Spec(node_groups={"nodes": spec.WorkerSettings()})
    rows = [
        (
            f"`{'.'.join(path).replace('.nodes.', '.GROUP.')}`",
            code(FLAGS.get(path, "")),
            code(default),
            meaning,
            effect(path, usual, changed),
        )
        for path, default, meaning, changed in keys(usual)
    ]
    return f"{OPENING}\n{table(('Key', 'Flag', 'Default', 'Meaning', 'A change'), rows)}"
