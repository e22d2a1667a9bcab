"""A real control plane, started from the files that kubeadm makes of the first server's user data.

Only addresses, ports and paths are changed, so that all stay on loopback and in a temporary folder.
"""

import re
import subprocess

import yaml

from moorage.sandbox import install
from moorage.sandbox.folder import Folder
from tests.harness.cluster import tools
from tests.harness.takeover import free_port

# conda-forge's etcd is older than the one that kubeadm expects.
UNKNOWN_TO_ETCD = ("--feature-gates=", "--watch-progress-notify-interval=")
CONTROLLERS = "bootstrapsigner,csrapproving,csrsigning"  # those that a join needs


class ControlPlane:
    def __init__(self, path):
        self.folder = Folder(path)
        self._rights = tools.chroot_rights()
        self.root = path / "root"
        self.super_admin = self.root / "etc/kubernetes/super-admin.conf"
        self._ports = {str(usual): str(free_port()) for usual in (2379, 2380, 2381)}

    def __enter__(self):
        self.folder.create()
        self.folder.tie_to_this_process()
        return self

    def __exit__(self, *_):
        self.folder.remove()

    def start(self, files, address):
        """It listens on `address`, as the load balancer would."""
        self.server = f"https://{address}:6443"
        self._address = address
        self.receive(files, self.root)
        for phase in ("certs all", "kubeconfig all", "etcd local", "control-plane all"):
            self.kubeadm(self.root, f"init phase {phase}")

        own = tools.documents(files["kubeadm.yaml"])[0]["localAPIEndpoint"]["advertiseAddress"]
        etcd = [
            each.replace(own, "127.0.0.1")
            for each in self._command("etcd")
            if not each.startswith(UNKNOWN_TO_ETCD)
        ]
        clients = f"--listen-client-urls=https://127.0.0.1:{self._ports['2379']}"
        self.folder.spawn("etcd", [*etcd, clients, "--unsafe-no-fsync"], {})
        here = [f"--bind-address={address}", "--feature-gates=WatchList=false"]
        self.folder.spawn("kube-apiserver", [*self._command("kube-apiserver"), *here], {"GOGC": "400"})
        ready = ("get", "--raw=/readyz")
        self.folder.wait_until(
            "kube-apiserver", lambda: self.attempt(self.super_admin, *ready).returncode == 0
        )
        login = self.root / "etc/kubernetes/controller-manager.conf"
        login.write_text(login.read_text().replace(f"//{own}:", f"//{address}:"))
        few = ["--secure-port=0", "--leader-elect=false"]
        manager = [each for each in self._command("kube-controller-manager") if "--controllers" not in each]
        self.folder.spawn("kube-controller-manager", [*manager, *few, f"--controllers={CONTROLLERS}"], {})

    def receive(self, files, root):
        """Does what the bootstrap script does before it runs kubeadm."""
        for name, text in files.items():
            if name == "kubeadm.yaml" or name.startswith("pki/"):
                path = root / "etc/kubernetes" / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(re.sub(r'"[0-9.]+:6443"', f'"{self._address}:6443"', text))

    def kubeadm(self, root, command):
        options = ("--config=/etc/kubernetes/kubeadm.yaml", f"--rootfs={root}")
        return tools.run(
            *self._rights, install.program("kubeadm"), *command.split(), *options, env=tools.BARE
        )

    def _command(self, name):
        manifest = yaml.safe_load((self.root / f"etc/kubernetes/manifests/{name}.yaml").read_text())
        return self.localised(manifest["spec"]["containers"][0]["command"])

    def localised(self, command):
        """A container's command, for this machine."""
        words = [word.replace("=/", f"={self.root}/") for word in command[1:]]
        for usual, port in self._ports.items():
            words = [word.replace(f":{usual}", f":{port}") for word in words]
        return [str(install.program("etcd").with_name(command[0])), *words]

    def attempt(self, kubeconfig, *arguments, stdin=""):
        own = [f"--kubeconfig={kubeconfig}", f"--cache-dir={self.folder.path}/cache"]
        command = [install.program("kubectl"), *own, *arguments]
        return subprocess.run(command, input=stdin, env={}, capture_output=True, text=True, timeout=120)

    def kubectl(self, kubeconfig, *arguments, stdin=""):
        result = self.attempt(kubeconfig, *arguments, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout
