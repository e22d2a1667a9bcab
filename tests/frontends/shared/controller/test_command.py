"""What `moorage controller` does before it hands over to the process."""

import os
from types import SimpleNamespace

import pytest

from moorage.cli import front_ends
from moorage.cli.commands.controller import command
from moorage.frontends.shared.controller import process

CONF = "[Global]\nauth-url=http://127.0.0.1:1/v3\nuser-id=me\npassword=x\ntenant-id=mine\nregion={}\n"


@pytest.fixture
def leading(monkeypatch):
    """Runs the command, and returns the region that its work begins with."""

    def run(path, standing_by=lambda: None):
        regions = []

        async def serve(options, work, always):
            standing_by()
            await work(SimpleNamespace(options=options, announce=lambda annotations: None))

        async def work(process, config, reload):
            regions.append(config.credentials.region)

        monkeypatch.setattr(process, "serve", serve)
        monkeypatch.setattr(front_ends, "work", work)
        command.default_command(f"--cloud-config={path}", "--leader-elect=false")
        return regions

    return run


def test_a_standby_that_takes_over_reads_the_file_as_it_is_then(leading, tmp_path):
    path = tmp_path / "cloud.conf"
    path.write_text(CONF.format("old"))
    assert leading(path, lambda: path.write_text(CONF.format("new"))) == ["new"]


def test_the_cloud_config_may_be_a_pipe(leading):
    reading, writing = os.pipe()
    with os.fdopen(reading), os.fdopen(writing, "w") as pipe:
        pipe.write(CONF.format("piped"))
        pipe.close()
        assert leading(f"/dev/fd/{reading}") == ["piped"]
