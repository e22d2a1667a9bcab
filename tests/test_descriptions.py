"""A made-up kind of resource and a made-up kind of owner work everywhere, by their descriptions alone.

This follows the recipes of CONTRIBUTING.md: the first part is all that a contributor would write.
"""

import uuid

import pytest
from msgspec import Struct

from moorage.clients.kube.objects import Object, ResourceType
from moorage.frontends.shared.controller import options
from moorage.frontends.shared.controller.owner_loop import OwnerLoop
from moorage.frontends.shared.controller.reporter import EventNames
from moorage.model import kinds, owners
from moorage.model.apis import NEUTRON
from moorage.model.kind import Kind, MarkIn, States, fields
from moorage.model.owners import ObjectType, OwnerKind
from moorage.model.stack import Resource, Stack
from tests.fakes.cloud import faults
from tests.fakes.cloud.calls import Refusal
from tests.harness.clusterapi.world import Management
from tests.harness.operations import Site, data

WIDGET = Kind(
    name="widget",
    label="widget",
    api=NEUTRON,
    path=("widgets",),
    singular="widget",
    plural="widgets",
    mark=MarkIn.DESCRIPTION,
    indexes=frozenset({"owner"}),
    states=States(pending={"GROWING"}),
    fields=fields(
        mutable={"name": str, "description": str, "colour": str},
        computed={"project_id": str, "status": str, "created_at": str},
    ),
)
GADGET = OwnerKind(
    letter="x",
    title="Gadget",
    kinds=(WIDGET,),
    objects=ObjectType("example.com", ("v1",), "gadgets", "gadget"),
    is_workload=True,
)


class GadgetSpec(Struct, frozen=True):
    colour: str = ""


class Gadget(Object, frozen=True):
    spec: GadgetSpec = GadgetSpec()


GADGETS = ResourceType("example.com", "v1", "gadgets", "Gadget", True, Gadget)


class Gadgets(OwnerLoop[Gadget]):
    def __init__(self, runtime):
        super().__init__(runtime, GADGETS, GADGET, "example.com/gadget", EventNames())

    def wants(self, target):
        return True

    def inputs(self, target):
        return target.spec

    def build(self, target, snapshot):
        wanted = {"name": target.metadata.name, "colour": target.spec.colour}
        return Stack(
            owner=self.owner(target), resources=(Resource(WIDGET, "widget", wanted),), kinds=GADGET.kinds
        )

    async def publish(self, target, report, *, leaving):
        pass


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(kinds.BY_NAME, WIDGET.name, WIDGET)
    monkeypatch.setitem(owners.BY_LETTER, GADGET.letter, GADGET)
    monkeypatch.setitem(options.FRONT_ENDS, "gadget", f"{__name__}:Gadgets")


class Widgets(dict):
    """Serves widgets from the model's Neutron. A new one takes five seconds to grow."""

    def __init__(self, cloud):
        self._store, others = cloud.store, cloud.neutron.handle
        cloud.neutron.handle = lambda call: (self._handle if call.parts[0] == "widgets" else others)(call)

    def only(self):
        [widget] = self.values()
        return widget

    def _handle(self, call):
        match call.method, call.parts[1:]:
            case "GET", []:
                return 200, {"widgets": list(self.values())}
            case "POST", []:
                own = {
                    "project_id": call.who.project_id,
                    "status": "GROWING",
                    "created_at": self._store.stamp(),
                }
                widget = {**call.body["widget"], **own, "id": str(uuid.UUID(self._store.new_id()))}
                self[widget["id"]] = widget
                self._store.later(5, lambda: widget.update(status="ACTIVE"))
                return 201, {"widget": widget}
            case _, [id] if id not in self:
                raise Refusal(404, f"Widget {id} could not be found.", "WidgetNotFound")
            case "DELETE", [id]:
                del self[id]
                return 204, None
            case _, [id]:
                self[id].update(call.body["widget"] if call.body else {})
                return 200, {"widget": self[id]}


def gadget_site(**more):
    site = Site(controllers=("gadget",), rules=None, **more)
    site.kube.install(GADGETS)
    return site


async def add_gadget(site, colour="red"):
    manifest = {"apiVersion": "example.com/v1", "kind": "Gadget", "metadata": {"name": "one"}}
    site.kube.apply({**manifest, "spec": {"colour": colour}})
    await site.wait(100)


async def test_it_is_created_once_changed_repaired_and_deleted():
    async with gadget_site() as site:
        widgets = Widgets(site.cloud)
        site.cloud.inject(faults.lost_reply(), "POST", "network", "/widgets$")
        await add_gadget(site)
        assert (widgets.only()["colour"], widgets.only()["status"]) == ("red", "ACTIVE")

        await add_gadget(site, "blue")
        widgets.only()["colour"] = "green"
        await site.wait(70)
        assert widgets.only()["colour"] == "blue"
        widgets.clear()
        await site.wait(70)
        assert widgets.only()["colour"] == "blue"

        site.kube.delete("Gadget", "default/one")
        await site.until(lambda: not site.kube.list("Gadget"))
        assert not widgets


async def test_plan_and_status_show_it():
    async with gadget_site() as site:
        widgets = Widgets(site.cloud)
        await add_gadget(site)
        [owner] = data(await site.status())["owners"]
        assert (owner["owner"], owner["state"]) == ("Gadget default/one", "ready")
        assert [(each["kind"], each["id"]) for each in owner["resources"]] == [
            ("widget", widgets.only()["id"])
        ]

        await site.crash()
        widgets.only()["colour"] = "green"
        [step] = (await site.plan()).owners[0].steps
        assert (step.kind, step.body) == ("widget", {"colour": "red"})


async def test_gc_collects_it_only_when_its_owner_is_gone():
    async with gadget_site() as site:
        widgets = Widgets(site.cloud)
        await add_gadget(site)
        assert (await site.gc(yes=True)).existing == 1 and widgets
        await site.orphan("one", kind="Gadget")
        assert [each.result for each in (await site.gc(yes=True)).orphans] == ["deleted"]
        assert not widgets


async def test_adopt_moves_it_to_a_restored_cluster():
    async with gadget_site() as old:
        widgets = Widgets(old.cloud)
        await add_gadget(old)
        id = widgets.only()["id"]
        await old.crash()
        new = old.neighbour()
        new.kube.install(GADGETS)
        new.restore(old, "one", kind="Gadget")
        async with new:
            assert [each.result for each in (await new.adopt(old, yes=True)).owners] == ["moved"]
            await new.wait(100)
            assert widgets.only()["id"] == id and new.scope in widgets.only()["description"]


async def test_it_keeps_its_cluster_id_when_default_kubernetes_and_the_lease_are_lost():
    async with gadget_site() as site:
        widgets = Widgets(site.cloud)
        await add_gadget(site)
        await site.crash()
        site.kube.delete("Lease", "kube-system/moorage-cluster-id")
        site.kube.delete("Service", "default/kubernetes")
        site.kube.apply({"kind": "Service", "metadata": {"name": "kubernetes"}, "spec": {"ports": []}})
        site.start()
        site.kube.delete("Gadget", "default/one")
        await site.until(lambda: not site.kube.list("Gadget"))
        assert not widgets


async def test_it_is_torn_down_with_its_cluster():
    async with Management() as management:
        widgets = Widgets(management.cloud)
        await management.build()
        cluster_id = management.cluster()["metadata"]["annotations"]["moorage/cluster-id"]
        shared = {"cloud": management.cloud, "project": management.project, "nodes": 0}
        async with gadget_site(cluster_id=cluster_id, **shared) as workload:
            await add_gadget(workload)
        assert widgets
        await management.leaves_nothing()
        assert not widgets


async def test_a_kind_that_the_owners_description_lacks_is_never_created(monkeypatch):
    monkeypatch.setitem(vars(GADGET), "kinds", ())
    async with gadget_site() as site:
        widgets = Widgets(site.cloud)
        with pytest.raises(
            AssertionError, match=r"add \{widget\} to the kinds of Gadget in model/owners\.py"
        ):
            await add_gadget(site)
        await site.crash()
        site.bugs.clear()
        assert not widgets


def test_no_two_descriptions_share_a_stored_name():
    described = [each for each in vars(owners).values() if isinstance(each, OwnerKind)]
    assert [owners.BY_LETTER[each.letter] for each in described] == described
    owned = [kind for owner in described for kind in owner.kinds]
    assert [kinds.BY_NAME[kind.name] for kind in owned] == owned


def test_gc_can_tell_the_age_of_every_marked_kind_whose_service_gives_one():
    """Without it, `--min-age` would not protect a resource whose owner is only just being made."""
    undated = {kind.name for kind in kinds.with_marks() if not {"created", "created_at"} & kind.fields.keys()}
    assert undated == {"server-group", "application-credential"}
