"""Listeners."""

from tests.fakes.cloud.calls import Refusal
from tests.fakes.cloud.octavia import certificates, providers, worker
from tests.fakes.cloud.octavia.schema import bad_option, failure, no_nesting

PROXIES = ("PROXY", "PROXYV2")
POOLS_FOR = {
    "TCP": ("HTTP", "HTTPS", "TCP", *PROXIES),
    "HTTP": ("HTTP", *PROXIES),
    "HTTPS": ("HTTPS", "TCP", *PROXIES),
    "TERMINATED_HTTPS": ("HTTP", *PROXIES),
    "UDP": ("UDP",),
    "SCTP": ("SCTP",),
    "PROMETHEUS": (),
}
HEADERS = ("X-Forwarded-For", "X-Forwarded-Port", "X-Forwarded-Proto")
TLS_DEFAULTS = {
    "tls_ciphers": "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256",
    "tls_versions": ["TLSv1.2", "TLSv1.3"],
    "alpn_protocols": ["h2", "http/1.1", "http/1.0"],
}


def check_protocols(listener_protocol, pool_protocol):
    if pool_protocol not in POOLS_FOR[listener_protocol]:
        raise failure(
            f"The pool protocol '{pool_protocol}' is invalid while the "
            f"listener protocol is '{listener_protocol}'."
        )


def check_pool(lb, listener_protocol, pool_id):
    pool = (lb.children or {}).get(pool_id)
    if pool is None or pool.kind != "pool":
        raise Refusal(404, f"Pool {pool_id} not found.")
    check_protocols(listener_protocol, pool["protocol"])


def fill_tls_defaults(row):
    row.update({key: value for key, value in TLS_DEFAULTS.items() if key in row and row[key] is None})


def _check(octavia, who, lb, protocol, fields):
    tls = any(
        fields.get(key)
        for key in ("default_tls_container_ref", "sni_container_refs", "client_ca_tls_container_ref")
    )
    if protocol in ("UDP", "SCTP") and (tls or fields.get("insert_headers")):
        raise failure(f"{protocol} protocol listener does not support TLS.")
    if headers := list(fields.get("insert_headers", ())):
        if protocol not in ("HTTP", "TERMINATED_HTTPS"):
            raise bad_option("insert-headers", f"a {protocol} protocol listener.")
        if any(
            name not in HEADERS and not (name.startswith("X-SSL-") and protocol != "HTTP") for name in headers
        ):
            raise bad_option(headers, "insert_headers")
    if tls and protocol != "TERMINATED_HTTPS":
        raise failure(f"Certificate container references are not allowed on {protocol} protocol listeners.")
    certificates.check(octavia, who, fields)
    if fields.get("default_pool_id"):
        check_pool(lb, protocol, fields["default_pool_id"])
    if fields.get("allowed_cidrs") and lb.get("vip_sg_ids"):
        raise failure("Allowed CIDRs are not allowed when using custom VIP Security Groups.")
    vips = [lb["vip_address"], *(vip["ip_address"] or "" for vip in lb.get("additional_vips", ()))]
    for cidr in fields.get("allowed_cidrs") or ():
        if all((":" in vip) != (":" in cidr) for vip in vips):
            raise failure(f"CIDR {cidr} IP version incompatible with all VIPs {vips} IP version.")
    if "allowed_cidrs" in fields:
        fields["allowed_cidrs"] = sorted(set(fields["allowed_cidrs"] or ())) or None


def build_listener(octavia, who, fields, lb):
    protocol, port = fields["protocol"], fields["protocol_port"]
    _check(octavia, who, lb, protocol, fields)
    listener = octavia.build("listener", {**fields, "loadbalancers": [{"id": lb["id"]}]}, lb)
    if protocol == "TERMINATED_HTTPS":
        if not certificates.references(listener):
            raise failure(
                "An SNI or default certificate container reference must be "
                f"provided for {protocol} protocol listeners."
            )
        fill_tls_defaults(listener)
    for other in lb.below("listener"):
        if (other["protocol_port"], _transport(other["protocol"])) == (port, _transport(protocol)):
            used = f"protocol {other['protocol']} and protocol_port {port}"
            raise Refusal(409, f"Another Listener on this Load Balancer is already using {used}")
    return listener


def _transport(protocol):
    return protocol if protocol in ("UDP", "SCTP") else "TCP"


def create_listener(octavia, call, fields, parent):
    lb = octavia.find(call, "loadbalancer", fields.pop("loadbalancer_id"))
    draft = octavia.build("listener", {}, lb)
    octavia.check_quota(draft)
    worker.check_unlocked(octavia, draft)
    no_nesting(fields, "default_pool", "l7policies")
    listener = build_listener(octavia, call.who, fields, lb)
    providers.check(octavia, listener)
    worker.change(octavia, call, "create", listener)
    return listener


def update_listener(octavia, call, listener, fields):
    _check(octavia, call.who, listener.parent, listener["protocol"], fields)
    worker.check_unlocked(octavia, listener)
    providers.check(octavia, listener, fields)
    listener.update(fields)
    if listener["protocol"] == "TERMINATED_HTTPS":
        fill_tls_defaults(listener)
    worker.change(octavia, call, "update", listener, fields)


def delete_listener(octavia, call, listener):
    worker.check_unlocked(octavia, listener)
    if octavia.profile.pool_holds_listener and listener["default_pool_id"]:
        raise Refusal(409, f"Listener {listener['id']} is in use by pool {listener['default_pool_id']}")
    worker.change(octavia, call, "delete", listener)
