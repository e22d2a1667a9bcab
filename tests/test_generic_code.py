"""Generic code reads descriptions, and names no particular kind or service: by import, by attribute or by text."""

import ast
import importlib
from pathlib import Path

import pytest

import moorage
from moorage.model import apis, kinds
from moorage.model.apis import CloudApi
from moorage.model.kind import Kind

SOURCE = Path(moorage.__file__).parent
GENERIC = ("model", "engine", "clients/openstack", "plan")
# What within those is about particular kinds or services, and says so by its name.
PARTICULAR = (
    "model/apis.py",
    *(f"model/kinds/{path.name}" for path in (SOURCE / "model/kinds").glob("[a-z]*.py")),
    "model/owners.py",
    "model/balancer.py",
    "engine/console.py",
    "clients/openstack/keystone/",
    "clients/openstack/quotas.py",  # each service has its own way to tell them
    "plan/balancer/",
    "plan/special/",
)
# Text that is spelt like a kind's name, and is none.
HOMONYMS = {
    ("clients/openstack/labels.py", "l7policy"),  # nouns in the metrics' labels
    ("clients/openstack/labels.py", "l7rule"),
    ("clients/openstack/downloads.py", "identity"),  # an encoding
    ("clients/openstack/wire.py", "secret"),  # a field of a request
}
NAMING = {"name", "label", "singular", "plural", "type", "path", "aliases"}


def particulars(source):
    """Yields the line and the text of each place where this source tells one kind or service from the rest."""
    services = [each for each in vars(apis).values() if isinstance(each, CloudApi)]
    words = {*kinds.BY_NAME, *(word for api in services for word in (api.name, api.type, *api.aliases))}
    tree = ast.parse(source)
    imported = dict(_imports(tree))
    for node in ast.walk(tree):
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(_value(node, imported), Kind | CloudApi):
            yield node.lineno, ast.unparse(node)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value in words:
            yield node.lineno, node.value
        elif _tests_a_name(node):
            yield node.lineno, ast.unparse(node).partition("\n")[0]


def _imports(tree):
    """Yields each name that is bound by an import from this project, with its value."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("moorage.model"):
            module = importlib.import_module(node.module)
            for alias in node.names:
                value = getattr(module, alias.name, None)
                yield (
                    alias.asname or alias.name,
                    value or importlib.import_module(f"{node.module}.{alias.name}"),
                )
        elif isinstance(node, ast.Import):
            for alias in node.names:
                if alias.name.startswith("moorage"):
                    module = importlib.import_module(alias.name)
                    yield (alias.asname, module) if alias.asname else ("moorage", moorage)


def _value(node, imported):
    if isinstance(node, ast.Attribute):
        return getattr(_value(node.value, imported), node.attr, None)
    return imported.get(node.id) if isinstance(node, ast.Name) else None


def _tests_a_name(node):
    """Says whether it compares a name of a kind or service with text, whatever that text is."""
    match node:
        case ast.Compare(left, _, right):
            sides = [left, *right]
            return any(map(_is_a_name, sides)) and any(map(_is_constant, sides))
        case ast.Match(subject):
            return _is_a_name(subject)
        case ast.Call(ast.Attribute(subject, "startswith" | "endswith")):
            return _is_a_name(subject)
    return False


def _is_a_name(node):
    described = isinstance(node, ast.Attribute) and ast.unparse(node.value).endswith(("kind", "api"))
    return described and node.attr in NAMING


def _is_constant(node):
    if isinstance(node, ast.Name):
        return node.id.isupper() and node.id not in ("PARENT", "USER")  # placeholders that any path may have
    return isinstance(node, ast.Constant | ast.Tuple | ast.List | ast.Set)


def test_no_generic_module_names_a_kind_or_a_service():
    assert all((SOURCE / each).exists() for each in GENERIC + PARTICULAR)
    modules = [
        path.relative_to(SOURCE).as_posix() for each in GENERIC for path in (SOURCE / each).rglob("*.py")
    ]
    found = [
        f"{module}:{line}: {text}"
        for module in sorted(modules)
        if not module.startswith(PARTICULAR)
        for line, text in particulars((SOURCE / module).read_text())
        if (module, text) not in HOMONYMS
    ]
    assert found == [], "Put the fact into the description, or the code into plan/special."


@pytest.mark.parametrize(
    "source",
    [
        "from moorage.model.kinds.neutron import PORT\nkind is PORT",
        "from moorage.model.kinds.neutron import PORT as P\nlimits = {P: 1}",
        "from moorage.model.kinds import neutron\nkind in (neutron.PORT,)",
        "from moorage.model import kinds\nkind is kinds.octavia.POOL",
        "from moorage.model import apis\nkind.api is apis.NOVA",
        "import moorage.model.apis\nkind.api is moorage.model.apis.NOVA",
        "kind.name == 'server'",
        "SLOW = ('volume', 'server')",
        "kinds.BY_NAME['port']",
        "error.api.type != 'key-manager'",
        "step.kind.plural == 'members'",
        "kind.label in SLOW",
        "kind.name.startswith('l7')",
        "match kind.singular:\n    case 'rule': pass",
    ],
)
def test_the_check_finds_each_way_of_naming_one(source):
    assert list(particulars(source))


def test_the_check_lets_code_read_descriptions():
    source = "from moorage.model import kinds\n[kind.label for kind in kinds.every() if kind.api.tags_call]"
    assert not list(particulars(source))
