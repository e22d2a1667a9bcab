"""Reads kubeconfig files, and runs their exec plugins.

kubernetes-asyncio's loader would add 0.4 s and 40 MB to every command, and quotes tokens in its errors.
"""

import asyncio
import base64
import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct, field

from moorage.clients.kube.objects import Model
from moorage.support.config import files, yamltext
from moorage.support.errors import UserError

SIZE_LIMIT = 8 * 2**20  # over 1,000 clusters with their certificates
PLUGIN_SECONDS = 300.0  # it may wait for a person to log in


class ClusterEntry(Struct, frozen=True, rename="kebab"):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""


class _Variable(Model, frozen=True):
    name: str
    value: str


class _Plugin(Model, frozen=True):
    command: str
    api_version: str
    args: list[str] | None = None
    env: list[_Variable] | None = None
    interactive_mode: str = "IfAvailable"
    provide_cluster_info: bool = False


class _Provider(Model, frozen=True):
    config: dict[str, str] | None = None


class _User(Struct, frozen=True, rename="kebab"):
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: _Plugin | None = None
    auth_provider: _Provider | None = None
    impersonated: str = field(default="", name="as")


class _Context(Model, frozen=True):
    cluster: str = ""
    user: str = ""


class _Entry(Model, frozen=True):
    name: str
    cluster: object = None  # only the current ones are checked, so an odd one elsewhere is no obstacle
    context: object = None
    user: object = None


class _File(Struct, frozen=True, rename="kebab"):
    current_context: str | None = None
    clusters: list[_Entry] | None = None
    contexts: list[_Entry] | None = None
    users: list[_Entry] | None = None


class UserCredentials(Model, frozen=True):
    """A token or a client certificate, in the form in which an exec plugin prints it."""

    token: str = ""
    client_certificate_data: str = ""  # PEM
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None

    def __repr__(self) -> str:
        return "<UserCredentials>"


class _Credential(Model, frozen=True):
    status: UserCredentials


S = TypeVar("S", bound=Struct)


class Kubeconfig:
    """The current context of one or more files. As in kubectl, the first file to define a thing wins."""

    def __init__(self, paths: Sequence[Path], context: str = "") -> None:
        self.name = f"the kubeconfig {os.pathsep.join(map(str, paths))}"
        self._files = [(path, _read(path)) for path in paths]
        self._current = context or next(filter(None, (file.current_context for _, file in self._files)), "")
        if not self._current:
            raise UserError(f"{self.name} has no current-context")
        self._context, _ = self._find("context", self._current, _Context)
        self.cluster, folder = self._find("cluster", self._context.cluster, ClusterEntry)
        self.authority = self._text(
            self.cluster.certificate_authority_data, self.cluster.certificate_authority, folder
        )

    def reread(self) -> "Kubeconfig":
        """Reads the files again, in the same context, so that another cluster's credentials do not go to ours."""
        paths = [path for path, _ in self._files]
        return Kubeconfig(paths, self._current) if all(map(os.path.isfile, paths)) else self  # such as a pipe

    async def identity(self) -> UserCredentials:
        """Returns the user's credentials, from the exec plugin if the file holds none itself."""
        if not self._context.user:
            return UserCredentials()
        user, folder = self._find("user", self._context.user, _User)
        if user.impersonated:  # ignoring it would act with more rights than were meant
            raise UserError(f"{self.name} impersonates a user with `as`, which is not supported")
        provided = user.auth_provider.config if user.auth_provider else None
        found = UserCredentials(
            self._text("", user.token_file, folder) or user.token or (provided or {}).get("id-token", ""),
            self._text(user.client_certificate_data, user.client_certificate, folder),
            self._text(user.client_key_data, user.client_key, folder),
        )
        return await self._run(user.exec, folder) if user.exec and found == UserCredentials() else found

    def _find(self, kind: str, name: str, struct: type[S]) -> tuple[S, Path]:
        """Returns an entry, and the folder that its paths are relative to."""
        for path, file in self._files:
            for entry in getattr(file, f"{kind}s") or ():
                if entry.name == name:
                    try:
                        return msgspec.convert(getattr(entry, kind) or {}, struct), path.absolute().parent
                    except msgspec.ValidationError as error:
                        raise UserError(f"the kubeconfig {path}, {kind} {name!r}: {error}") from None
        raise UserError(f"{self.name} defines no {kind} {name!r}")

    def _text(self, data: str, file: str, folder: Path) -> str:
        """Returns a certificate, key or token that is given inline as base64, or else in a file, or not at all."""
        if data:
            try:
                raw = base64.b64decode(data)
            except ValueError:
                raise UserError(f"{self.name} has a certificate or key that is not base64") from None
            return files.decode(raw, f"a certificate or key in {self.name}").strip()
        return (
            files.decode(_contents(folder / file, files.SIZE_LIMIT), str(folder / file)).strip()
            if file
            else ""
        )

    async def _run(self, plugin: _Plugin, folder: Path) -> UserCredentials:
        what = f"the exec plugin {plugin.command!r} of {self.name}"
        interactive = plugin.interactive_mode != "Never" and os.isatty(0)
        spec: dict[str, object] = {"interactive": interactive}
        if plugin.provide_cluster_info:
            authority = base64.b64encode(self.authority.encode()).decode()
            spec["cluster"] = msgspec.structs.replace(self.cluster, certificate_authority_data=authority)
        request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
        variables = {each.name: each.value for each in plugin.env or ()}
        variables["KUBERNETES_EXEC_INFO"] = msgspec.json.encode(request).decode()
        try:
            child = await asyncio.create_subprocess_exec(
                folder / plugin.command if os.sep in plugin.command else plugin.command,
                *plugin.args or (),
                env={**os.environ, **variables},
                stdin=None if interactive else asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,  # its prompts and complaints go to our stderr
            )
        except (OSError, ValueError) as error:
            raise UserError(f"cannot run {what}: {getattr(error, 'strerror', error)}") from None
        try:
            output, _ = await asyncio.wait_for(child.communicate(), PLUGIN_SECONDS)
        except TimeoutError:
            raise UserError(f"{what} did not finish within {PLUGIN_SECONDS:g} s") from None
        finally:
            if child.returncode is None:
                child.kill()
        if child.returncode:
            raise UserError(f"{what} failed with exit code {child.returncode}")
        try:
            return msgspec.json.decode(output, type=_Credential).status
        except ValueError:
            raise UserError(f"{what} did not print an ExecCredential") from None


def _contents(path: Path, limit: int) -> bytes:
    try:
        return files.read_bytes(path, limit)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def _read(path: Path) -> _File:
    text = files.decode(_contents(path, SIZE_LIMIT), str(path), SIZE_LIMIT)
    try:
        try:
            return msgspec.json.decode(text, type=_File)  # JSON may be indented with tabs, which YAML forbids
        except (ValueError, RecursionError):
            return msgspec.convert(yamltext.parse(text, f"the kubeconfig {path}", typed=True) or {}, _File)
    except msgspec.ValidationError as error:
        raise UserError(f"{path} is not a kubeconfig: {error}") from None
