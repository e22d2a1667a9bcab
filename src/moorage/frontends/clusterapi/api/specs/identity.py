"""Where an object's credentials come from."""

from typing import Annotated, Literal

from msgspec import field

from moorage.frontends.clusterapi.api.describing import NOT_EMPTY, CapoModel


class IdentityRef(CapoModel, frozen=True):
    name: Annotated[
        str,
        "A Secret in this namespace with the keys clouds.yaml and optionally cacert; or see type.",
        NOT_EMPTY,
    ]
    cloud_name: Annotated[str, "The entry of clouds.yaml to use.", NOT_EMPTY]
    region: Annotated[str, "The region, in place of that entry's."] = ""
    type: Annotated[
        Literal["Secret", "ClusterIdentity"],
        "With ClusterIdentity, name is that of an OpenStackClusterIdentity.",
    ] = "Secret"


class Requirement(CapoModel, frozen=True):
    key: Annotated[str, "The label."]
    operator: Annotated[str, "How to test it.", {"enum": ["In", "NotIn", "Exists", "DoesNotExist"]}]
    values: Annotated[tuple[str, ...], "The values for In and NotIn."] = ()


class Selector(CapoModel, frozen=True):
    match_labels: Annotated[dict[str, str], "It has all of these labels."] = field(default_factory=dict)
    match_expressions: Annotated[tuple[Requirement, ...], "Its labels pass all of these tests."] = ()


class SecretReference(CapoModel, frozen=True):
    name: Annotated[str, "The Secret's name."]
    namespace: Annotated[str, "The Secret's namespace."]


class ClusterIdentitySpec(CapoModel, frozen=True):
    secret_ref: Annotated[SecretReference, "A Secret with the keys clouds.yaml and optionally cacert."]
    namespace_selector: Annotated[Selector | None, "The namespaces that may use it; by default all."] = None
