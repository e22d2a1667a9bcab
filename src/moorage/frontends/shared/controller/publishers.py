"""Which namespaces publish an address, among all the Services and Ingresses that this controller watches."""

from collections import Counter
from typing import Any

from moorage.clients.kube.informer import Informer


class Publishers:
    def __init__(self) -> None:
        self._watched: list[Informer[Any]] = []
        self._namespaces: dict[str, Counter[str]] = {}  # by address, with the number of objects in each

    def watch(self, informer: Informer[Any]) -> None:
        """Counts the addresses in the status of its objects from now on. It must be synced."""
        if informer not in self._watched:
            self._watched.append(informer)
            for each in informer.items():
                self._changed(None, each)
            informer.subscribe(self._changed)

    def is_taken(self, namespace: str, address: str) -> bool:
        """Says whether an object in any other namespace publishes this address."""
        return any(other != namespace for other in self._namespaces.get(address, ()))

    def _changed(self, old: Any, new: Any) -> None:
        for published, change in ((old, -1), (new, 1)):
            for each in published.status.load_balancer.ingress if published else ():
                counts = self._namespaces.pop(each.ip, Counter())
                counts[published.metadata.namespace] += change
                if each.ip and (remaining := +counts):
                    self._namespaces[each.ip] = remaining
