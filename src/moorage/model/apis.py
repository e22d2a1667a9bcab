"""The services of a cloud, each described once.

The client, the engine and the planner read these descriptions, and never ask which service they are talking to.
Every default is what an ordinary OpenStack API does, so a description lists only where its service departs from that.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto


class Discovery(Enum):
    """How to learn what a deployment of the service offers."""

    NONE = auto()
    VERSIONS = auto()  # the newest entry of its list of versions
    MICROVERSIONS = auto()  # the range of microversions in that list; each request then names one
    EXTENSIONS = auto()  # the aliases in its list of extensions


class ErrorBody(Enum):
    """The form of the service's own errors, by which they are told from a gateway's."""

    PLAIN = auto()  # one of the forms that need no telling: `faultstring`, or `title` with `code`
    TYPED = auto()  # {"type": <exception>, "message": ...}
    WRAPPED = auto()  # {<any word>: {"message": ...}}
    HTML = auto()  # or none at all, so only its header `x-trans-id` tells


class Paging(Enum):
    """How a list goes on from one page to the next."""

    MARKER = auto()  # a page begins after the id that the last one ended with
    OFFSET = auto()  # pages are counted, so a delete between two of them hides a row
    NONE = auto()


@dataclass(frozen=True, kw_only=True)
class CallOptions:
    """What a call has besides its path and its body."""

    # In place of the one that was agreed on. One below that is asked for only if the cloud has it.
    microversion: tuple[int, int] | None = None
    query: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    project: str = ""  # to act for, if that is not the credential's own


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CloudApi:
    """One service's API: where it is, and how it departs from the others."""

    name: str  # for people

    # Finding it
    type: str  # in Keystone's catalog
    aliases: tuple[str, ...] = ()  # the other types under which catalogs list it
    version: str  # the path segment to add if the catalog's URL has none; empty if that URL is always whole
    project_in_path: bool = False  # the project's id follows that segment
    regional: bool = True  # each region has its own resources
    discovery: Discovery = Discovery.NONE
    microversion: tuple[int, int] = (0, 0)  # the newest that we speak
    version_name: str = ""  # in the header that names a microversion, if that is not its type
    legacy_version_header: str = ""  # names the microversion to releases that ignore the standard header

    # Calling it
    errors: ErrorBody = ErrorBody.PLAIN
    update_method: str = "PUT"
    project_header: str = ""  # names another project to act for; without one, its id replaces ours in the URL
    names_in_path: bool = False  # resources have no ids, and their names may hold slashes
    path_prefix: str = ""  # a first segment of its paths that is no collection
    metric_prefix: str = ""  # if set, a request's label is this and the innermost collection alone
    read_attempts: int = 8  # for a caller that blocks, while it is unavailable: about a minute

    # Listing
    paging: Paging = Paging.MARKER
    page_size: int | None = None  # to ask for, where the default is too small
    # By collection, where pages have no fixed order.
    sort_orders: Mapping[str, str] = field(default_factory=dict)
    filters: frozenset[str] = frozenset({"name"})  # the fields by which every release can filter
    # Those that many owners ask by, and that one call can answer together.
    any_of_filters: tuple[str, ...] = ()
    repeats_mean_any: bool = False  # a filter that is given several times matches any of its values
    miscounted_filters: tuple[str, ...] = ()  # with these, a page may lack its link to the next
    selects_fields: bool = False  # a list can be asked for only some `fields`
    lists_all_projects: bool = False  # to an administrator, unless it is given a project
    hides_silently: bool = False  # a credential that may not read gets empty lists, and no error

    # Writing
    tags_in_create: bool = True
    tags_call: bool = False  # a resource's tags are set at `<resource>/tags`
    deletes_at_once: bool = False  # when a delete is answered, the resource is gone
    frees_late: bool = False  # its resources stay in use for a while after their users have been deleted

    def __repr__(self) -> str:
        return self.type


KEYSTONE = CloudApi(
    name="Keystone",
    type="identity",
    version="v3",
    regional=False,
    update_method="PATCH",
    read_attempts=3,  # a wrong auth URL looks like an outage, and is the likelier cause
    paging=Paging.NONE,  # and it answers 500 to a `limit` on application credentials
    deletes_at_once=True,
)

NEUTRON = CloudApi(
    name="Neutron",
    type="network",
    version="v2.0",
    discovery=Discovery.EXTENSIONS,
    errors=ErrorBody.TYPED,
    filters=frozenset(
        {"name", "network_id", "floating_network_id", "security_group_id", "device_id", "port_id"}
    ),
    any_of_filters=("device_id", "id", "name", "network_id", "port_id", "security_groups"),
    selects_fields=True,
    repeats_mean_any=True,
    lists_all_projects=True,
    hides_silently=True,
    tags_in_create=False,
    tags_call=True,
    deletes_at_once=True,
    frees_late=True,  # Nova and Octavia give up their ports some time after they report a deletion
)

OCTAVIA = CloudApi(
    name="Octavia",
    type="load-balancer",
    version="v2.0",  # the one spelling that every release and gateway serves
    discovery=Discovery.VERSIONS,
    path_prefix="lbaas",
    metric_prefix="loadbalancer",
    filters=frozenset({"name", "loadbalancer_id", "pool_id", "listener_id"}),
    miscounted_filters=("tags-any",),  # it counts a row once for each of these tags that it has
    selects_fields=True,
    lists_all_projects=True,
)

BARBICAN = CloudApi(
    name="Barbican",
    type="key-manager",
    version="v1",
    paging=Paging.OFFSET,
    page_size=100,
    sort_orders={"secrets": "created:asc"},
    deletes_at_once=True,
)

NOVA = CloudApi(
    name="Nova",
    type="compute",
    version="v2.1",
    discovery=Discovery.MICROVERSIONS,
    # Has server tags (2.52) and volume types in a create (2.67). From 2.69 on, lists may hold partial servers.
    microversion=(2, 67),
    legacy_version_header="X-OpenStack-Nova-API-Version",
    errors=ErrorBody.WRAPPED,
    any_of_filters=("named",),
    tags_call=True,
)

GLANCE = CloudApi(name="Glance", type="image", version="v2")

CINDER = CloudApi(
    name="Cinder",
    type="block-storage",
    aliases=("volumev3", "block-store", "volume"),
    version="v3",
    project_in_path=True,  # optional only since Yoga
    microversion=(3, 0),  # the base version: a call that needs more says so
    version_name="volume",
    errors=ErrorBody.WRAPPED,
)

DESIGNATE = CloudApi(
    name="Designate",
    type="dns",
    version="v2",
    errors=ErrorBody.TYPED,
    update_method="PATCH",
    project_header="X-Auth-Sudo-Project-ID",
)

SWIFT = CloudApi(
    name="Swift",
    type="object-store",
    version="",
    errors=ErrorBody.HTML,
    update_method="POST",
    names_in_path=True,
    paging=Paging.NONE,
    deletes_at_once=True,
    frees_late=True,  # a container hears late that its objects have gone
)
