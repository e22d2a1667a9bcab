"""How the sandbox gets its installers, and where it tells them to look. Nothing here leaves the machine."""

import os
import sys
import zipfile
from pathlib import Path

import pytest

from moorage.sandbox import installers
from moorage.support.errors import UserError


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A user with no settings and an empty cache, whose only source of packages is the folder `wheels`."""
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_", "CONDA", "XDG_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    (wheels := tmp_path / "wheels").mkdir()
    for tool in ("PIP", "UV"):
        monkeypatch.setenv(f"{tool}_FIND_LINKS", str(wheels))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("UV_OFFLINE", "1")
    (pins := tmp_path / "pins.txt").write_text("tool==1\n")
    monkeypatch.setattr(installers, "PINS", pins)
    return tmp_path


def publish_tool(home):
    files = {
        "tool.py": "",
        "tool-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tool\nVersion: 1\n",
        "tool-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "tool-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(home / "wheels/tool-1-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)


def test_an_environment_without_pip_uses_the_users_uv_and_tries_again_after_a_failure(home, monkeypatch):
    monkeypatch.setitem(sys.modules, "pip", None)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    with pytest.raises(UserError, match=r"(?s)cannot install uv, pip and py-rattler.*tool"):
        installers.fetch()
    publish_tool(home)
    assert (installers.fetch() / "tool.py").exists()


def test_with_neither_pip_nor_uv_pythons_bundled_pip_is_used(home, monkeypatch):
    monkeypatch.setitem(sys.modules, "pip", None)
    monkeypatch.setenv("PATH", str(home))
    publish_tool(home)
    assert (installers.fetch() / "tool.py").exists()


@pytest.mark.parametrize(
    ("condarc", "alias", "channel"),
    [
        ("", None, "conda-forge"),
        ("channels: [defaults]", None, "conda-forge"),
        ("channel_alias: https://a.test/", None, "https://a.test/conda-forge"),
        ("channel_alias: https://a.test", "https://b.test", "https://b.test/conda-forge"),
        ("custom_channels: {conda-forge: 'https://c.test'}", "https://b.test", "https://c.test/conda-forge"),
    ],
)
def test_condas_settings_choose_the_mirror(home, monkeypatch, condarc, alias, channel):
    (home / ".condarc").write_text(condarc)
    if alias:
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", alias)
    assert installers.conda_channel() == channel
