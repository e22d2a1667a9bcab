"""What a call costs beyond the latency, if `FakeCloud.rates` is set: bench/rates.py measures that on real services."""

import msgspec

_NESTED = ("listeners", "pools", "members", "healthmonitor", "l7policies", "rules")
_COLLECTIONS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ROWS = msgspec.json.Decoder(list[msgspec.Raw])


def of_write(rates, call):
    """The seconds before a write takes effect, which grow with the resources in its body."""
    if not rates or call.method not in ("POST", "PUT") or not isinstance(call.body, dict):
        return 0.0
    size = sum(map(_resources, call.body.values()))
    # Octavia asks Neutron for the port, unless it is given one.
    makes_port = call.path.endswith("/loadbalancers") and "vip_port_id" not in call.body["loadbalancer"]
    return _seconds(rates, call.method, _collection(rates, call), size) + makes_port * _seconds(
        rates, "POST", "ports", 1
    )


def of_read(rates, call, response):
    """The seconds that a reply takes, which grow with its rows."""
    if not rates or call.method != "GET" or response.status != 200:
        return 0.0
    name = _collection(rates, call)
    is_list = name and call.parts[-1] == name
    return _seconds(
        rates, "GET", name, len(_ROWS.decode(_COLLECTIONS.decode(response.body)[name])) if is_list else 1
    )


def _collection(rates, call):
    return next((part for part in call.parts[:-3:-1] if f"{call.method} {part}" in rates), "")


def _seconds(rates, method, collection, size):
    fixed, each = rates.get(f"{method} {collection}", (0, 0))
    return fixed + each * size


def _resources(body):
    if isinstance(body, list):
        return sum(map(_resources, body))
    if not isinstance(body, dict):
        return 0
    # A listener's default pool is either whole, or only the name of one of `pools`.
    pool = body.get("default_pool") or {}
    return (
        1 + sum(_resources(body.get(name)) for name in _NESTED) + (_resources(pool) if len(pool) > 1 else 0)
    )
