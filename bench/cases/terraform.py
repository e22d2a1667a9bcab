"""`tofu apply` adds members to a pool that exists: each a resource of its own, or `listed` in one."""

import asyncio
import json
import os
import shutil
from pathlib import Path

from bench import programs
from moorage.sandbox import install

UPSTREAM = "terraform-provider-openstack/openstack"


async def members(testbed, members, listed=False):
    tofu = str(await asyncio.to_thread(install.program, "tofu"))
    environment = {f"OS_{name.upper()}": value for name, value in testbed.cloud.auth.items()}
    environment |= {"OS_REGION_NAME": "RegionOne", "TF_CLI_CONFIG_FILE": str(testbed.folder / "tofurc")}
    environment["PATH"] = f"{Path(tofu).parent}:{os.defpath}"

    async def run(*command):
        """Returns the peak memory of its largest child, which for an apply is the provider."""
        peaks = [0]

        async def ended():
            peaks.extend(map(programs.peak_megabytes, testbed.program.children()))
            return not testbed.program.running()

        testbed.start(command, environment)
        await testbed.until(ended)
        return max(peaks)

    async def apply(count):
        flags = [
            f"-var=subnet_id={testbed.cloud.subnet_id}",
            f"-var={'listed' if listed else 'members'}={count}",
        ]
        flags += [f"-parallelism={programs.WORKERS}"] if testbed.tool.raised else []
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
    await testbed.cloud.set_delays(real=True)

    async with testbed.measured(grace=0) as added:
        added["megabytes"] = await apply(members)
    (pool,) = await testbed.cloud.rows("pool")
    if len(pool["members"]) != members:
        raise RuntimeError(f"the pool has {len(pool['members'])} members, and should have {members}")
    return {"added": added}
