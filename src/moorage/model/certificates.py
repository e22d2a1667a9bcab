"""How a listener names its certificates: by the URLs of Barbican's secrets or containers."""

from moorage.model.kind import Row

REF_FIELDS = ("default_tls_container_ref", "sni_container_refs")


def refs_of(listener: Row) -> list[str]:
    """Returns the URL of each certificate that a listener has, with the default first."""
    found = (listener.get("default_tls_container_ref"), *(listener.get("sni_container_refs") or ()))
    return list(dict.fromkeys(filter(None, found)))


def id_of(ref: str) -> str:
    """Returns the id of the secret or container at this URL."""
    return ref.rstrip("/").rpartition("/")[2]
