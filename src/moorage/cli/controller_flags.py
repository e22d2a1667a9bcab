"""Gives a command the controller's flags, which follow Go's syntax and so are not left to Cyclopts."""

import inspect
import textwrap
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

from cyclopts import App, Group, Parameter

from moorage.frontends.shared.controller.options import Flag, described

Switch = Annotated[bool, Parameter(negative=())]
Output = Annotated[Literal["text", "json"], Parameter(alias="-o", help="The form of the report.")]

_Rest = Annotated[str, Parameter(allow_leading_hyphen=True, show=False)]
_WIDTH = 78
_WHERE = Group("Where to look", sort_key=1)
# Those of the controller's flags that an operator types, with what they mean to a command.
_USUAL = {
    "kubeconfig": "Otherwise $KUBECONFIG, or ~/.kube/config.",
    "context": "The kubeconfig's context, in place of its current one.",
    "namespace": "Only the owners in this namespace.",
    "os_cloud": "Use this entry of clouds.yaml, and not the controller's credentials.",
    "cloud_config": "Use this cloud.conf, and nothing of the running controller's.",
}
_OTHERS = "It uses the running controller's settings. Any flag of `moorage controller` overrides that one's."


def controller(command: Callable[..., Any]) -> App:
    """Makes a command of `def command(arguments)`, whose help lists all the controller's flags."""
    return _app(command, [], "\n".join(_help()))


def operator(*, namespaced: bool = True) -> Callable[[Callable[..., Any]], App]:
    """Makes a command of `def command(arguments, *, ...)`, whose help has its own flags and the usual few."""
    usual = [_usual(name, help) for name, help in _USUAL.items() if namespaced or name != "namespace"]
    return lambda command: _app(command, usual, textwrap.fill(_OTHERS, _WIDTH))


def _usual(name: str, help: str) -> inspect.Parameter:
    alias = "-n" if name == "namespace" else None
    annotation = Annotated[str | None, Parameter(help=help, alias=alias, group=_WHERE, allow_repeating=True)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _app(command: Callable[..., Any], usual: list[inspect.Parameter], epilogue: str) -> App:
    def run(*rest: str, **own: object) -> Any:
        given = {each.name: own.pop(each.name, None) for each in usual}
        return command(
            [*rest, *(f"--{name}={text}" for name, text in given.items() if text is not None)], **own
        )

    _, *own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [inspect.Parameter("rest", inspect.Parameter.VAR_POSITIONAL, annotation=_Rest), *own, *usual]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    run.__doc__ = command.__doc__
    app = App(help_epilogue=epilogue, help_format="plaintext")
    app.default(run)
    return app


def _help() -> Iterator[str]:
    yield "The controller's flags:"
    for name, flag in described().items():
        spelling = "-v, --v" if name == "v" else f"--{name}"
        value = f" {flag.placeholder}" if flag.placeholder else "[=false]" * bool(flag.default)
        yield f"  {spelling}{value}{_default(name, flag)}"
        yield textwrap.fill(flag.help, _WIDTH, initial_indent=" " * 6, subsequent_indent=" " * 6)
    yield "\nOCCM's other flags are accepted and have no effect."


def _default(name: str, flag: Flag) -> str:
    if not flag.default:
        return ""
    if flag.placeholder == "DURATION":
        return f"  (default {flag.default:g}s)"
    return f"  (default {'*' if name == 'controllers' else str(flag.default).lower()})"
