# mypy: disable-error-code="import-not-found, import-untyped", allow-subclassing-any, allow-untyped-decorators
"""Makes each service's database, at the first start of an installation."""

import contextlib
import importlib
import json
import os
import sqlite3
import subprocess
from pathlib import Path
from typing import Any

import sqlalchemy

from .layout import layout


def is_new(name: str) -> bool:
    """Returns whether the database was missing. It is then made in WAL mode, where readers block no writer."""
    path = Path(f"data/{name}.db")
    new = not path.exists()
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode=WAL")
    return new


def keystone() -> None:
    manage = ["keystone-manage", "--config-file", "keystone.conf"]
    password = json.loads(Path("data/secrets.json").read_text())["admin"]
    subprocess.run([*manage, "db_sync"], check=True)
    subprocess.run(
        [*manage, "bootstrap", "--bootstrap-region-id", "RegionOne"],
        env={**os.environ, "OS_BOOTSTRAP_PASSWORD": password},
        check=True,
    )


def neutron() -> None:
    from neutron.db.migration.models import head

    if "neutron-extensions" in layout()["extras"]:
        importlib.import_module(
            "neutron_dynamic_routing.db.migration.models.head"
        )  # adds its models to those
    _from_models(head.get_metadata(), "neutron").dispose()


def octavia() -> None:
    from octavia.common import constants
    from octavia.db import base_models, models

    library = constants.lib_consts
    enumerations = {
        models.ProvisioningStatus: constants.SUPPORTED_PROVISIONING_STATUSES,
        models.OperatingStatus: constants.SUPPORTED_OPERATING_STATUSES,
        models.Protocol: {
            *constants.SUPPORTED_PROTOCOLS,
            *library.POOL_SUPPORTED_PROTOCOLS,
            *library.LISTENER_SUPPORTED_PROTOCOLS,
        },
        models.Algorithm: constants.SUPPORTED_LB_ALGORITHMS,
        models.AmphoraRoles: constants.SUPPORTED_AMPHORA_ROLES,
        models.LBTopology: constants.SUPPORTED_LB_TOPOLOGIES,
        models.SessionPersistenceType: constants.SUPPORTED_SP_TYPES,
        models.HealthMonitorType: constants.SUPPORTED_HEALTH_MONITOR_TYPES,
        models.VRRPAuthMethod: constants.SUPPORTED_VRRP_AUTH,
        models.L7RuleType: constants.SUPPORTED_L7RULE_TYPES,
        models.L7RuleCompareType: constants.SUPPORTED_L7RULE_COMPARE_TYPES,
        models.L7PolicyAction: constants.SUPPORTED_L7POLICY_ACTIONS,
        models.ClientAuthenticationMode: constants.SUPPORTED_CLIENT_AUTH_MODES,
    }
    with _from_models(base_models.BASE.metadata, "octavia").begin() as database:
        for model, names in enumerations.items():
            database.execute(model.__table__.insert(), [{"name": name} for name in set(names)])


def glance() -> None:
    subprocess.run(["glance-manage", "--config-file", "glance-api.conf", "db_sync"], check=True)


def cinder() -> None:
    subprocess.run(["cinder-manage", "--config-file", "cinder.conf", "db", "sync"], check=True)


def designate() -> None:
    subprocess.run(["designate-manage", "--config-file", "designate.conf", "database", "sync"], check=True)


def nova() -> None:
    is_new("nova_api")
    is_new("nova_cell0")
    for step in (
        ["api_db", "sync"],
        ["cell_v2", "map_cell0", "--database_connection", "sqlite:///data/nova_cell0.db?timeout=120"],
        # "none" makes the cell share this process's transport; a second fake:// would be a second bus.
        ["cell_v2", "create_cell", "--name", "cell1", "--transport-url", "none:///cell1"],
        ["db", "sync"],
    ):
        subprocess.run(["nova-manage", "--config-file", "nova.conf", *step], check=True)


def _from_models(metadata: Any, name: str) -> Any:
    """Creates a service's tables from its models, since its migrations alter constraints, which SQLite cannot do."""
    engine = sqlalchemy.create_engine(f"sqlite:///data/{name}.db")
    with engine.begin() as database:
        database.exec_driver_sql("PRAGMA synchronous=OFF")
        metadata.create_all(database)
        # MySQL indexes every foreign key by itself.
        for table in metadata.tables.values():
            for column in (each.name for each in table.columns if each.foreign_keys):
                index = f'"{table.name}.{column}" ON "{table.name}" ("{column}")'
                database.exec_driver_sql(f"CREATE INDEX {index}")
    return engine
