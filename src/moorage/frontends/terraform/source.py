"""Data sources, once for every type. Most find the one resource that agrees with every argument."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from moorage.frontends.terraform import ids, mapping, planning, validation, values
from moorage.frontends.terraform.schema import (
    LIST,
    STRING,
    Attribute,
    Attributes,
    computed,
    kept,
    optional,
    required,
    table,
)
from moorage.frontends.terraform.values import State
from moorage.model import rows
from moorage.model.kind import Kind, Row
from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.engine.direct import Operation

Test = Callable[[Any, Row], bool]
"""Whether a row meets an argument that is not simply one of its values."""
Extras = Callable[["Operation", Row, State], Awaitable[Row]]

NAME_REGEX = optional("name_regex", "", normal=values.regex, conflicts="name")
_TESTS: Mapping[str, Test] = {
    "tags": lambda tags, row: set(tags) <= set(row.get("tags") or ()),
    "name_regex": lambda pattern, row: bool(row.get("name")) and values.matches(pattern, row["name"]),
}
_SHOWN = 10


class DataSource:
    """One type of data source: its attributes, and how they select a row."""

    def __init__(
        self,
        name: str,
        kind: Kind,
        *attributes: Attributes,
        filters: str = "name",
        tests: Mapping[str, Test] = {},
        extras: Extras | None = None,
        parent: str = "",
        by_id: str = "",
        id: str = "{id}",
        shows_all: str = "",
        any_of: str = "",
    ) -> None:
        """Completes the table with `id` and `region`, unless it has them.

        `filters` are the fields that the service is asked by; all arguments are checked here as well. If the argument
        `by_id` is given, that resource is read and nothing is listed. The arguments of `shows_all` need only match a
        part of the cloud's value, and then show all of it.
        """
        self.name = f"openstack_{name}"
        self.kind = kind
        every = table(kind, kept("id", type=STRING), kept("region", ""), *attributes)
        self.attributes = tuple({each.name: each for each in every}.values())
        self._filters = filters.split()
        self._tests = {
            name: test
            for name, test in {**_TESTS, **tests}.items()
            if any(each.name == name for each in every)
        }
        self._extras = extras
        self._parent = parent
        self._by_id = by_id
        self._id = ids.IdFormat(id)
        self._shows_all = shows_all.split()
        self._any_of = any_of.split()

    def problems(self, config: State) -> Iterator[validation.Problem]:
        return validation.problems(self.attributes, config, self._any_of)

    async def read(self, cloud: Operation, config: State) -> State:
        config = {
            each.name: each.default if config[each.name] is None else config[each.name]
            for each in self.attributes
        }
        found = []
        given = self._given(config)
        for row in await self.candidates(cloud, config):
            # What the row itself can rule out costs no further read.
            if not all(self._meets(each, config, row) for each in given if each.change):
                continue
            row = {**row, **await self.extras(cloud, row, config)}
            if all(self._meets(each, config, row) for each in given):
                found.append(row)
        return self.state(found, config)

    # The parts that a type may override

    async def candidates(self, cloud: Operation, config: State) -> list[Row]:
        kind, parent = self.kind_for(config), config.get(self._parent, "")
        if config.get(self._by_id):
            return [await cloud.need(kind, config[self._by_id], parent)]
        return await cloud.find(kind.using(query={**kind.options.query, **self.query(config)}), parent=parent)

    def kind_for(self, config: State) -> Kind:
        return self.kind

    def query(self, config: State) -> dict[str, Any]:
        """Returns the parameters of the list."""
        given = (each for each in self._given(config) if each.field in self._filters)
        return {each.field: values.parameter(config[each.name]) for each in given}

    async def extras(self, cloud: Operation, row: Row, config: State) -> Row:
        """Returns the fields that the table names and the row lacks."""
        return await self._extras(cloud, row, config) if self._extras else {}

    def state(self, found: list[Row], config: State) -> State:
        if found and config.get("most_recent"):
            found = [max(found, key=rows.oldest_first)]
        if len(found) != 1:
            asked = ", ".join(
                f"{each.name} = {values.json_text(config[each.name])}" for each in self._given(config)
            )
            names = "".join(f"\n  {rows.title(self.kind, row)}" for row in found[:_SHOWN])
            raise UserError(
                f"Exactly one {self.kind.label} must match ({asked or 'no arguments'}), and {len(found)} do.{names}"
            )
        state = mapping.shown(self.attributes, found[0], dict.fromkeys(config, values.UNKNOWN))
        # As upstream, what the cloud does not show is false or 0: null would be an error in a condition.
        state = planning.filled(self.attributes, state)
        arguments = {
            name: value for name, value in config.items() if _is_given(value) and name not in self._shows_all
        }
        state |= {name: config[name] for name in self._tests if not state[name]} | arguments
        return state | {"id": self._id.format(config | {"id": found[0]["id"]})}

    def _given(self, config: State) -> list[Attribute]:
        """Returns the arguments that a row has to meet."""
        return [
            each
            for each in self.attributes
            if _is_given(config[each.name]) and (each.field or each.name in self._tests)
        ]

    def _meets(self, attribute: Attribute, config: State, row: Row) -> bool:
        wanted = config[attribute.name]
        if test := self._tests.get(attribute.name):
            return test(wanted, row)
        return planning.same(attribute, wanted, mapping.shown((attribute,), row, {})[attribute.name])


def _is_given(value: Any) -> bool:
    return value not in (None, "", [], {})


class IdsSource(DataSource):
    """The ids of all that match, in the order in which the service lists them."""

    def __init__(self, name: str, kind: Kind, *attributes: Attributes, **options: Any) -> None:
        super().__init__(name, kind, *attributes, computed("ids", "", type=LIST), **options)

    def state(self, found: list[Row], config: State) -> State:
        matching = [row["id"] for row in found]
        return config | {"id": ids.of_list(matching), "ids": matching}


class ZonesSource(DataSource):
    """The names of a service's availability zones."""

    def __init__(self, name: str, kind: Kind) -> None:
        super().__init__(
            name,
            kind,
            optional("state", "", default="available", choices="available unavailable", normal=str.lower),
            computed("names", "", type=LIST),
            tests={
                "state": lambda state, row: row["zoneState"]["available"] == (state.lower() == "available")
            },
        )

    def state(self, found: list[Row], config: State) -> State:
        names = sorted(row["zoneName"] for row in found)
        return config | {"id": ids.of_list(names), "names": names}


def quota(name: str, kind: Kind, *more: Attributes, **options: Any) -> DataSource:
    """Returns the data source for a project's quota, with an attribute for each field of its kind."""
    limits = computed(" ".join(kind.fields))
    return DataSource(
        name,
        kind,
        required("project_id", ""),
        limits,
        *more,
        by_id="project_id",
        id="{project_id}/{region}",
        **options,
    )
