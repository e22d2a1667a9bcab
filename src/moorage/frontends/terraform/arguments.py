"""The arguments of the provider block."""

from collections.abc import Iterator

from moorage.frontends.terraform import protocol, validation
from moorage.frontends.terraform.protocol import ERROR, WARNING, diagnostic
from moorage.frontends.terraform.schema import BOOL, MAP, NUMBER, block, optional
from moorage.frontends.terraform.values import State

SECRETS = ("password", "token", "application_credential_secret")
LOGIN = (
    *("auth_url", "user_name", "user_id", "tenant_id", "tenant_name", "default_domain"),
    *(f"{of}domain_{by}" for of in ("", "user_", "project_") for by in ("id", "name")),
    *("application_credential_id", "application_credential_name"),
)

ATTRIBUTES = block(
    optional(" ".join(LOGIN)),
    optional(" ".join((*SECRETS, "key")), sensitive=True),
    optional("cloud region endpoint_type cacert_file cert"),
    optional("endpoint_overrides", type=MAP),
    optional("insecure system_scope swauth use_octavia", type=BOOL),
    # These tune upstream's client. Ours always logs in late and again, retries, and logs each write.
    optional("delayed_auth allow_reauth disable_no_cache_header enable_logging", type=BOOL),
    optional("max_retries", type=NUMBER),
)

_UNSUPPORTED = {
    "swauth": "Only logins through Keystone are.",
    "system_scope": "The token has to be a project's. An administrator's works for identity resources too.",
}


def diagnostics(config: State) -> Iterator[protocol.Message]:
    """Yields the errors and warnings for a provider block."""
    yield from validation.diagnostics(validation.problems(ATTRIBUTES, config))
    for name, text in _UNSUPPORTED.items():
        if validation.is_set(config[name]):
            yield diagnostic(ERROR, f"{name} is not supported", text, name)
    if config["use_octavia"] is not None:
        text = "Load balancers are always Octavia's. The argument can be removed."
        yield diagnostic(WARNING, "use_octavia is retired and has no effect", text, "use_octavia")
