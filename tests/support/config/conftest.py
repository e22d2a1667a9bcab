import os

import pytest


@pytest.fixture(autouse=True)
def nobodys_own_clouds(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("OS_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
