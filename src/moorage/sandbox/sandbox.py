"""A sandbox as a whole: bringing it up, finding it again, and taking it down."""

import contextlib
import functools
import shlex
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

from moorage.sandbox import (
    bootstrap,
    cache,
    guest,
    install,
    isolation,
    kubernetes,
    mirror,
    openstack,
    ovn,
)
from moorage.sandbox.controls import Controls
from moorage.sandbox.folder import Folder
from moorage.sandbox.inside import namespaces
from moorage.sandbox.kubernetes import Kubernetes
from moorage.sandbox.layout import CLOUD_ADDRESS, EXTRAS, Layout
from moorage.sandbox.project import Project
from moorage.support.errors import UserError

DEMO = "demo"
DEMO_NODES = 3


def default_path() -> Path:
    """Returns the state folder that is used without --dir."""
    return cache.root() / "sandbox"


class Sandbox(Controls):
    """A running sandbox, which any number of processes may use. Its `Controls` concern all projects."""

    def __init__(self, path: Path) -> None:
        self.folder = Folder(path)
        self.path = self.folder.path
        if not (self.path / "run/sandbox.ready").exists():
            raise UserError(f"no sandbox is running in {self.path}; start one with `moorage sandbox up`")
        super().__init__(Layout.load(self.path))
        self.admin = bootstrap.administrator(self.layout)
        self.kube = Kubernetes(self.folder)
        names = ["gateway", *self.layout.direct, *(kubernetes.PROCESSES if self.seeded else ())]
        names += [*ovn.PROCESSES, "mirror"] if self.layout.machines else []
        if ended := [name for name in names if not self.folder.pid(name)]:
            raise UserError(
                f"the sandbox in {self.path} has lost {', '.join(ended)}; see its folder `log`."
                " `moorage sandbox up` starts it afresh"
            )

    @classmethod
    def up(
        cls,
        path: Path,
        *,
        extras: Collection[str] = (),
        machines: bool = False,
        seeded: bool = True,
        delay: float = 0,
        progress: cache.Progress = cache.quiet,
    ) -> Self:
        """Returns the sandbox that runs in `path`, or else starts a fresh one.

        Unless `seeded`, it is only OpenStack: no Kubernetes, no `demo` project and no Nodes. With `machines` it
        has Nova and the `demo` project, and a cluster is the user's to make. `extras` are names of `EXTRAS`.
        """
        wanted = frozenset(extras) | ({"nova"} if machines or "cinder" in extras else set())
        if machines and "neutron-extensions" in wanted:
            raise UserError(f"a sandbox with machines cannot have {EXTRAS['neutron-extensions']}")
        if machines:
            isolation.require_root()
        folder = Folder(path)
        with cache.locked(_lock(folder)):
            try:
                sandbox = cls(path)
            except UserError:
                folder.create()
                try:
                    if machines:
                        _start_with_machines(folder, wanted, progress)
                    else:
                        _start(folder, wanted, seeded, progress)
                    (folder.path / "run/sandbox.ready").touch()
                except BaseException:
                    folder.stop()  # the logs stay
                    raise
                sandbox = cls(path)
        if machines and not sandbox.layout.machines:
            raise UserError(f"the sandbox in {folder.path} runs without machines; take it down first")
        if missing := [EXTRAS[name] for name in sorted(wanted - sandbox.layout.extras)]:
            raise UserError(f"the sandbox in {folder.path} runs without {missing[0]}; take it down first")
        with sandbox.entered():
            sandbox.delay(delay)
        return sandbox

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Puts this thread where it can reach the sandbox, which with machines is a network with no way out."""
        if not self.layout.machines:
            yield
            return
        isolation.require_root()
        with namespaces.network_of(self._pid("gateway")) as network, namespaces.entered(network):
            yield

    def _pid(self, name: str) -> int:
        if pid := self.folder.pid(name):
            return pid
        raise UserError(f"{name} does not run in the sandbox in {self.path}")

    @property
    def seeded(self) -> bool:
        """Whether it has a Kubernetes of its own, with Nodes in the `demo` project."""
        return self.kube.kubeconfig.exists()

    @functools.cached_property
    def demo(self) -> Project:
        """The project that holds the Nodes of `kube`."""
        return Project(self.layout, self.admin, self.path, DEMO)

    @property
    def mirror_flags(self) -> list[str]:
        """The flags with which `moorage cluster create` has its machines download everything from the sandbox."""
        return mirror.flags(self.path, CLOUD_ADDRESS)

    def environment(self) -> dict[str, str]:
        """Returns the variables that point kubectl, openstack and moorage at this sandbox."""
        variables = {
            **self.demo.environment(),
            "KUBECONFIG": str(self.kube.kubeconfig if self.seeded else self.path / "cluster.kubeconfig"),
            "CLOUD_CONFIG": str(self.demo.cloud_conf),
        }
        if self.layout.machines:
            variables["MIRROR_FLAGS"] = shlex.join(self.mirror_flags)
            variables["MOORAGE_STATE"] = str(self.path / "clusters")
        return variables


def down(path: Path) -> None:
    """Stops the processes that were started for `path`, and removes it."""
    folder = Folder(path)
    with cache.locked(_lock(folder)):
        folder.remove()


def _lock(folder: Folder) -> Path:
    return cache.root() / "locks" / cache.digest(str(folder.path))


def _start(folder: Folder, extras: frozenset[str], seeded: bool, progress: cache.Progress) -> None:
    kube = Kubernetes(folder)
    with ThreadPoolExecutor(1) as thread:
        kube_started = thread.submit(kube.start, progress) if seeded else None
        venv = install.openstack(extras, progress)
        layout = openstack.start(folder, venv, progress, extras=extras, machines=False)
        if kube_started:
            progress(f"Making the project {DEMO}, its network and {DEMO_NODES} Nodes")
            demo = Project.create(layout, bootstrap.administrator(layout), folder.path, DEMO)
            if layout.haproxy:
                demo.carry_traffic()
            kube_started.result()
            demo.add_nodes(kube, DEMO_NODES, servers=layout.nova)
            _link_programs(folder.path)


def _start_with_machines(folder: Folder, extras: frozenset[str], progress: cache.Progress) -> None:
    # All that comes from outside is fetched first.
    with ThreadPoolExecutor() as threads:
        image, served, tools = (
            threads.submit(each, progress) for each in (guest.root, mirror.contents, ovn.software)
        )
        venv = install.openstack(extras, progress)
        install.program("kubectl", progress)
    (folder.path / "guest").symlink_to(image.result())
    with isolation.isolated(folder):
        progress("Starting Open vSwitch, OVN and the mirror")
        ovn.start(folder, tools.result())
        mirror.start(folder, served.result(), CLOUD_ADDRESS)
        layout = openstack.start(folder, venv, progress, extras=extras, machines=True)
        progress(f"Making the project {DEMO} and its network")
        Project.create(layout, bootstrap.administrator(layout), folder.path, DEMO)
    _link_programs(folder.path)


def _link_programs(path: Path) -> None:
    """Makes a folder that can go on PATH without hiding the user's python or pip."""
    (path / "bin").mkdir()
    for program in (install.program("kubectl"), (path / "software").resolve() / "bin/openstack"):
        (path / "bin" / program.name).symlink_to(program)
