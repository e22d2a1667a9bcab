"""Puts into the two models what a release left in them.

A recording is made by running the release's controller between the models until it writes no more. It holds:

| Key | Content |
|---|---|
| `before` | The ids in the cloud at the start, by kind and oldest first |
| `writes` | Each write that the cloud accepted, with the ids of the rows that it `made` |
| `objects` | All that Kubernetes held at the end, but for Events |
"""

import json
import re

_ID = re.compile(r"[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}")


def restore(world, path):
    """Sends the recording's writes again and stores its objects. The model's ids stand in for the recorded ones."""
    recording = json.loads(path.read_text())
    ids = {}

    def pair_up(recorded):
        known = set(ids.values())
        for kind, old in recorded.items():
            new = [row["id"] for row in world.cloud.rows(kind) if row["id"] not in known]
            ids.update(zip(old, new, strict=True))

    def translated(value):
        return json.loads(_ID.sub(lambda found: ids.get(found[0], found[0]), json.dumps(value)))

    pair_up(recording["before"])
    # A machine stores a hash of its server's id, which no translation reaches.
    servers = (id for write in recording["writes"] for id in write["made"].get("server", ()))
    make = world.cloud.store.make
    world.cloud.store.make = lambda kind, fields, *rest: make(
        kind, {**fields, "id": next(servers, fields["id"])} if kind == "server" else fields, *rest
    )
    for write in recording["writes"]:
        call = translated([write[part] for part in ("method", "service", "path", "body")])
        answer = world.project.call(*call, settle=True)
        assert answer.status < 400, (call, answer)
        pair_up(write["made"])
    for each in translated(recording["objects"]):
        world.kube.store.restore(each)
