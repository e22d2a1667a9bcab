"""Reads the controller's flags as Go's pflag does, so that a manifest written for OCCM works as it is."""

import difflib
import ipaddress
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from moorage.frontends.shared.controller.options import FRONT_ENDS, OCCM_CONTROLLERS, Flag, Options, described
from moorage.support.config import values
from moorage.support.config.files import Files
from moorage.support.config.loading import read_ingress_file
from moorage.support.errors import UserError

# The rest of the flags of OCCM on cloud-provider v0.36, and octavia-ingress-controller's --debug.
IGNORED_SWITCHES = """
    allow-untagged-cloud authentication-skip-lookup authentication-tolerate-lookup-failure
    contention-profiling debug disable-http2-serving enable-leader-migration log-json-split-stream
    log-text-split-stream permit-address-sharing permit-port-sharing profiling
    use-service-account-credentials webhook-disable-http2-serving
""".split()  # noqa: SIM905
IGNORED_WITH_VALUE = """
    authentication-kubeconfig authentication-token-webhook-cache-ttl authorization-always-allow-paths
    authorization-kubeconfig authorization-webhook-cache-authorized-ttl
    authorization-webhook-cache-unauthorized-ttl cert-dir cidr-allocator-type client-ca-file cloud-provider
    concurrent-node-status-updates concurrent-node-syncs concurrent-service-syncs controller-start-interval
    external-cloud-volume-plugin feature-gates http2-max-streams-per-connection kube-api-content-type
    leader-elect-resource-lock leader-migration-config log-flush-frequency log-json-info-buffer-size
    log-text-info-buffer-size min-resync-period node-sync-period requestheader-allowed-names
    requestheader-client-ca-file requestheader-extra-headers-prefix requestheader-group-headers
    requestheader-uid-headers requestheader-username-headers tls-cipher-suites tls-curve-preferences
    tls-min-version tls-sni-cert-key vmodule webhook-bind-address webhook-secure-port webhook-tls-cert-file
    webhook-tls-cipher-suites webhook-tls-curve-preferences webhook-tls-min-version
    webhook-tls-private-key-file webhook-tls-sni-cert-key webhooks
""".split()  # noqa: SIM905
# Manifests put the path of one of these first among the arguments.
PROGRAMS = ("openstack-cloud-controller-manager", "octavia-ingress-controller")
# And those of CAPO.
IGNORED_SWITCHES += ["insecure-diagnostics"]
IGNORED_WITH_VALUE += """
    diagnostics-address lb-provider openstackcluster-concurrency openstackmachine-concurrency
    openstackmachinetemplate-concurrency profiler-address scope-cache-max-size skip-crd-migration-phases
""".split()  # noqa: SIM905
OTHER_SPELLINGS = {"sync-period": "resync-period"}
LONG_NAMES = {
    "service-lb-controller": "service",
    "cloud-node-controller": "cloud-node",
    "cloud-node-lifecycle-controller": "cloud-node-lifecycle",
    "node-route-controller": "route",
}


def parse(arguments: Sequence[str]) -> Options:
    """Returns the options that a command line gives. Raises `UserError`."""
    flags = described()
    given: dict[str, Any] = {}
    ignored: dict[str, None] = {}
    for name, text in _pairs(arguments, flags):
        if not (flag := flags.get(name)):
            ignored[name] = None
        elif isinstance(flag.default, tuple):
            given[flag.field] = (*given.get(flag.field, ()), text)
        else:
            try:
                given[flag.field] = _read(flag, text)
            except ValueError as error:
                raise UserError(f"--{name} must be {error}, not {text!r}") from None
    everything = ("service",) if given.get("load_balancer_class") else OCCM_CONTROLLERS
    if given.get("config") and not given.get("cloud_config"):
        _stand_in_for_ingress_controller(given)
    given["controllers"] = _controllers(",".join(given.get("controllers", "*")), everything)
    options = Options(**given, ignored=tuple(ignored))
    _check(options)
    return options


def names_in(arguments: Sequence[str]) -> set[str]:
    """Returns the names of the flags that a command line gives."""
    return {name for name, _ in _pairs(arguments, described())}


def split(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns the flags of a command line, and its other words."""
    others: list[str] = []
    return [f"--{name}={text}" for name, text in _pairs(arguments, described(), others)], others


def _stand_in_for_ingress_controller(given: dict[str, Any]) -> None:
    """Sets the defaults for `--config` alone: only Ingresses, on the cluster that the file names."""
    file = read_ingress_file(given["config"], Files()).ingress
    assert file
    given.setdefault("controllers", ("ingress",))
    given.setdefault("cluster_name", file.cluster_name)
    if not given.get("kubeconfig") and not given.get("master"):
        given.update(kubeconfig=file.kubeconfig or None, master=file.api_host or None)


def _pairs(
    arguments: Sequence[str], flags: dict[str, Flag], others: list[str] | None = None
) -> Iterator[tuple[str, str]]:
    """Yields the name and the text of each flag. Any other word is added to `others`, or else refused."""
    takes_value = dict.fromkeys(IGNORED_SWITCHES, False) | dict.fromkeys(IGNORED_WITH_VALUE, True)
    takes_value |= {name: bool(flag.placeholder) for name, flag in flags.items()}
    words = iter(arguments[1:] if arguments and Path(arguments[0]).name in PROGRAMS else arguments)
    name = ""
    for word in words:
        if not word:
            continue  # what a template leaves of an optional flag
        if not word.startswith("-") and others is not None:
            others.append(word)
            continue
        if not word.startswith("-"):
            hint = "" if takes_value.get(name, True) else f"; write --{name}={word}"
            raise UserError(f"unexpected argument {word!r}{hint if word.isalnum() else ''}")
        if word[:2] == "-v" and (word[2:3] in "=0123456789"):
            word = f"--v={word[2:].removeprefix('=')}" if word[2:] else "--v"
        spelt, equals, text = word.partition("=")
        name = spelt.removeprefix("--").replace("_", "-")
        name = OTHER_SPELLINGS.get(name, name)
        if name not in takes_value:
            raise UserError(f"unknown flag {spelt!r}{_suggestion(name.lstrip('-'), list(takes_value), '--')}")
        if not equals:
            text = next(words, "--") if takes_value[name] else "true"
            if text.startswith("--"):
                raise UserError(f"--{name} needs a value")
        yield name, text


def _controllers(text: str, everything: Sequence[str]) -> tuple[str, ...]:
    """Returns the controllers that `--controllers` enables. As in OCCM, the first mention of a name decides."""
    known = tuple(FRONT_ENDS)
    wanted: dict[str, bool] = {}
    for word in filter(None, map(str.strip, text.split(","))):
        name = LONG_NAMES.get(word.removeprefix("-"), word.removeprefix("-"))
        if name not in known and word != "*":
            hint = _suggestion(name, known) or f"; there are {', '.join(known)}"
            raise UserError(f"--controllers: unknown controller {name!r}{hint}")
        wanted.setdefault(name, not word.startswith("-"))
    chosen = tuple(name for name in known if wanted.get(name, "*" in wanted and name in everything))
    if not chosen:
        raise UserError("--controllers leaves nothing to run; for all but one, write '*,-route'")
    return chosen


def _check(options: Options) -> None:
    retry, deadline = options.leader_elect_retry_period, options.leader_elect_renew_deadline
    if options.leader_elect and not retry < deadline < options.leader_elect_lease_duration:
        raise UserError(
            "--leader-elect-retry-period must be shorter than --leader-elect-renew-deadline, "
            "and that shorter than --leader-elect-lease-duration"
        )
    if bool(options.tls_cert_file) != bool(options.tls_private_key_file):
        raise UserError("--tls-cert-file and --tls-private-key-file must be given together")
    health_address(options)


def health_address(options: Options) -> tuple[str, int]:
    """Returns the host and port of `--health-addr`. The port is 0 if there is to be none."""
    host, _, port = options.health_addr.rpartition(":")
    try:
        return _address(host.strip("[]") or options.bind_address), _port(port or "0")
    except ValueError:
        raise UserError(
            f"--health-addr must be like :9440 or 127.0.0.1:9440, not {options.health_addr!r}"
        ) from None


def _suggestion(word: str, known: Sequence[str], prefix: str = "") -> str:
    close = difflib.get_close_matches(word[:100].lower(), known, n=1)
    return f"; did you mean {prefix}{close[0]}?" if close else ""


def _read(flag: Flag, text: str) -> object:
    """Returns a flag's value, or raises a ValueError that says what was expected."""
    if "|" in flag.placeholder:
        if text not in flag.placeholder.split("|"):
            raise ValueError(flag.placeholder.replace("|", " or "))
        return text
    readers: dict[str, Callable[[str], object]] = {
        "": lambda text: values.boolean({"t": "true", "f": "false"}.get(text.lower(), text)),
        "N": values.whole_number,
        "RATE": _rate,
        "DURATION": _period,
        "PORT": _port,
        "IP": _address,
        "PATH": lambda text: Path(text) if text else None,
        "TEXT": lambda text: text or flag.default,
    }
    return readers[flag.placeholder](text)


def _rate(text: str) -> float:
    try:
        if math.isfinite(rate := float(text)):
            return rate
    except ValueError:
        pass
    raise ValueError("a number")


def _period(text: str) -> float:
    if not 0.01 <= (seconds := values.duration(text)) <= 8760 * 3600:
        raise ValueError("from 10ms to 8760h")
    return seconds


def _port(text: str) -> int:
    if (port := values.whole_number(text)) > 65535:
        raise ValueError("at most 65535")
    return port


def _address(text: str) -> str:
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        raise ValueError("an IP address") from None
