"""The values of a cluster file. Each function takes text as it was typed, and returns it clean or raises `BadValue`."""

import difflib
import ipaddress
import re
from collections.abc import Callable, Iterable

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import Encoding, load_ssh_public_key

from moorage.support.config.credentials import is_http_url
from moorage.support.config.values import duration
from moorage.support.errors import UserError
from moorage.support.telemetry.text import printable, shortened

MINORS = range(31, 38)  # kubeadm reads v1beta4 from 1.31; a later one may need steps that are unknown here

_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"


class BadValue(Exception):
    """A value is refused. The text continues a sentence that begins with the setting's name."""


def shown(value: str) -> str:
    """Returns a value in quotes, safe and short enough for a message."""
    return f"'{printable(shortened(value, 60))}'"


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns advice for a word that is not known: the closest that is, or else all of them."""
    by_fold = {re.sub(r"[\W_]", "", each).lower(): each for each in known}
    close = difflib.get_close_matches(re.sub(r"[\W_]", "", word[:100]).lower(), by_fold, 1)
    if close:
        return f"did you mean {printable(by_fold[close[0]])}?"
    return f"choose from {printable(shortened(', '.join(by_fold.values()), 300)) or 'none'}"


def text(value: str) -> str:
    if not value.isprintable() or len(value) > 255:
        raise BadValue(f"must be one line of at most 255 printable characters, and is {shown(value)}")
    return value


def cluster_name(value: str) -> str:
    name = value.strip().lower().removesuffix(".")
    if len(name) > 128 or not re.fullmatch(rf"{_LABEL}(?:\.{_LABEL})*", name):
        raise BadValue(
            f"must be a DNS name of at most 128 characters, such as a.example.com, and is {shown(value)}"
        )
    return name


def group_name(value: str) -> str:
    if not re.fullmatch(r"[a-z](?:[a-z0-9-]{0,22}[a-z0-9])?", value):
        raise BadValue(
            "must be a name of at most 24 lower-case letters, digits and dashes, such as gpu-nodes"
        )
    if value in ("control-plane", "bastion"):
        raise BadValue("is a name that is taken; call the group something else")
    return value


def number(least: int, most: int) -> Callable[[str], int]:
    """Returns the check of a whole number within these bounds."""

    def check(value: str) -> int:
        if not re.fullmatch("[0-9]{1,9}", value) or not least <= int(value) <= most:
            raise BadValue(f"must be a whole number from {least} to {most}, and is {shown(value)}")
        return int(value)

    return check


def control_planes(value: str) -> int:
    if value not in ("1", "3", "5"):
        raise BadValue(f"must be 1, 3 or 5 (etcd needs a majority of its members), and is {shown(value)}")
    return int(value)


def switch(value: str) -> bool:
    if value.lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise BadValue(f"must be true or false, and is {shown(value)}")
    return value.lower() in ("true", "yes", "on")


def one_of(*choices: str) -> Callable[[str], str]:
    """Returns the check of a word that has to be one of these, in any letter case."""

    def check(value: str) -> str:
        if value.lower() not in choices:
            raise BadValue(f"cannot be {shown(value)}; {suggestion(value, choices)}")
        return value.lower()

    return check


def kubernetes_version(value: str) -> str:
    found = re.fullmatch(r"v?(1\.([1-9][0-9]?)\.(?:0|[1-9][0-9]?))", value)
    if not found:
        raise BadValue(f"must name a release in full, such as 1.34.3, and is {shown(value)}")
    if int(found[2]) not in MINORS:
        raise BadValue(f"must be a release of 1.{MINORS[0]} to 1.{MINORS[-1]}, and is {found[1]}")
    return found[1]


def release(version: str) -> tuple[int, ...]:
    """Returns the numbers of a version that has been checked, for comparing."""
    return tuple(map(int, version.split(".")))


def minor(version: str) -> int:
    return release(version)[1]


def containerd_version(value: str) -> str:
    if not (found := re.fullmatch(r"v?(2\.[0-9]{1,2}\.[0-9]{1,2})", value)):
        raise BadValue(f"must name a release of containerd 2 in full, such as 2.3.9, and is {shown(value)}")
    return found[1]


def balancer_type(value: str) -> str:
    if not value:
        raise BadValue(
            "cannot be empty: the API always has a load balancer, so that its address outlives each control "
            "plane. Choose public or internal"
        )
    return one_of("public", "internal")(value)


def seconds(value: str) -> float:
    """Returns the length of a duration."""
    try:
        return duration(value)
    except ValueError:
        raise BadValue(f"must be a duration such as 90s, 15m or 24h, and is {shown(value)}") from None


def certificate_lifetime(value: str) -> str:
    if not 180 <= seconds(value) <= 5 * 365 * 86400:
        raise BadValue(f"must be from 3m to 43800h, which is five years, and is {value}")
    return value


def backup_interval(value: str) -> str:
    minutes, rest = divmod(seconds(value), 60)
    if rest or (minutes and 60 % minutes and (minutes % 60 or 1440 % minutes)):
        raise BadValue(f"must be 0, minutes that divide an hour, or hours that divide a day, and is {value}")
    return value


def host(value: str) -> str:
    if not re.fullmatch(rf"(?:\*\.)?{_LABEL}(?:\.{_LABEL})*", text(value).lower()):
        raise BadValue(f"must be a DNS name or an IPv4 address, and is {shown(value)}")
    return value.lower()


def manifest_location(value: str) -> str:
    return url(value) if "://" in value else text(value)


def cidr(value: str) -> str:
    try:
        given = ipaddress.IPv4Interface(value)
    except ValueError:
        raise BadValue(f"must be an IPv4 range such as 192.0.2.0/24, and is {shown(value)}") from None
    if given.ip != given.network.network_address:
        raise BadValue(f"has host bits set in {value}; did you mean {given.network} or {given.ip}/32?")
    return str(given.network)


def sized_cidr(widest: int, narrowest: int) -> Callable[[str], str]:
    """Returns the check of an IPv4 range whose prefix length is within these bounds."""

    def check(value: str) -> str:
        if not widest <= ipaddress.IPv4Network(clean := cidr(value)).prefixlen <= narrowest:
            raise BadValue(f"must be a range of /{widest} to /{narrowest}, and is {clean}")
        return clean

    return check


def ipv6_cidr(widest: int, narrowest: int) -> Callable[[str], str]:
    """Returns the check of an IPv6 range whose prefix length is within these bounds. An empty value passes."""

    def check(value: str) -> str:
        try:
            given = ipaddress.IPv6Network(value) if value else None
        except ValueError:
            raise BadValue(
                f"must be an IPv6 range such as 2001:db8::/{narrowest}, and is {shown(value)}"
            ) from None
        if given and not widest <= given.prefixlen <= narrowest:
            sizes = f"/{widest}" if widest == narrowest else f"range of /{widest} to /{narrowest}"
            raise BadValue(f"must be a {sizes}, and is {given}")
        return str(given or "")

    return check


def address(value: str) -> str:
    try:
        return str(ipaddress.IPv4Address(value))
    except ValueError:
        raise BadValue(f"must be an IPv4 address, and is {shown(value)}") from None


def url(value: str) -> str:
    if not is_http_url(text(value)):
        raise BadValue("must be an http or https URL with no user, query or spaces")
    return value


def registry_mirror(value: str) -> str:
    """Returns `URL` or `REGISTRY=URL`. The registry becomes the name of a folder on the servers."""
    registry, address = split_mirror(value)
    if not is_http_url(address):
        raise BadValue(
            "must be URL or REGISTRY=URL, where URL is http or https and has no user, query or spaces"
        )
    if address == text(value):
        return value
    if not re.fullmatch(rf"{_LABEL}(?:\.{_LABEL})*(?::[0-9]{{1,5}})?", registry.lower()):
        raise BadValue(f"must name a registry by its host, such as docker.io, and names {shown(registry)}")
    return f"{registry.lower()}={address}"


def split_mirror(value: str) -> tuple[str, str]:
    """Returns a mirror's registry, which is empty if it serves all, and its URL."""
    registry, sign, address = value.partition("=")
    return (registry, address) if sign and "://" not in registry else ("", value)


def certificates(value: str) -> str:
    """Returns the PEM certificates without any text around them. The value is never shown."""
    if "PRIVATE KEY" in value:
        raise BadValue("holds a private key; give only the authority's certificate")
    try:
        found = x509.load_pem_x509_certificates(value.encode(errors="replace"))
    except (ValueError, x509.InvalidVersion):
        raise BadValue(
            "must hold PEM certificates, each beginning with -----BEGIN CERTIFICATE-----"
        ) from None
    return "".join(each.public_bytes(Encoding.PEM).decode() for each in found)


def container_image(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.:/@-]{0,254}", value, re.ASCII):
        raise BadValue(f"must be a container image such as example/moorage:1.0, and is {shown(value)}")
    return value


def controller_image(value: str) -> str:
    """Returns the image, or none for `moorage:0.1.0`, which is how files of release 0.1.0 say so."""
    return "" if value == "moorage:0.1.0" else container_image(value)


def ssh_public_key(value: str) -> str:
    """Returns the key on one line. The value is never shown, since it may be a private key given by mistake."""
    if "PRIVATE KEY" in value:
        raise BadValue("is a private key; give the public one, which is in the file that ends in .pub")
    key = " ".join(value.split())
    try:
        load_ssh_public_key(key.encode())
        valid = key.isprintable() and len(key) < 4000
    except (ValueError, UnsupportedAlgorithm):
        valid = False
    if not valid:
        raise BadValue("must be an OpenSSH public key, such as the line in ~/.ssh/id_ed25519.pub")
    return key


def require_format(found: int, newest: int, source: str) -> None:
    """Refuses a stored format that a later release has written."""
    if found > newest:
        raise UserError(
            f"{source} has format {found}, and this release reads up to {newest}; "
            "run the release of Moorage that wrote it, or a later one"
        )
