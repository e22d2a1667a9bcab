"""Chooses the certificates of a group's port 443, and says which Ingresses have one."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from moorage.clients.kube.objects import key_of
from moorage.frontends.ingress import routes
from moorage.frontends.ingress.inputs import BuildInputs
from moorage.frontends.ingress.names import Names
from moorage.frontends.ingress.wishes import Wish
from moorage.frontends.shared.controller.tls.certificates import Bundle, as_secret
from moorage.frontends.shared.routing.served import ServedRoutes
from moorage.model import l7rules
from moorage.model.balancer import Certificate
from moorage.model.kind import Row
from moorage.model.kinds.barbican import SECRET
from moorage.model.marks import Owner, short
from moorage.model.outcome import Blocked, Halt, Waiting
from moorage.model.reasons import Reason
from moorage.model.snapshot import Snapshot
from moorage.model.stack import Resource


class Certificates:
    """After `choose`, it has the certificates with the default first, and the Barbican secrets of the usable ones."""

    def __init__(
        self,
        inputs: BuildInputs,
        snapshot: Snapshot,
        owner: Owner,
        served: ServedRoutes,
        *,
        sole: bool,
        published: bool,
    ) -> None:
        self._inputs = inputs
        self._snapshot = snapshot
        self._owner = owner
        self._served = served
        self._sole = sole
        self._published = published
        self._accepted: dict[str, list[Bundle]] = defaultdict(list)  # by namespace
        # The keys of the bundles that each namespace lists.
        self._listed: dict[str, set[str]] = defaultdict(set)
        self._with_own: set[str] = set()  # the keys of the Ingresses that have a usable Secret
        self.wanted: list[Certificate] = []
        self.secrets: dict[str, Resource] = {}

    def choose(self, wishes: Sequence[Wish], holders: Mapping[str, str]) -> None:
        """`holders` has the namespace of each host, if namespaces share the load balancer."""
        listed: list[tuple[Wish, str, Bundle | str]] = []
        for wish in wishes:
            asked = wish.ingress.spec.secret_names()
            if not self._sole and wish.held and not self._is_served_with_tls(wish):
                continue
            if len(asked) > routes.MOST_SECRETS:
                listed.append((wish, "", ""))  # those that are being served stay
            else:
                listed += [(wish, name, self._bundle(wish, name)) for name in asked]

        # Those that are stored go first, so that a newcomer never displaces one.
        by_turn = sorted(listed, key=lambda each: bool(holders) and not self._is_stored(each[2]))
        judged = {
            (wish.ingress.key, name): self._judged(wish, name, bundle, holders)
            for wish, name, bundle in by_turn
        }
        for wish, name, _ in listed:
            self._add(wish, name, judged[wish.ingress.key, name])

    def has_one(self, wish: Wish) -> bool:
        """Says whether port 443 has a certificate for an Ingress: its own, one that it had, or another's that fits."""
        if wish.ingress.key in self._with_own:
            return True
        if self._sole:
            return 443 in self._served.listeners
        others = (bundle for bundles in self._accepted.values() for bundle in bundles)
        return any(names_any(each.names, wish.hosts) for each in others) or self._is_served_with_tls(wish)

    def _is_served_with_tls(self, wish: Wish) -> bool:
        routed = any(each.source == wish.source and not each.is_refusal for each in self._served.routes(443))
        return routed or bool(not wish.source and self._served.default(443))

    def _bundle(self, wish: Wish, name: str) -> Bundle | str:
        bundle = self._inputs.bundles.get(wish.namespace, name)
        if bundle is None:
            raise Halt(Waiting(Reason.PROVISIONING, f"The Secret {name} has yet to be read.", pause=0))
        if isinstance(bundle, Bundle):
            self._listed[wish.namespace].add(bundle.key)
        return bundle

    def _judged(
        self, wish: Wish, name: str, bundle: Bundle | str, holders: Mapping[str, str]
    ) -> Bundle | str:
        """Returns a bundle that may be served, or the words that say why it may not."""
        if isinstance(bundle, str):
            return bundle
        if self._is_for_another_site(wish, name, bundle):
            return f"has a certificate for {bundle.names[0][:80]}, and for none of the Ingress's hosts"
        if host := self._host_that_it_would_take(wish, bundle, holders):
            return f"has a certificate that would be served for {host}, which is another namespace's"
        self._accepted[wish.namespace].append(bundle)
        return bundle

    def _add(self, wish: Wish, name: str, bundle: Bundle | str) -> None:
        names = self._names(wish)
        if isinstance(bundle, str):
            self.wanted.append(Certificate(names.secret(name), None, "" if self._sole else names.secret_stem))
            if name:
                message = f"The Secret {name} {bundle}. A certificate that is being served stays."
                wish.given.notice(Reason.CERTIFICATE_REFUSED, message)
                wish.problems.lasting.append(
                    Blocked(Reason.CERTIFICATE_REFUSED, message, "Correct the Secret.")
                )
            return
        self.secrets.setdefault(bundle.key, as_secret(bundle, names.secret(name)))
        validity = bundle.validity(key_of(wish.namespace, name))
        self.wanted.append(Certificate(names.secret(name), bundle.key, validity=validity))
        self._with_own.add(wish.ingress.key)

    def _is_for_another_site(self, wish: Wish, secret: str, bundle: Bundle) -> bool:
        """Says whether a new certificate that every client would refuse is about to join or replace those served.

        A first one is served whatever it names, as a placeholder often is. So is its renewal: an Ingress that is
        known to serve such a certificate has clients that do not check.
        """
        spec = wish.ingress.spec
        for_named_hosts = all(each.hosts for each in spec.tls if each.secret_name == secret)
        hosts = set(routes.named_hosts(spec))
        if not for_named_hosts or names_any(bundle.names, hosts):
            return False
        stem = "" if self._sole else self._names(wish).secret_stem
        keys = {
            mark.key for row in self._stored if (row["name"] or "").startswith(stem) for mark in row["marks"]
        }
        served = filter(None, map(self._inputs.bundles.names_of, keys))
        is_new = bool(self._published and keys) and not self._is_stored(bundle)
        return is_new and all(names_any(names, hosts) for names in served)

    def _host_that_it_would_take(self, wish: Wish, bundle: Bundle, holders: Mapping[str, str]) -> str:
        """Returns another namespace's host for which HAProxy might choose this certificate, if there is one.

        It chooses by the names in the certificates alone, and an exact name before a wildcard.
        """
        names = set(bundle.names)
        for host, namespace in holders.items():
            wildcard = l7rules.wildcard_of(host)
            if (
                namespace == wish.namespace
                or names.isdisjoint((host, wildcard))
                or bundle.key in self._listed[namespace]
            ):
                continue
            theirs = {name for each in self._accepted[namespace] for name in each.names}
            if (host in names or (wildcard in theirs and host not in theirs)) and not self._is_stored(bundle):
                return host
        return ""

    def _is_stored(self, bundle: Bundle | str) -> bool:
        return isinstance(bundle, Bundle) and any(
            mark.key == short(bundle.key) for row in self._stored for mark in row["marks"]
        )

    @cached_property
    def _stored(self) -> Sequence[Row]:
        return self._snapshot.where(SECRET, owner=self._owner.tag)

    def _names(self, wish: Wish) -> Names:
        return Names(wish.namespace, wish.ingress.metadata.name, self._inputs.cluster)


def names_any(names: Collection[str], hosts: Collection[str]) -> bool:
    """Says whether a certificate with these names is for one of these hosts. Either side may be a wildcard."""
    wildcards = {l7rules.wildcard_of(host) for host in hosts}
    return any(name in hosts or name in wildcards or l7rules.wildcard_of(name) in hosts for name in names)
