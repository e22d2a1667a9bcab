"""How a spec names what exists already."""

from typing import Annotated

from moorage.frontends.clusterapi.api.describing import EXACTLY_ONE, NOT_EMPTY, UUID, CapoModel

_SOME = {"minProperties": 1}


class Filter(CapoModel, frozen=True):
    SCHEMA = _SOME

    name: Annotated[str, "Its exact name."] = ""
    description: Annotated[str, "Its exact description."] = ""
    project_id: Annotated[str, "The id of the project that owns it."] = ""
    tags: Annotated[tuple[str, ...], "It has all of these tags."] = ()
    tags_any: Annotated[tuple[str, ...], "It has at least one of these tags."] = ()
    not_tags: Annotated[tuple[str, ...], "It lacks at least one of these tags."] = ()
    not_tags_any: Annotated[tuple[str, ...], "It has none of these tags."] = ()


class SubnetFilter(Filter, frozen=True):
    cidr: Annotated[str, "Its address range."] = ""
    gateway_ip: Annotated[str, "The address of its gateway."] = ""
    ip_version: Annotated[int, "4 or 6."] = 0
    ipv6_address_mode: Annotated[str, "How its ports get IPv6 addresses, such as slaac."] = ""
    ipv6_ra_mode: Annotated[str, "What its router advertises, such as slaac."] = ""


class Reference(CapoModel, frozen=True):
    SCHEMA = EXACTLY_ONE

    id: Annotated[str, "Its id. Give this or a filter.", UUID] = ""
    filter: Annotated[Filter | None, "A search that has to find exactly one."] = None


class SubnetReference(CapoModel, frozen=True):
    SCHEMA = EXACTLY_ONE

    id: Annotated[str, "The subnet's id. Give this or a filter.", UUID] = ""
    filter: Annotated[SubnetFilter | None, "A search that has to find exactly one subnet."] = None


class Name(CapoModel, frozen=True):
    SCHEMA = _SOME

    name: Annotated[str, "Its exact name."] = ""


class NamedReference(CapoModel, frozen=True):
    SCHEMA = EXACTLY_ONE

    id: Annotated[str, "Its id. Give this or its name.", NOT_EMPTY] = ""
    filter: Annotated[Name | None, "A name that exactly one has."] = None


class ImageFilter(CapoModel, frozen=True):
    SCHEMA = _SOME

    name: Annotated[str, "The image's exact name."] = ""
    tags: Annotated[tuple[str, ...], "It has all of these tags."] = ()


class Image(CapoModel, frozen=True):
    SCHEMA = EXACTLY_ONE

    id: Annotated[str, "The image's id in Glance. Give one of id, filter and imageRef.", UUID] = ""
    filter: Annotated[ImageFilter | None, "A search that has to find exactly one active image."] = None
    image_ref: Annotated[
        Name | None, "An Image of ORC in this namespace. The server waits until that is available."
    ] = None


class PoolReference(CapoModel, frozen=True):
    kind: Annotated[str, "OpenStackFloatingIPPool, or the kind of another IPAM provider's pool."]
    name: Annotated[str, "The pool's name, in this namespace."]
    api_group: Annotated[str, "The group of that kind; by default infrastructure.cluster.x-k8s.io."] = ""
