"""The disk of the sandbox's machines: Debian's cloud image, as far as a container can be one.

Like that image it has no container runtime, and it does not trust the mirror's CA: the user data brings both.
"""

import shlex
from pathlib import Path

from moorage.sandbox import cache, debian
from moorage.sandbox.cache import Progress

# The output is appended to the console directly, since the journal forwards only to a terminal.
_CLOUD_INIT = """\
datasource_list: [ConfigDrive]
system_info: {network: {renderers: [networkd], activators: [networkd]}}
output: {all: "| tee -a /var/log/cloud-init-output.log /dev/console >/dev/null"}
apt: {generate_mirrorlists: true}
ssh_genkeytypes: [ed25519]
locale: "false"
growpart: {mode: "off"}
resize_rootfs: false
"""

# As in Debian's cloud image, cloud-init writes these two lists, from the `apt` key of the user data.
_SOURCES = """\
Types: deb deb-src
URIs: mirror+file:///etc/apt/mirrors/debian.list
Suites: bookworm bookworm-updates bookworm-backports
Components: main

Types: deb deb-src
URIs: mirror+file:///etc/apt/mirrors/debian-security.list
Suites: bookworm-security
Components: main
"""

# Without CAP_SYS_RESOURCE nothing can lower an OOM score, and the user data replaces containerd's own file.
_CONTAINERD = """\
[Service]
ExecStartPre=/bin/sh -c 'sed "/^ *sandbox_image/a restrict_oom_score_adj = true" /etc/containerd/config.toml \\
  >/run/containerd.toml'
ExecStart=
ExecStart=/usr/bin/containerd --config /run/containerd.toml
"""

_FILES = {
    "etc/apt/sources.list": "",
    "etc/apt/sources.list.d/debian.sources": _SOURCES,
    "etc/cloud/cloud.cfg.d/99-sandbox.cfg": _CLOUD_INIT,
    "etc/fstab": "",
    "etc/hosts": "127.0.0.1 localhost\n",
    "etc/machine-id": "",
    "etc/modprobe.d/sandbox.conf": "install overlay /bin/true\ninstall br_netfilter /bin/true\n",
    "etc/systemd/journald.conf.d/sandbox.conf": "[Journal]\nReadKMsg=no\nAudit=\n",
    "etc/systemd/resolved.conf.d/sandbox.conf": "[Resolve]\nLLMNR=no\nMulticastDNS=no\n",
    "etc/systemd/system/containerd.service.d/sandbox.conf": _CONTAINERD,
}

_MASKED = {
    "etc/sysctl.d": ("50-pid-max.conf", "99-protect-links.conf"),
    "etc/systemd/system": (
        # These act on the kernel, which is the host's.
        "dev-hugepages.mount",
        "proc-sys-fs-binfmt_misc.automount",
        "sys-fs-fuse-connections.mount",
        "sys-kernel-config.mount",
        "sys-kernel-debug.mount",
        "sys-kernel-tracing.mount",
        "systemd-binfmt.service",
        "systemd-journald-audit.socket",
        "systemd-modules-load.service",
        "systemd-pstore.service",
        "systemd-random-seed.service",
        # These have nothing to do, on a machine without a terminal or a disk that lives for minutes.
        "apt-daily-upgrade.timer",
        "apt-daily.timer",
        "console-getty.service",
        "dpkg-db-backup.timer",
        "e2scrub_all.timer",
        "e2scrub_reap.service",
        "fstrim.timer",
        "getty.target",
        "systemd-logind.service",
        "systemd-tmpfiles-clean.timer",
    ),
}


def root(progress: Progress = cache.quiet) -> Path:
    """Returns the cached tree that every machine starts from. Nothing may write to it."""
    return _built(progress) / "root"


def packages(progress: Progress = cache.quiet) -> Path:
    """Returns the folder of the .deb files that a machine lacks to become a Node."""
    return _built(progress) / "packages"


def signing_key(progress: Progress = cache.quiet) -> Path:
    """Returns the GnuPG home whose key the machines' apt trusts, beside Debian's own."""
    return _built(progress) / "gnupg"


def _built(progress: Progress) -> Path:
    inputs = [Path(__file__).read_text(), str(debian.pinned("machine")), str(debian.pinned("node"))]
    return cache.cached("machine", inputs, _build, progress)


def _build(folder: Path) -> None:
    tree = folder / "root"
    _install(tree, folder / "packages")
    _configure(tree)
    _trust_new_key(tree, folder / "gnupg")


def _install(tree: Path, downloads: Path) -> None:
    """Installs the system, and downloads a Node's packages from the same lists, so that the versions agree."""
    downloads.mkdir()
    download = ["apt-get", "install", "--yes", "--download-only", f"-oDir::Cache::Archives={downloads}"]
    debian.bootstrap(
        tree,
        *debian.pinned("machine"),
        "--variant=apt",
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude=/{unused}/*" for unused in debian.UNUSED),
        f"--customize-hook=APT_CONFIG=$MMDEBSTRAP_APT_CONFIG {shlex.join(download + debian.pinned('node')[1])}",
    )


def _configure(tree: Path) -> None:
    for path in [*tree.glob("etc/ssh/ssh_host_*"), tree / "etc/hostname", tree / "etc/resolv.conf"]:
        path.unlink(missing_ok=True)
    (tree / "etc/resolv.conf").symlink_to("../run/systemd/resolve/stub-resolv.conf")
    for name, text in _FILES.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    for folder, names in _MASKED.items():
        for name in names:
            (tree / folder / name).symlink_to("/dev/null")
    for name in ("cloud/seed/config_drive", "containerd", "kubelet"):
        (tree / "var/lib" / name).mkdir(parents=True, exist_ok=True)
    debian.run("chroot", tree, "/bin/systemctl", "--root=/", "enable", "systemd-networkd")


def _trust_new_key(tree: Path, home: Path) -> None:
    """Makes the key that signs the mirror's apt archive, where a real mirror has Debian's signatures."""
    home.mkdir(mode=0o700)
    gpg = ("gpg", "--homedir", home, "--batch", "--passphrase=")
    debian.run(*gpg, "--quick-generate-key", "Moorage sandbox mirror", "ed25519", "sign", "never")
    debian.run(*gpg, "--output", tree / "etc/apt/trusted.gpg.d/sandbox-mirror.gpg", "--export")
