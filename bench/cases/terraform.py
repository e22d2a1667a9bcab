"""Whole runs of `tofu`: members that are added to a pool, and kubespray's module."""

import asyncio
import json
import os
import shutil
from pathlib import Path

from bench import programs
from moorage.frontends.terraform.install import SOURCE
from moorage.sandbox import install
from tests.harness.samples import PUBLIC_KEY

UPSTREAM = "terraform-provider-openstack/openstack"
KUBESPRAY = "MOORAGE_KUBESPRAY"  # a checkout
MIRROR = "MOORAGE_TERRAFORM_MIRROR"  # a filesystem mirror with the providers null and cloudinit


class Tofu:
    """Runs in the testbed's folder, with the testbed's tool as the provider `source`."""

    def __init__(self, testbed):
        self._testbed = testbed
        self._program = install.program("tofu")
        self.source = UPSTREAM if testbed.tool.variable else SOURCE
        self._environment = {f"OS_{name.upper()}": value for name, value in testbed.cloud.auth.items()}
        self._environment |= {
            "OS_REGION_NAME": "RegionOne",
            "TF_CLI_CONFIG_FILE": str(testbed.folder / "tofurc"),
        }

    async def init(self, *other_mirrors):
        """Installs the providers. There is no `direct` block, so no registry is asked."""
        plugins, tool = self._testbed.folder / "plugins", self._testbed.tool
        await self._run(*programs.MOORAGE_COMMAND, "terraform", "install", f"--mirror={plugins}")
        for ours in list(plugins.glob(f"*/{SOURCE}/*/*/*")) if tool.variable else ():
            theirs = Path(str(ours).replace(SOURCE, UPSTREAM))
            theirs.parent.mkdir(parents=True)
            theirs.symlink_to(tool.command[0])
        mirrors = (
            f"filesystem_mirror {{ path = {json.dumps(str(each))} }}\n" for each in (plugins, *other_mirrors)
        )
        (self._testbed.folder / "tofurc").write_text(f"provider_installation {{\n{''.join(mirrors)}}}\n")
        await self.run("init")

    async def run(self, command, *flags):
        """Returns the peak memory and the CPU time of its children, which are the providers."""
        return await self._run(str(self._program), command, "-no-color", *flags)

    async def _run(self, *command):
        testbed, peaks, spent = self._testbed, [0], {}

        async def ended():
            for pid in testbed.program.children():
                peaks.append(programs.peak_megabytes(pid))
                spent[pid] = max(spent.get(pid, 0), programs.cpu_seconds(pid))
            return not testbed.program.running()

        testbed.start(command, self._environment)
        await testbed.until(ended)
        return max(peaks), sum(spent.values())


async def members(testbed, members, listed=False, at_once=False):
    """Adds members: each a resource of its own, or `listed` in one.

    With `at_once`, Terraform asks for all members together, and the cloud answers at once.
    """
    tofu = await asyncio.to_thread(Tofu, testbed)

    async def apply(count):
        flags = [
            f"-var=subnet_id={testbed.cloud.subnet_id}",
            f"-var={'listed' if listed else 'members'}={count}",
        ]
        if at_once or testbed.tool.raised:
            flags.append(f"-parallelism={members if at_once else programs.WORKERS}")
        return await tofu.run("apply", "-auto-approve", *flags)

    required = {"terraform": {"required_providers": {"openstack": {"source": tofu.source}}}}
    (testbed.folder / "provider.tf.json").write_text(json.dumps(required))
    shutil.copy(Path(__file__).with_name("members.tf"), testbed.folder)
    await tofu.init()
    await testbed.cloud.set_delays(real=False)
    await apply(0)
    _, without_members = await apply(0) if at_once else (0, 0)
    await testbed.cloud.set_delays(real=not at_once)

    async with testbed.measured(grace=0) as added:
        added["megabytes"], cpu = await apply(members)
    added["cpu_seconds"] = round(cpu - without_members, 2)
    (pool,) = await testbed.cloud.rows("pool")
    if len(pool["members"]) != members:
        raise RuntimeError(f"the pool has {len(pool['members'])} members, and should have {members}")
    return {"added": added}


async def kubespray(testbed, servers):
    """Applies the module with a bastion, three machines of the control plane and workers, and plans it again."""
    tofu, folder = await asyncio.to_thread(Tofu, testbed), testbed.folder
    module = Path(os.environ[KUBESPRAY], "contrib/terraform/openstack")
    shutil.copytree(module, folder, symlinks=True, dirs_exist_ok=True)
    for path in folder.rglob("versions.tf"):
        path.write_text(path.read_text().replace(UPSTREAM, tofu.source))
    (folder / "key.pub").write_text(PUBLIC_KEY)
    absent = (
        "etcd",
        "k8s_masters_no_etcd",
        "k8s_masters_no_floating_ip",
        "k8s_masters_no_floating_ip_no_etcd",
    )
    counts = dict.fromkeys((*absent, "k8s_nodes"), 0)
    counts |= {"bastions": 1, "k8s_masters": 3, "k8s_nodes_no_floating_ip": servers - 4}
    variables = {
        **{f"number_of_{name}": count for name, count in counts.items()},
        **{f"flavor_{name}": "small" for name in ("bastion", "k8s_master", "k8s_node")},
        "image": "blank",
        "external_net": testbed.cloud.external_network_id,
        "floatingip_pool": "public",
        "public_key_path": "key.pub",
        "group_vars_path": ".",
    }
    (folder / "terraform.tfvars.json").write_text(json.dumps(variables))
    await tofu.init(os.environ[MIRROR])

    async with testbed.measured(grace=0) as applied:
        await tofu.run("apply", "-auto-approve")
    async with testbed.measured(grace=0) as refreshed:
        await tofu.run("plan", "-detailed-exitcode")  # fails unless it is empty
    await tofu.run("destroy", "-auto-approve")
    return {"applied": applied, "refreshed": refreshed}
