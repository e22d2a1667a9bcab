"""A sandbox as a whole: bringing it up, finding it again, and taking it down."""

import functools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from moorage.errors import UserError
from moorage.sandbox import bootstrap, install, kubernetes, openstack, project
from moorage.sandbox.controls import Controls
from moorage.sandbox.folder import Folder
from moorage.sandbox.kubernetes import Kubernetes
from moorage.sandbox.layout import Layout
from moorage.sandbox.project import Project

DEMO = "demo"
DEMO_NODES = 3


def default_path() -> Path:
    return install.cache() / "sandbox"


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
        nova: bool = False,
        seeded: bool = True,
        delay: float = 0,
        progress: install.Progress = install.quiet,
    ) -> "Sandbox":
        """Returns the sandbox that runs in `path`, or else starts a fresh one.

        Unless `seeded`, it is only OpenStack: no Kubernetes, no `demo` project and no Nodes.
        """
        folder = Folder(path)
        with install.locked(_lock(folder)):
            try:
                sandbox = cls(path)
            except UserError:
                folder.create()
                try:
                    _start(folder, nova, seeded, progress)
                except BaseException:
                    folder.stop()  # the logs stay
                    raise
                sandbox = cls(path)
        if nova and not sandbox.layout.nova:
            raise UserError(f"the sandbox in {folder.path} runs without Nova; take it down first")
        sandbox.delay(delay)
        return sandbox

    def down(self) -> None:
        down(self.path)

    @property
    def seeded(self) -> bool:
        return self.kube.kubeconfig.exists()

    @functools.cached_property
    def demo(self) -> Project:
        """The project that holds the Nodes of `kube`."""
        return Project(self.layout, self.admin, self.path, DEMO)

    def new_project(self) -> Project:
        return project.create(self.layout, self.admin, self.path, None)

    def environment(self) -> dict[str, str]:
        return {
            **self.demo.environment(),
            "KUBECONFIG": str(self.kube.kubeconfig),
            "CLOUD_CONFIG": str(self.demo.cloud_conf),
        }


def down(path: Path) -> None:
    """Stops the processes that were started for `path`, and removes it."""
    folder = Folder(path)
    with install.locked(_lock(folder)):
        folder.remove()


def _lock(folder: Folder) -> Path:
    return install.cache() / "locks" / install.digest(str(folder.path))


def _start(folder: Folder, nova: bool, seeded: bool, progress: install.Progress) -> None:
    kube = Kubernetes(folder)
    with ThreadPoolExecutor(1) as thread:
        kube_started = thread.submit(kube.start, progress) if seeded else None
        layout = openstack.start(folder, nova, progress)
        admin = bootstrap.administrator(layout)
        subnet = {"name": "public", "cidr": layout.floating_range, "ip_version": 4, "enable_dhcp": False}
        admin.neutron.post("/subnets", {"subnet": {**subnet, "network_id": project.external_network(admin)}})
        if kube_started:
            progress(f"Making the project {DEMO}, its network and {DEMO_NODES} Nodes")
            demo = project.create(layout, admin, folder.path, DEMO)
            if layout.haproxy:
                demo.carry_traffic()
            kube_started.result()
            demo.add_nodes(kube, DEMO_NODES, servers=nova)
            _link_programs(folder.path)
    (folder.path / "run/sandbox.ready").touch()


def _link_programs(path: Path) -> None:
    """Makes a folder that can go on PATH without hiding the user's python or pip."""
    (path / "bin").mkdir()
    for program in (install.program("kubectl"), (path / "software").resolve() / "bin/openstack"):
        (path / "bin" / program.name).symlink_to(program)
