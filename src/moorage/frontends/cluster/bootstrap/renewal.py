"""The timer with which a control plane renews its own certificates. `certificates.sh` does the work."""

import zlib

from moorage.frontends.cluster.settings import values
from moorage.frontends.cluster.settings.spec import Spec

EXPIRY = "moorage/certificates-expire"  # the annotation that the script writes

_SERVICE = """\
[Unit]
Description=Renew the control plane's certificates when they are due
StartLimitIntervalSec=0

[Service]
Type=oneshot
ExecStart=/bin/bash /etc/moorage/certificates.sh
Restart=on-failure
RestartSec={period}
"""

_TIMER = """\
[Unit]
Description=Check the control plane's certificates

[Timer]
OnActiveSec=1
OnUnitInactiveSec={period}
AccuracySec=1

[Install]
WantedBy=timers.target
"""


def units(spec: Spec) -> dict[str, str]:
    """Returns systemd's files, by path."""
    period = int(min(3600, _lifetime(spec) / 12))
    return {
        "/etc/systemd/system/moorage-certificates.service": _SERVICE.format(period=min(60, period)),
        "/etc/systemd/system/moorage-certificates.timer": _TIMER.format(period=period),
    }


def margin(spec: Spec, name: str) -> int:
    """Returns the seconds before their end at which this server renews its certificates.

    That is between 35 and 50 % of their life, by its name, so that API servers do not restart together.
    """
    return int(_lifetime(spec) * (0.35 + 0.15 * zlib.crc32(name.encode()) / 2**32))


def overdue_margin(spec: Spec) -> float:
    """Returns the seconds before their end from which renewal has evidently failed."""
    return min(_lifetime(spec) / 5, 60 * 86400)


def _lifetime(spec: Spec) -> float:
    return values.seconds(spec.control_plane.certificate_lifetime)
