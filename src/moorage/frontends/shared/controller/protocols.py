"""How a backend is spoken to, by the `appProtocol` of its Service's port."""

from moorage.model.cloud import POOL_ALPN_SINCE, TLS_POOLS_SINCE
from moorage.model.outcome import Blocked, Halt
from moorage.model.reasons import Reason
from moorage.model.refs import Fields

# What is offered in the handshake. Any other value means plain HTTP/1.1.
_OVER_TLS = {
    "https": ("h2", "http/1.1"),
    "kubernetes.io/wss": ("http/1.1",),
    "wss": ("http/1.1",),
    "h2": ("h2",),
    "grpcs": ("h2",),
}
_CLEAR_HTTP2 = ("kubernetes.io/h2c", "h2c", "grpc", "http2")


def offered_over_tls(app_protocol: str) -> tuple[str, ...]:
    """Returns the protocols to offer in the handshake, or none for a backend without TLS."""
    return _OVER_TLS.get(app_protocol.strip().lower(), ())


def is_clear_http2(app_protocol: str) -> bool:
    return app_protocol.strip().lower() in _CLEAR_HTTP2


def pool_fields(app_protocol: str, api: tuple[int, int], subject: str) -> Fields:
    """Returns the fields that make a pool speak this protocol. Raises Halt if this Octavia cannot."""
    name, offered = app_protocol.strip().lower(), offered_over_tls(app_protocol)
    if is_clear_http2(name):
        why, remedy = "Octavia speaks HTTP/2 to members only over TLS", "Serve TLS and write grpcs or h2"
    elif offered and api < (POOL_ALPN_SINCE if offered == ("h2",) else TLS_POOLS_SINCE):
        why, remedy = f"Octavia's API {api[0]}.{api[1]} cannot speak that", "Serve plain HTTP/1.1"
    else:
        tls = {"tls_enabled": bool(offered)} if api >= TLS_POOLS_SINCE else {}
        return {**tls, "alpn_protocols": list(offered)} if offered and api >= POOL_ALPN_SINCE else tls
    message = f"{subject} has the appProtocol {name}, and {why}."
    raise Halt(Blocked(Reason.UNSUPPORTED, message, f"{remedy}, or use a Service of type LoadBalancer."))
