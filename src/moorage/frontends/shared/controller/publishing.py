"""The addresses in the status of Services and Ingresses: reading them, writing them, and who has which."""

import functools
import ipaddress
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from moorage.clients.kube.index import Index
from moorage.clients.kube.informer import Informer
from moorage.clients.kube.objects import LoadBalancerIngress, LoadBalancerStatus


def published(status: LoadBalancerStatus, also: Iterable[str] = ()) -> tuple[str, ...]:
    """Returns the IP addresses in a status and in `also`, without repeats."""
    found = (*(each.ip for each in status.ingress), *also)
    return tuple(dict.fromkeys(address for address in found if _is_address(address)))


def status_change(wanted: Sequence[LoadBalancerIngress], actual: LoadBalancerStatus) -> dict[str, object]:
    """Returns the part of a merge patch of `status` that publishes these addresses; empty if they are there."""
    # Kubernetes before 1.30 drops `ipMode`.
    same = len(wanted) == len(actual.ingress) and all(
        (ours.ip, ours.hostname) == (theirs.ip, theirs.hostname) and theirs.ip_mode in ("", ours.ip_mode)
        for ours, theirs in zip(wanted, actual.ingress, strict=True)
    )
    return {} if same else {"loadBalancer": {"ingress": wanted or None}}


@functools.lru_cache(maxsize=4096)
def _is_address(text: str) -> bool:
    try:
        return bool(ipaddress.ip_address(text))
    except ValueError:
        return False


def _in_status(found: Any) -> Iterable[str]:
    return (each.ip for each in found.status.load_balancer.ingress)


class Publishers:
    """Knows which namespaces publish an address, among all the objects that this controller watches."""

    def __init__(self) -> None:
        self._by_address: dict[Informer[Any], Index[Any]] = {}

    def watch(self, informer: Informer[Any], addresses: Callable[[Any], Iterable[str]] = _in_status) -> None:
        """Counts the addresses in the status of its objects from now on."""
        if informer not in self._by_address:
            self._by_address[informer] = informer.index(addresses)

    def is_taken(self, namespace: str, address: str) -> bool:
        """Says whether an object in any other namespace publishes this address."""
        publishers = (each for index in self._by_address.values() for each in index.get(address))
        return any(each.metadata.namespace != namespace for each in publishers)
