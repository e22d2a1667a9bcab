# mypy: disable-error-code="import-not-found, import-untyped"
"""Gives single projects Nova's `reclaim_instance_interval`, which is otherwise one setting for the whole cloud.

A project has it for as long as the file `run/soft-delete-PROJECT_ID` exists.
"""

from pathlib import Path
from typing import Any

from nova.api.openstack.compute import servers
from oslo_config import cfg
from oslo_context import context

_HOUR = 3600


class _Settings:
    """Stands in for Nova's configuration in the module that chooses between a delete and a soft delete."""

    @property
    def reclaim_instance_interval(self) -> int:
        return _HOUR if Path(f"run/soft-delete-{context.get_current().project_id}").exists() else 0

    def __getattr__(self, name: str) -> Any:
        return getattr(cfg.CONF, name)


def by_project() -> None:
    servers.CONF = _Settings()
