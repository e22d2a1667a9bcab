"""The page of annotations."""

from moorage.frontends.gateway import settings
from moorage.frontends.ingress import annotations as ingress
from moorage.frontends.services import annotations as service
from moorage.frontends.shared.controller.owner_loop import PAUSED, REPLACE_ON_ERROR
from tests.harness.reference import markdown

# What every kind of owner takes, and so no front end's own table need have.
_BRAKES = {
    PAUSED: "Anything but `false`: [nothing is written](../operating.md#pausing-an-owner) to the cloud for it",
    REPLACE_ON_ERROR: "`true`: a load balancer in ERROR is made anew, with the same addresses",
}
OF_SERVICES = {**service.REFERENCE, **_BRAKES}
OF_INGRESSES = {**ingress.REFERENCE, **_BRAKES}


def table(heading, meanings):
    return markdown.table((heading, "Meaning"), ((f"`{name}`", text) for name, text in meanings.items()))


def page():
    return f"""\
# Annotations

## Services

A name without a `/` takes the prefix `{service.PREFIX}`. A switch is `true` or `false`.
[Other spellings](../services.md#settings-that-cannot-be-used) never change a live load balancer's address or protocol.
A number may be written as Helm does it, such as `3.6e+06`. Tags that others have set stay.

{table("Annotation", OF_SERVICES)}
## Ingresses

A name without a `/` takes the prefix `{ingress.PREFIX}`. Two families work
[as for Services](../services.md#dual-stack) that require them.

{table("Annotation", OF_INGRESSES)}
## Gateways

As [a class's parameter](../gateway.md#settings) a name has no prefix, and as an annotation it has `{settings.PREFIX}`.

{table("Parameter or annotation", settings.OF_BOTH)}
{table("Parameter only", settings.OF_A_CLASS)}
{table("Annotation only", settings.OF_A_GATEWAY)}"""
