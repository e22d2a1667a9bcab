"""`tofu apply` adds members to a pool that exists: each a resource of its own, or `listed` in one."""

import asyncio
import json
import os
import shutil
from pathlib import Path

from bench import programs
from moorage.sandbox import install

UPSTREAM = "terraform-provider-openstack/openstack"


async def members(testbed, members, listed=False, at_once=False):
    """With `at_once`, Terraform asks for all members together, and the cloud answers at once."""
    tofu = str(await asyncio.to_thread(install.program, "tofu"))
    environment = {f"OS_{name.upper()}": value for name, value in testbed.cloud.auth.items()}
    environment |= {"OS_REGION_NAME": "RegionOne", "TF_CLI_CONFIG_FILE": str(testbed.folder / "tofurc")}
    environment["PATH"] = f"{Path(tofu).parent}:{os.defpath}"

    async def run(*command):
        """Returns the peak memory and the CPU time of its children, which for an apply are the provider."""
        peaks, spent = [0], {}

        async def ended():
            for pid in testbed.program.children():
                peaks.append(programs.peak_megabytes(pid))
                spent[pid] = max(spent.get(pid, 0), programs.cpu_seconds(pid))
            return not testbed.program.running()

        testbed.start(command, environment)
        await testbed.until(ended)
        return max(peaks), sum(spent.values())

    async def apply(count):
        flags = [
            f"-var=subnet_id={testbed.cloud.subnet_id}",
            f"-var={'listed' if listed else 'members'}={count}",
        ]
        if at_once or testbed.tool.raised:
            flags.append(f"-parallelism={members if at_once else programs.WORKERS}")
        return await run(tofu, "apply", "-auto-approve", "-no-color", *flags)

    # Neither method of installation has a `direct` block, so no registry is asked.
    plugins, ours = testbed.folder / "plugins", not testbed.tool.variable
    where = json.dumps(str(plugins))
    method = (
        f"filesystem_mirror {{ path = {where} }}" if ours else f'dev_overrides {{ "{UPSTREAM}" = {where} }}'
    )
    (testbed.folder / "tofurc").write_text(f"provider_installation {{\n  {method}\n}}\n")
    required = {"openstack": {"source": "moorage/moorage" if ours else UPSTREAM}}
    (testbed.folder / "provider.tf.json").write_text(
        json.dumps({"terraform": {"required_providers": required}})
    )
    shutil.copy(Path(__file__).with_name("members.tf"), testbed.folder)
    if ours:
        await run(*testbed.tool.command, "terraform", "install", f"--mirror={plugins}")
        await run(tofu, "init", "-no-color")
    else:
        plugins.mkdir()
        (plugins / "terraform-provider-openstack").symlink_to(testbed.tool.command[0])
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
