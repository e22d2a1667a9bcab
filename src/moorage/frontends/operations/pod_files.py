"""The files that a Pod has from its Secrets and ConfigMaps, read through the API server."""

import errno
from collections.abc import Iterable, Mapping
from pathlib import Path

from moorage.clients.kube.api import Api
from moorage.clients.kube.objects import CONFIG_MAPS, SECRETS, Model, Object, ResourceType, key_of, split_key
from moorage.support.config.files import Files


class _Item(Model, frozen=True):
    key: str = ""
    path: str = ""


class _Source(Model, frozen=True):
    name: str = ""  # of a ConfigMap
    secret_name: str = ""
    items: tuple[_Item, ...] = ()


class _Volume(Model, frozen=True):
    name: str = ""
    secret: _Source | None = None
    config_map: _Source | None = None


class _Mount(Model, frozen=True):
    name: str = ""
    mount_path: str = ""
    sub_path: str = ""


class _Variable(Model, frozen=True):
    name: str = ""
    value: str = ""


class _Container(Model, frozen=True):
    volume_mounts: tuple[_Mount, ...] = ()
    env: tuple[_Variable, ...] = ()


class _Spec(Model, frozen=True):
    containers: tuple[_Container, ...] = ()
    volumes: tuple[_Volume, ...] = ()


class _Pod(Object, frozen=True):
    spec: _Spec = _Spec()


_PODS = ResourceType("", "v1", "pods", "Pod", True, _Pod)


class PodFiles(Files):
    """Stands in for this machine's files and variables, so that a path in the Pod's cloud.conf names none of those."""

    def __init__(
        self, contents: Mapping[Path, bytes], environment: Mapping[str, str], secrets: Iterable[str]
    ) -> None:
        super().__init__()
        self._contents = contents
        self.environment = environment
        self.secrets = sorted(set(secrets))  # the keys of those that were read

    def exists(self, path: str) -> bool:
        return Path(path) in self._contents

    def content(self, path: Path, limit: int) -> bytes:
        if path not in self._contents:
            raise OSError(errno.ENOENT, "the controller's Pod has it from no Secret or ConfigMap")
        return self._contents[path]


async def read(api: Api, pod_key: str, paths: Iterable[str]) -> PodFiles:
    """Returns those of these files that the Pod has from a Secret or a ConfigMap. Raises `KubeError`."""
    namespace, name = split_key(pod_key)
    spec = (await api.get(_PODS, namespace, name)).spec
    volumes = {each.name: each for each in spec.volumes}
    mounts = [mount for each in spec.containers for mount in each.volume_mounts]
    contents, secrets = {}, []
    for path in map(Path, paths):
        above = (each for each in mounts if path.is_relative_to(each.mount_path))
        if not (mount := max(above, key=lambda each: len(each.mount_path), default=None)):
            continue
        volume, within = volumes[mount.name], Path(mount.sub_path) / path.relative_to(mount.mount_path)
        if source := volume.secret:
            data = (await api.get(SECRETS, namespace, source.secret_name)).data
            secrets.append(key_of(namespace, source.secret_name))
        elif source := volume.config_map:
            texts = (await api.get(CONFIG_MAPS, namespace, source.name)).data or {}
            data = {key: text.encode() for key, text in texts.items()}
        else:
            continue
        keys = {Path(each.path): each.key for each in source.items} or {Path(key): key for key in data}
        if keys.get(within) in data:
            contents[path] = data[keys[within]]
    environment = {variable.name: variable.value for each in spec.containers for variable in each.env}
    return PodFiles(contents, environment, secrets)
