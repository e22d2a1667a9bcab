"""The model's objects and their history. A stored object is never changed, only replaced."""

import ipaddress
import itertools
import random
import uuid
from datetime import UTC, datetime
from typing import NamedTuple

from moorage.clients.kube.objects import key_of
from tests.fakes.kube import kinds
from tests.fakes.kube.documents import Refused, copied, invalid

ANNOTATION_BYTES = 256 * 1024
SERVER_OWNED = ("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "namespace")


class Revision(NamedTuple):
    version: int
    kind: str
    old: dict | None
    new: dict | None


class Store:
    def __init__(self, now, seed):
        self.types = {each.kind: each for each in kinds.BUILT_IN}
        self.objects = {kind: {} for kind in self.types}
        self.version = 1
        self.history = []
        self.compacted = 0  # a watch cannot start before this version
        self.listeners = []  # each is told of every Revision
        self._now = now
        self._random = random.Random(f"uids {seed}")
        self._node_ports = itertools.count(30000)
        self._cluster_ips = ipaddress.ip_network("10.96.0.0/12").hosts()

    def read(self, kind, key):
        if key not in self.objects[kind]:
            name = key.rpartition("/")[2]
            raise Refused(404, "NotFound", f'{self.types[kind].plural} "{name}" not found', name)
        return self.objects[kind][key]

    def create(self, kind, namespace, body):
        type, new = self.types[kind], copied(body)
        meta = new["metadata"]
        key = key_of(namespace, meta["name"])
        if key in self.objects[kind]:
            raise Refused(
                409, "AlreadyExists", f'{type.plural} "{meta["name"]}" already exists', meta["name"]
            )
        for name in SERVER_OWNED:
            meta.pop(name, None)
        meta["uid"] = str(uuid.UUID(int=self._random.getrandbits(128), version=4))
        meta["creationTimestamp"] = self._stamp()
        if type.namespaced:
            meta["namespace"] = namespace
        if kind not in kinds.WITHOUT_GENERATION:
            meta["generation"] = 1
        if kind != "Node":
            new.pop("status", None)
        self._complete(kind, new, None)
        return self._commit(kind, key, None, new)

    def restore(self, found):
        """Stores an object as it is, with its UID and status, as a restore of etcd does."""
        kind, meta = found["kind"], found["metadata"]
        key = key_of(meta.get("namespace", ""), meta["name"])
        self._commit(kind, key, self.objects[kind].get(key), copied(found))

    def update(self, kind, key, body, subresource=""):
        old, new = self.read(kind, key), copied(body)
        before, meta = old["metadata"], new["metadata"]
        if meta.get("resourceVersion", before["resourceVersion"]) != before["resourceVersion"]:
            raise Refused(409, "Conflict", "the object has been modified; apply your changes to the latest")
        if subresource:
            status = {"status": new["status"]} if "status" in new else {}
            # A custom resource's status takes nothing else from the request, not even the UID.
            if self.types[kind] not in kinds.BUILT_IN:
                meta = copied(before)
            new = copied(_without(old, "status")) | status | {"metadata": meta}
        else:
            new = _without(new, "status") | ({"status": copied(old["status"])} if "status" in old else {})
        if meta.get("uid", before["uid"]) != before["uid"]:
            raise invalid("metadata.uid", "field is immutable")
        for name in SERVER_OWNED:
            meta.pop(name, None)
        meta |= {name: before[name] for name in SERVER_OWNED if name in before}
        deleting = "deletionTimestamp" in before
        if deleting and not set(meta.get("finalizers", ())) <= set(before.get("finalizers", ())):
            raise invalid("metadata.finalizers", "no new finalizers can be added to an object being deleted")
        self._complete(kind, new, old)
        if "generation" in meta and _without(new, "metadata", "status") != _without(
            old, "metadata", "status"
        ):
            meta["generation"] += 1
        if deleting and not meta.get("finalizers"):
            self._commit(kind, key, old, None)
            return new
        return old if new == old else self._commit(kind, key, old, new)

    def delete(self, kind, key, uid=None):
        old = self.read(kind, key)
        meta = old["metadata"]
        if uid and uid != meta["uid"]:
            raise Refused(409, "Conflict", f"Precondition failed: UID in precondition: {uid}")
        if not meta.get("finalizers"):
            self._commit(kind, key, old, None)
        elif "deletionTimestamp" not in meta:
            generation = {"generation": meta["generation"] + 1} if "generation" in meta else {}
            marked = meta | generation | {"deletionTimestamp": self._stamp()}
            return self._commit(kind, key, old, old | {"metadata": marked})
        return old

    def _complete(self, kind, new, old):
        meta = new["metadata"]
        for name in ("labels", "annotations", "finalizers"):
            if not meta.get(name):
                meta.pop(name, None)
        texts = [text for pair in meta.get("annotations", {}).items() for text in pair]
        if not all(isinstance(text, str) for text in [*texts, *meta.get("labels", {}).values()]):
            raise invalid("metadata", "labels and annotations must be strings")
        if sum(len(text.encode()) for text in texts) > ANNOTATION_BYTES:
            raise invalid("metadata.annotations", f"may not be more than {ANNOTATION_BYTES} bytes")
        if kind == "Service":
            kinds.complete_service(new, old, self._node_ports, self._cluster_ips)

    def _commit(self, kind, key, old, new):
        self.version += 1
        if new is None:
            del self.objects[kind][key]
        else:
            new["metadata"]["resourceVersion"] = str(self.version)
            self.objects[kind][key] = new
        revision = Revision(self.version, kind, old, new)
        self.history.append(revision)
        for listener in list(self.listeners):
            listener(revision)
        return new

    def _stamp(self):
        return datetime.fromtimestamp(self._now(), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _without(document, *names):
    return {name: value for name, value in document.items() if name not in names}
