"""Runs the real `tofu` on a configuration in a folder of its own, with providers from a local mirror only."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

CONFIGURATIONS = Path(__file__).with_name("configurations")
OURS, UPSTREAM = "moorage/moorage", "terraform-provider-openstack/openstack"
QUICK = {
    "MOORAGE_POLL_INTERVAL": "250ms",  # the sandbox's cycles are far shorter than a cloud's
    "TF_DISABLE_PLUGIN_TLS": "1",  # a key for each start of the provider; some tests turn it on again
}


class Tofu:
    def __init__(self, program, mirror, folder, environment):
        self.program, self.folder = program, folder
        folder.mkdir(exist_ok=True)
        settings = folder / "cli.tfrc"
        settings.write_text(f'provider_installation {{\n  filesystem_mirror {{ path = "{mirror}" }}\n}}\n')
        ignored = ("OS_", "TF_", "PYTHONDONTWRITEBYTECODE")  # the provider starts many times for each command
        inherited = {name: text for name, text in os.environ.items() if not name.startswith(ignored)}
        own = {"TF_CLI_CONFIG_FILE": str(settings), "CHECKPOINT_DISABLE": "1", "TF_INPUT": "0"}
        self.environment = inherited | own | QUICK | environment

    def use(self, name):
        shutil.copy(CONFIGURATIONS / name, self.folder / "main.tf")
        self.run("init")
        return self

    def write(self, text):
        header = f'terraform {{\n  required_providers {{\n    openstack = {{ source = "{OURS}" }}\n  }}\n}}\n'
        (self.folder / "main.tf").write_text(header + text)
        self.run("init")
        return self

    def set(self, **variables):
        (self.folder / "terraform.tfvars.json").write_text(json.dumps(variables))

    def start(self, *arguments):
        return subprocess.Popen(
            [self.program, *arguments],
            cwd=self.folder,
            env=self.environment | {"TF_CLI_ARGS": "-no-color"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *arguments, fails=False):
        process = self.start(*arguments)
        try:
            output = process.communicate(timeout=500)[0]
        finally:
            process.kill()
        assert bool(process.returncode) == fails, re.sub(r'(?m)^{"@level":"info".*\n', "", output)
        return output

    def apply(self, *arguments, **options):
        return self.run("apply", "-auto-approve", *arguments, **options)

    def destroy(self, *arguments, **options):
        return self.run("destroy", "-auto-approve", *arguments, **options)

    def changes(self, *arguments):
        """{address: action} of a plan, such as update or replace."""
        return planned(self.run("plan", "-json", *arguments))

    def assert_converged(self):
        self.run("plan", "-detailed-exitcode")

    def state(self):
        """{address: attributes} of the managed resources."""
        found = {}
        for resource in json.loads((self.folder / "terraform.tfstate").read_text())["resources"]:
            for instance in resource["instances"] if resource["mode"] == "managed" else ():
                index = f"[{json.dumps(instance['index_key'])}]" if "index_key" in instance else ""
                found[f"{resource['type']}.{resource['name']}{index}"] = instance["attributes"]
        return found

    def outputs(self):
        stored = json.loads((self.folder / "terraform.tfstate").read_text())["outputs"]
        return {name: each["value"] for name, each in stored.items()}

    def switch(self, old, new):
        """As the manual says to migrate."""
        main = self.folder / "main.tf"
        main.write_text(main.read_text().replace(f'"{old}"', f'"{new}"'))
        self.run("state", "replace-provider", "-auto-approve", old, new)
        self.run("init")


def planned(output):
    """What a `-json` plan or apply announced."""
    events = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    changes = [event["change"] for event in events if event["type"] == "planned_change"]
    return {each["resource"]["addr"]: each["action"] for each in changes if each["action"] != "read"}
