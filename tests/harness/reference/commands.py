"""The page of commands and their flags."""

from unittest import mock

from moorage.cli.main import application
from moorage.frontends.shared.controller.options import described
from moorage.sandbox.fault_command import FAULTS
from tests.harness.reference.markdown import sentence, table


def flag_table():
    def shown(flag):
        if flag.placeholder == "DURATION":
            return f"`{flag.default:g}s`"
        if flag.field == "controllers":
            return "`*`"
        return "" if flag.default in (None, "", ()) else f"`{str(flag.default).lower()}`"

    rows = [(f"`--{name}`", shown(flag), flag.help.replace("*", "`*`")) for name, flag in described().items()]
    return table(("Flag", "Default", "Meaning"), rows)


def page():
    with mock.patch("sys.argv", ["moorage"]):  # Cyclopts puts the running program into each line of usage
        commands = application().generate_docs(output_format="markdown", heading_level=1)
    return f"""\
# Commands

{commands[commands.index("**Commands**") :].strip()}

## The controller's flags

`moorage controller` reads flags as OCCM does: a switch takes a value only after `=`, and a duration needs its unit.
OCCM's other flags are accepted, and the log names those that have no effect.

{flag_table()}
## The sandbox's faults

{table(("Fault", "What a client meets"), ((f"`{name}`", sentence(text)) for name, text in FAULTS.items()))}"""
