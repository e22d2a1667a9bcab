"""Which Ingresses are ours."""

from collections.abc import Iterable

from moorage.frontends.ingress.objects import Ingress, IngressClass
from moorage.frontends.shared.controller.sources import MEMBERS

OPENSTACK = "openstack"  # ours with or without an IngressClass
CONTROLLER = "moorage/ingress"
OLD_ANNOTATION = "kubernetes.io/ingress.class"
IS_DEFAULT = "ingressclass.kubernetes.io/is-default-class"

# The class under which we took an Ingress. Deleting an IngressClass must not delete load balancers.
SERVED_AS = "moorage/served-as"
_BY_DEFAULT = "(default)"


def asked_for(ingress: Ingress) -> str:
    """Returns the name of the class that an Ingress asks for."""
    return (
        ingress.metadata.annotations.get(OLD_ANNOTATION, "").strip()
        or ingress.spec.ingress_class_name
        or _BY_DEFAULT
    )


def is_ours(ingress: Ingress, classes: Iterable[IngressClass], *, serving: bool) -> bool:
    """Says whether an Ingress is ours to serve. `serving` says that it has our finalizer."""
    name = asked_for(ingress)
    if name == OPENSTACK or (serving and ingress.metadata.annotations.get(SERVED_AS) == name):
        return True
    return find(name, classes) is not None


def find(name: str, classes: Iterable[IngressClass]) -> IngressClass | None:
    """Returns the class that an Ingress asks for by this name, if it exists and is ours."""
    if name == _BY_DEFAULT:
        # Of several defaults, Kubernetes gives new Ingresses the newest.
        defaults = (each for each in classes if each.metadata.annotations.get(IS_DEFAULT) == "true")
        found = max(defaults, key=_age, default=None)
    else:
        found = next((each for each in classes if each.metadata.name == name), None)
    return (
        found if found and (found.spec.controller == CONTROLLER or found.metadata.name == OPENSTACK) else None
    )


def has_changed(ingress: Ingress) -> bool:
    """Says whether an Ingress asks for another class than it was taken under."""
    return asked_for(ingress) != ingress.metadata.annotations.get(SERVED_AS, OPENSTACK)


def members_choice(its_class: IngressClass | None) -> str:
    """Returns what a class wants the pools of its backends to hold, if it says."""
    return its_class.metadata.annotations.get(MEMBERS, "") if its_class else ""


def to_record(ingress: Ingress) -> str | None:
    """Returns the value of the annotation that remembers an Ingress's class, or None if it needs none."""
    name = asked_for(ingress)
    return None if name == OPENSTACK else name


def _age(each: IngressClass) -> tuple[float, str]:
    return each.metadata.created, each.metadata.name
