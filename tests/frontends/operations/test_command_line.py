"""What a user types: the commands that messages suggest, completion, and the plugin of kubectl."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from moorage.cli import kubectl, operating
from moorage.cli.main import application
from moorage.sandbox.install import program
from tests import ROOT

BIN = Path(sys.executable).parent
_SUGGESTED = re.compile(
    rf"(?:`|Run: |}}}})moorage ((?:{'|'.join(kubectl.COMMANDS)})\b(?:{{{{.*?}}}}|{{.*?}}|[^`\".{{\n])*)"
)


def suggested():
    """Each command line in a message or an alert, with a scope for whatever is filled in."""
    files = [*(ROOT / "src").rglob("*.py"), ROOT / "charts/moorage/alerts.yaml"]
    messages = (
        re.sub(r'(?s)""".*?"""|# .*?\n', "", path.read_text().replace("{{ end }}", "")) for path in files
    )
    return sorted(
        {re.sub("{+.*?}+", "a" * 12, line) for text in messages for line in _SUGGESTED.findall(text)}
    )


class Reached(Exception):
    pass


def test_every_command_that_a_message_suggests_gets_as_far_as_the_cluster(monkeypatch):
    async def reached(arguments, needs):
        operating.flags.parse(arguments)
        raise Reached

    monkeypatch.setattr(operating, "access_for", reached)
    monkeypatch.setattr(operating.logs, "configure", lambda *_: None)
    monkeypatch.setattr(operating.logs, "DEBUG_VERBOSITY", 0)
    assert {"doctor --pods", "status --problems", f"adopt --from-scope {'a' * 12}"} <= set(suggested())
    for line in suggested():
        with pytest.raises(Reached):
            application()(shlex.split(line), exit_on_error=False)


@pytest.mark.parametrize("command", kubectl.COMMANDS)
def test_a_commands_help_has_no_flag_that_only_the_controller_needs(command, capsys):
    application()([command, "--help"], result_action="return_value")
    listed = set(re.findall(r"(?m)^. (--[\w-]+)", capsys.readouterr().out))
    assert {"--kubeconfig", "--output"} <= listed and len(listed) < 14 and "--leader-elect" not in listed


@pytest.mark.parametrize(
    ("typed", "offered"), [("sta", "status"), ("status --pr", "--problems"), ("plan -o j", "json")]
)
def test_bash_completes(typed, offered):
    script = f"""
        source <(moorage completion bash)
        COMP_WORDS=(moorage {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); COMP_LINE="${{COMP_WORDS[*]}}"
        $(complete -p moorage | sed 's/.*-F \\([^ ]*\\).*/\\1/')
        echo "${{COMPREPLY[@]}}"
    """
    result = subprocess.run(
        ["bash", "-c", script], env={"PATH": f"{BIN}:/usr/bin:/bin"}, capture_output=True, text=True
    )
    assert result.stdout.split() == [offered], result.stderr


def test_kubectl_runs_the_plugin_and_completes_it(tmp_path):
    def run(*words):
        env = {"PATH": str(BIN), "HOME": str(tmp_path)}
        return subprocess.run([program("kubectl"), *words], env=env, capture_output=True, text=True)

    assert "Usage: kubectl moorage status" in run("moorage", "status", "--help").stdout
    assert "there is no kubeconfig" in run("moorage", "status", "-n", "shop").stderr
    assert run("__complete", "moorage", "status", "--wa").stdout.split()[0] == "--watch"
