"""The cluster file as text. It is a stored format, which people edit: a mistake gets its line and a suggestion."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, get_args, get_origin

import msgspec
import yaml

from moorage.frontends.cluster.settings import spec, values
from moorage.frontends.cluster.settings.spec import Path, SettingError, Spec
from moorage.support.config import yamltext
from moorage.support.config.files import without_invisible
from moorage.support.errors import UserError

SIZE_LIMIT = 100_000  # characters; a file with a hundred groups has a tenth of that

Tree = dict[str, Any]  # mappings, lists and text, as typed
Flags = Mapping[str, str | list[str]]  # by their names, as typed

FLAGS: dict[Path, str] = {
    ("kubernetesVersion",): "--kubernetes-version",
    ("image",): "--image",
    ("zones",): "--zones",
    ("controlPlane", "count"): "--control-plane-count",
    ("controlPlane", "size"): "--control-plane-size",
    ("controlPlane", "volumeSize"): "--control-plane-volume-size",
    ("controlPlane", "volumeType"): "--etcd-storage-type",
    ("nodeGroups", "nodes", "count"): "--node-count",
    ("nodeGroups", "nodes", "size"): "--node-size",
    ("nodeGroups", "nodes", "volumeSize"): "--node-volume-size",
    ("network", "cidr"): "--network-cidr",
    ("network", "podCidr"): "--pod-cidr",
    ("network", "serviceCidr"): "--service-cidr",
    ("network", "networking"): "--networking",
    ("network", "topology"): "--topology",
    ("api", "loadBalancerType"): "--api-loadbalancer-type",
    ("api", "access"): "--admin-access",
    ("ssh", "publicKeys"): "--ssh-public-key",
    ("ssh", "access"): "--ssh-access",
    ("ssh", "bastion"): "--bastion",
    ("openstack", "network"): "--os-network",
    ("openstack", "subnet"): "--subnets",
    ("openstack", "utilitySubnet"): "--utility-subnets",
    ("openstack", "externalNetwork"): "--os-ext-net",
    ("openstack", "externalSubnet"): "--os-ext-subnet",
    ("openstack", "floatingSubnet"): "--os-lb-floating-subnet",
    ("openstack", "dnsServers"): "--os-dns-servers",
    ("openstack", "octaviaProvider"): "--os-octavia-provider",
    ("cloudController", "image"): "--controller-image",
    ("cloudController", "cloudConfig"): "--controller-cloud-config",
    ("storage", "driver"): "--storage-driver",
    ("storage", "ignoreZones"): "--os-kubelet-ignore-az",
    ("downloads", "kubernetesReleases"): "--kubernetes-releases",
    ("downloads", "cniPluginsReleases"): "--cni-plugins-releases",
    ("downloads", "networkingManifest"): "--networking-manifest",
    ("downloads", "registryMirrors"): "--registry-mirror",
    ("downloads", "aptMirror"): "--apt-mirror",
    ("downloads", "pythonIndex"): "--python-index",
    ("downloads", "mirrorCa"): "--mirror-ca",
}

_HEADING = "# Edit this file, then run: moorage cluster update {name}\n"


class SpecFile:
    """A cluster file, with any flags laid over it."""

    def __init__(
        self, text: str, source: str, flags: Flags | None = None, assignments: Sequence[str] = ()
    ) -> None:
        """`source` is its path, or empty while there is no file. `assignments` are the values of `--set`."""
        self.source = source
        self._flags: dict[Path, Any] = {
            path: flags[flag] for path, flag in FLAGS.items() if flags and flag in flags
        }
        self._assigned = dict(map(_assignment, assignments))
        self._flags |= self._assigned
        self._places: dict[Path, tuple[yaml.Node, yaml.Node]] = {}
        self.text = without_invisible(text)
        self._tree = tree = self._read()
        for path, value in self._flags.items():
            _put(tree, path, value)
        with self.locating():
            self.spec: Spec = _decode(Spec, tree, ())
            for error in spec.contradictions(self.spec):
                raise error

    def error(self, error: SettingError) -> UserError:
        """Returns the error for the user, with the flag or the line that gave the setting."""
        path = error.path
        for setting in self._assigned:
            if path[: len(setting)] == setting[: len(path)]:
                return UserError(f"--set: {_dotted(path)} {error}")
        for setting, flag in FLAGS.items():
            if path[: len(setting)] == setting and (setting in self._flags or not self.source):
                return UserError(f"{flag} {error}")
        name = _dotted(path)
        while path and path not in self._places:
            path = path[:-1]
        line = f", line {self._places[path][0].start_mark.line + 1}" if path else ""
        where = f"{self.source}{line}: " if self.source else ""
        return UserError(f"{where}{name} {error}")

    @contextlib.contextmanager
    def locating(self) -> Iterator[None]:
        """Gives a problem with a setting the flag or the line that it comes from."""
        try:
            yield
        except SettingError as error:
            raise self.error(error) from None

    def with_flags(self) -> str:
        """Returns the text with the flags' values written in. Comments are kept wherever the file has those keys."""
        text = self.text
        spans = [(self._places[p][1], value) for p, value in self._flags.items() if p in self._places]
        for node, value in sorted(spans, key=lambda span: -span[0].start_mark.index):
            text = f"{text[: node.start_mark.index]}{value}{text[node.end_mark.index :]}"
        try:
            return text if SpecFile(text, self.source).spec == self.spec else dump(self.spec)
        except UserError:
            return dump(self.spec)

    def states(self, path: Path) -> bool:
        """Says whether the file or a flag gives this setting, which then is no default."""
        if not self.source:
            return path in self._flags
        tree: Any = self._tree
        for key in path:
            tree = tree.get(key) if isinstance(tree, dict) else None
        return tree not in (None, "")

    def changed_by_flags(self) -> Path | None:
        """Returns a setting to which a flag gives another value than the file does, if there is one."""
        alone = SpecFile(self.text, self.source).spec
        before, after = msgspec.to_builtins(alone), msgspec.to_builtins(self.spec)
        return next((path for path in self._flags if _get(before, path) != _get(after, path)), None)

    def _read(self) -> Tree:
        if len(self.text) > SIZE_LIMIT:
            raise UserError(f"{self.source} is longer than the limit of {SIZE_LIMIT:,} characters")
        tree = yamltext.parse(self.text, self.source)
        if not isinstance(tree, dict) or not isinstance(version := tree.get("version"), str):
            raise UserError(
                f"{self.source} is not a cluster file, which begins with `version: {spec.VERSION}`"
            )
        if re.fullmatch("[0-9]{1,9}", version):
            values.require_format(int(version), spec.VERSION, self.source)
        self._locate(yaml.compose(self.text, yaml.BaseLoader), (), set())
        return tree

    def _locate(self, node: yaml.Node | None, path: Path, seen: set[int]) -> None:
        """Notes where in the text each setting is, and refuses one that is given twice."""
        if id(node) in seen:  # an alias
            return
        seen.add(id(node))
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._places[*path, f"[{index}]"] = item, item
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                inner = (*path, str(key.value))
                first = self._places.get(inner)
                self._places[inner] = key, value
                if first:  # YAML would silently take the last
                    line = first[0].start_mark.line + 1
                    raise self.error(SettingError(inner, f"is on line {line} too; keep one of them"))
                self._locate(value, inner, seen)


def dump(cluster: Spec) -> str:
    """Returns the text of a file with every setting.

    It thus shows what can be set, and a later release's defaults change nothing.
    """
    plain = msgspec.json.decode(msgspec.json.encode(cluster))
    return _HEADING.format(name=cluster.name) + yaml.dump(
        plain, Dumper=yamltext.BlockDumper, sort_keys=False, allow_unicode=True, width=10_000
    )


def _dotted(path: Path) -> str:
    return values.shown(".".join(each for each in path if not each.startswith("["))).strip("'")


def _assignment(text: str) -> tuple[Path, Any]:
    """Reads `KEY.KEY=VALUE`. A value that begins with a bracket or a brace is YAML."""
    dotted, sign, value = text.partition("=")
    if not (dotted and sign):
        raise UserError("--set takes KEY=VALUE, such as nodeGroups.nodes.size=m1.large")
    # The keys of these mappings may hold dots.
    head, *rest = re.split(r"\.(labels|extraArgs|files)\.", dotted.strip().removeprefix("spec."), maxsplit=1)
    return (*head.split("."), *rest), yamltext.parse(value, "--set") if value.startswith(
        ("[", "{")
    ) else value


def _get(tree: Any, path: Path) -> Any:
    return _get(tree.get(path[0], {}), path[1:]) if path and isinstance(tree, dict) else tree


def _put(tree: Tree, path: Path, value: Any) -> None:
    for key in path[:-1]:
        inner = tree.get(key)
        tree[key] = dict(inner) if isinstance(inner, dict) else {}  # an alias may share it
        tree = tree[key]
    tree[path[-1]] = value


def _decode(hint: Any, value: Any, path: Path) -> Any:
    """Returns the value as the type `hint`, checked by the function that the type carries."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        if not isinstance(value, str):
            raise SettingError(path, "must be a single value, with nothing below it")
        try:
            return arguments[1](value.strip())
        except values.BadValue as bad:
            raise SettingError(path, str(bad)) from None
    if origin is tuple:
        if isinstance(value, dict):
            raise SettingError(path, "must be a list, such as [a, b]")
        items = value if isinstance(value, list) else [value] if value else []
        decoded = (_decode(arguments[0], item, (*path, f"[{index}]")) for index, item in enumerate(items))
        return tuple(dict.fromkeys(item for item in decoded if item))
    if value and not isinstance(value, dict):
        raise SettingError(path, "must hold `key: value` lines, indented below it")
    if origin is dict:
        return {
            _decode(arguments[0], key, (*path, key)): _decode(arguments[1], item, (*path, key))
            for key, item in (value or {}).items()
        }
    return _section(hint, value or {}, path)


def _section(struct: type[msgspec.Struct], given: Tree, path: Path) -> Any:
    fields = {field.encode_name: field for field in msgspec.structs.fields(struct)}
    settings = {}
    for key, value in given.items():
        if key not in fields:
            raise SettingError((*path, key), f"is not a setting; {values.suggestion(key, fields)}")
        # A count that was rubbed out must not become the default, which could remove servers.
        if value != "" or fields[key].default != "":
            settings[fields[key].name] = _decode(fields[key].type, value, (*path, key))
    return struct(**settings)
