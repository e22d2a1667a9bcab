"""Octavia's fields: who accepts them, since which API version, and their defaults."""

import functools
import ipaddress
import re

from tests.fakes.cloud.calls import Refusal

REQUIRED, HIDDEN = object(), object()  # as defaults: it must be given; it is accepted and never shown
UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
LISTENER_PROTOCOLS = ("HTTP", "HTTPS", "TCP", "TERMINATED_HTTPS", "UDP", "SCTP", "PROMETHEUS")
POOL_PROTOCOLS = ("HTTP", "HTTPS", "PROXY", "PROXYV2", "TCP", "UDP", "SCTP")
ALGORITHMS = ("LEAST_CONNECTIONS", "ROUND_ROBIN", "SOURCE_IP", "SOURCE_IP_PORT")
MONITORS = ("HTTP", "HTTPS", "PING", "TCP", "TLS-HELLO", "UDP-CONNECT", "SCTP")
METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE", "TRACE", "OPTIONS", "CONNECT", "PATCH")
RULES = (
    "HOST_NAME",
    "PATH",
    "FILE_TYPE",
    "HEADER",
    "COOKIE",
    "SSL_CONN_HAS_CERT",
    "SSL_VERIFY_RESULT",
    "SSL_DN_FIELD",
)
CHOICE_SINCE = {"SOURCE_IP_PORT": 13, "PROXYV2": 22, "SCTP": 23, "PROMETHEUS": 25}


def string(value, longest=255):
    if not isinstance(value, str):
        raise ValueError("Value should be string")
    if len(value) > longest:
        raise ValueError(f"Value should have a maximum character requirement of {longest}")
    return value


def matching(pattern):
    def check(value):
        if not re.match(pattern, string(value)):
            raise ValueError(f"Value should match the pattern {pattern}")
        return value

    return check


def boolean(value):
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    if not isinstance(value, bool):
        raise ValueError("Value not an unambiguous boolean")
    return value


def integer(least, most=2**31 - 1):
    def check(value):
        value = int(value)
        if value < least:
            raise ValueError(f"Value should be greater or equal to {least}")
        if value > most:
            raise ValueError(f"Value should be lower or equal to {most}")
        return value

    return check


def uuid(value):
    if not UUID.fullmatch(string(value)):
        raise ValueError("Value should be UUID format")
    return value


@functools.lru_cache(maxsize=8192)
def address(value):
    try:
        ipaddress.ip_address(string(value))
    except ValueError:
        raise ValueError("Value should be IPv4 or IPv6 format") from None
    return value


def cidr(value):
    try:
        return str(ipaddress.ip_network(string(value), strict=False))
    except ValueError:
        raise ValueError("Value should be IPv4 or IPv6 CIDR format") from None


def url(value):
    if not re.fullmatch(r"https?://\S+", string(value)):
        raise ValueError("Value must be a valid URL string")
    return value


def url_path(value):
    if not re.fullmatch(r"/[\w\-.~!$&'()*+,;=:@/?%]*", string(value, 2048), re.ASCII):
        raise ValueError("Value must be a valid URL Path string")
    return value


def one_of(*choices):
    def check(value):
        if value not in choices:
            raise ValueError(f"Value should be one of: {', '.join(map(str, choices))}")
        return value

    check.choices = choices
    return check


def list_of(check):
    def each(values):
        if not isinstance(values, list):
            raise ValueError("Value not a valid list")
        return [check(value) for value in values]

    return each


def headers(value):
    return {key: string(text) for key, text in dict(value).items()}


def field(check, default=None, where="PUN", since=0):
    """`check` may instead be a kind, or a list of one. `where`: P for POST, U for PUT, N when nested."""
    return check, default, where, since


port, timeout, strings = integer(1, 65535), integer(0), list_of(string)
COMMON = {
    "admin_state_up": field(boolean, True),
    "tags": field(strings, [], since=5),
    "project_id": field(string, HIDDEN, "P"),
    "tenant_id": field(string, HIDDEN),
}
NAMED = {**COMMON, "name": field(string, "")}
DESCRIBED = {**NAMED, "description": field(string, "")}
FIELDS = {
    "loadbalancer": {
        **DESCRIBED,
        "vip_address": field(address, None, "P"),
        **{f"vip_{what}_id": field(uuid, None, "P") for what in ("port", "subnet", "network")},
        "vip_qos_policy_id": field(uuid),
        "vip_sg_ids": field(list_of(uuid), [], since=29),
        "vip_vnic_type": field(string, "normal", "", 28),
        "additional_vips": field(["additional_vip"], [], "P", 26),
        "provider": field(string, None, "P"),
        "flavor_id": field(uuid, None, "P", 6),
        "availability_zone": field(string, None, "P", 14),
        "listeners": field(["listener"], [], "P"),
        "pools": field(["pool"], [], "P"),
    },
    "additional_vip": {
        "subnet_id": field(uuid, REQUIRED),
        "ip_address": field(address),
        "port_id": field(uuid),
    },
    "listener": {
        **DESCRIBED,
        "loadbalancer_id": field(uuid, REQUIRED, "P"),
        "protocol": field(one_of(*LISTENER_PROTOCOLS), REQUIRED, "PN"),
        "protocol_port": field(port, REQUIRED, "PN"),
        "connection_limit": field(integer(-1), -1),
        "default_pool_id": field(uuid),
        "default_pool": field("pool", HIDDEN, "PN"),
        "l7policies": field(["l7policy"], [], "PN"),
        "default_tls_container_ref": field(string),
        "sni_container_refs": field(strings, []),
        "insert_headers": field(headers, {}),
        "timeout_client_data": field(timeout, 50000),
        "timeout_member_connect": field(timeout, 5000),
        "timeout_member_data": field(timeout, 50000),
        "timeout_tcp_inspect": field(timeout, 0),
        "client_ca_tls_container_ref": field(string, since=8),
        "client_authentication": field(one_of("NONE", "OPTIONAL", "MANDATORY"), "NONE", since=8),
        "client_crl_container_ref": field(string, since=8),
        "allowed_cidrs": field(list_of(cidr), since=12),
        "tls_ciphers": field(lambda value: string(value, 2048), since=15),
        "tls_versions": field(strings, since=17),
        "alpn_protocols": field(strings, since=20),
        "hsts_max_age": field(integer(0), since=27),
        "hsts_include_subdomains": field(boolean, False, since=27),
        "hsts_preload": field(boolean, False, since=27),
    },
    "pool": {
        **DESCRIBED,
        "loadbalancer_id": field(uuid, HIDDEN, "P"),
        "listener_id": field(uuid, HIDDEN, "P"),
        "protocol": field(one_of(*POOL_PROTOCOLS), REQUIRED, "PN"),
        "lb_algorithm": field(one_of(*ALGORITHMS), REQUIRED),
        "session_persistence": field("session_persistence"),
        "healthmonitor": field("healthmonitor", HIDDEN, "PN"),
        "members": field(["member"], [], "PN"),
        **{f"{what}_container_ref": field(string, since=8) for what in ("tls", "ca_tls", "crl")},
        "tls_enabled": field(boolean, False, since=8),
        "tls_ciphers": field(lambda value: string(value, 2048), since=15),
        "tls_versions": field(strings, since=17),
        "alpn_protocols": field(strings, since=24),
    },
    "session_persistence": {
        "type": field(one_of("SOURCE_IP", "HTTP_COOKIE", "APP_COOKIE"), REQUIRED),
        "cookie_name": field(matching(r"^[^\s,;\\]+$")),
        "persistence_timeout": field(integer(0)),
        "persistence_granularity": field(address),
    },
    "member": {
        **NAMED,
        "address": field(address, REQUIRED, "PN"),
        "protocol_port": field(port, REQUIRED, "PN"),
        "subnet_id": field(uuid, None, "PN"),
        "weight": field(integer(0, 256), 1),
        "backup": field(boolean, False),
        "monitor_address": field(address),
        "monitor_port": field(port),
        "request_sriov": field(boolean, HIDDEN, "PN", 30),
        "vnic_type": field(string, "normal", "", 30),
    },
    "healthmonitor": {
        **NAMED,
        "pool_id": field(uuid, REQUIRED, "P"),
        "type": field(one_of(*MONITORS), REQUIRED, "PN"),
        "delay": field(integer(0), REQUIRED),
        "timeout": field(integer(0), REQUIRED),
        "max_retries": field(integer(1, 10), REQUIRED),
        "max_retries_down": field(integer(1, 10), 3),
        "http_method": field(one_of(*METHODS)),
        "url_path": field(url_path),
        "expected_codes": field(matching(r"^(\d{3}(\s*,\s*\d{3})*)$|^(\d{3}-\d{3})$")),
        "http_version": field(lambda value: one_of(1.0, 1.1)(float(value)), since=10),
        "domain_name": field(string, since=10),
    },
    "l7policy": {
        **DESCRIBED,
        "listener_id": field(uuid, REQUIRED, "P"),
        "action": field(one_of("REJECT", "REDIRECT_TO_URL", "REDIRECT_TO_POOL", "REDIRECT_PREFIX"), REQUIRED),
        "redirect_pool_id": field(uuid, None, "PU"),
        "redirect_pool": field("pool", HIDDEN, "N"),
        "redirect_url": field(url),
        "redirect_prefix": field(url),
        "redirect_http_code": field(one_of(301, 302, 303, 307, 308), since=9),
        "position": field(integer(1), 2**31 - 1),
        "rules": field(["l7rule"], [], "PN"),
    },
    "l7rule": {
        **COMMON,
        "type": field(one_of(*RULES), REQUIRED),
        "compare_type": field(one_of("REGEX", "STARTS_WITH", "ENDS_WITH", "CONTAINS", "EQUAL_TO"), REQUIRED),
        "key": field(matching(r"^[^\r\n]*$")),
        "value": field(matching(r"^[^\r\n]*$"), REQUIRED),
        "invert": field(boolean, False),
    },
}


@functools.cache
def defaults(kind, api):
    """Lists in here are shared between rows, which replace their values and never change them in place."""
    shown = ((key, spec[1]) for key, spec in FIELDS[kind].items() if spec[3] <= api)
    return {key: default for key, default in shown if default is not REQUIRED and default is not HIDDEN}


@functools.cache
def _accepted(kind, where, api):
    fields = {key: spec for key, spec in FIELDS[kind].items() if where in spec[2] and spec[3] <= api}
    # A nested pool may be only a name, which refers to a definition elsewhere.
    optional = where == "U" or (kind, where) == ("pool", "N")
    return fields, [] if optional else [key for key, spec in fields.items() if spec[1] is REQUIRED]


def check(kind, body, where, api, path):
    """The fields that `body` gives, converted. A null stands for the default."""
    if not isinstance(body, dict):
        raise _invalid(path.rpartition(".")[2], body, "Wrong type.")
    accepted, required = _accepted(kind, where, api)
    if not body.keys() <= accepted.keys():
        unknown = ", ".join(key for key in body if key not in accepted)
        raise Refusal(400, f"Unknown attribute for argument {path}: {unknown}")
    for key in required:
        if body.get(key) is None:
            raise _invalid(key, None, "Mandatory field missing.")
    fields = {}
    for key, value in body.items():
        convert, default, _, _ = accepted[key]
        try:
            if value is None:
                if default is REQUIRED:
                    raise Refusal(400, f"None is not a valid option for {key}")
                if default is not HIDDEN:
                    fields[key] = default
            elif isinstance(convert, str):
                fields[key] = check(convert, value, "N", api, f"{path}.{key}")
            elif isinstance(convert, list):
                items = list_of(lambda item: item)(value)
                fields[key] = [check(convert[0], item, "N", api, f"{path}.{key}") for item in items]
            else:
                fields[key] = convert(value)
                if api < 25 and hasattr(convert, "choices"):
                    one_of(*(each for each in convert.choices if CHOICE_SINCE.get(each, 0) <= api))(value)
        except (ValueError, TypeError) as error:
            raise _invalid(key, value, error) from None
    return fields


def _invalid(key, value, problem):
    return Refusal(400, f"Invalid input for field/attribute {key}. Value: '{value}'. {problem}")


def failure(detail):
    return Refusal(400, f"Validation failure: {detail}")


def bad_option(value, option):
    return Refusal(400, f"{value} is not a valid option for {option}")


def no_nesting(fields, *keys):
    """The schemas accept children in these calls, and the code behind them then fails."""
    if any(fields.pop(key, None) for key in keys):
        raise Refusal(500, "'dict' object has no attribute '_sa_instance_state'")
