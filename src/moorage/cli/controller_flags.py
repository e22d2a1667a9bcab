"""Gives a command the controller's flags, which follow Go's syntax and so are not left to Cyclopts."""

import inspect
import textwrap
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from moorage.frontends.shared.controller.options import Flag, described

Switch = Annotated[bool, Parameter(negative=())]
Output = Annotated[Literal["text", "json"], Parameter(alias="-o", help="The form of the report.")]

_Rest = Annotated[str, Parameter(allow_leading_hyphen=True, show=False)]
_WIDTH = 78


def with_controller_flags(command: Callable[..., Any]) -> App:
    """Makes a command of `def command(options: Options, *, ...)`. Its keyword parameters are flags of its own."""

    def run(*rest: str, **own: object) -> Any:
        from moorage.frontends.shared.controller import flags

        return command(flags.parse(rest), **own)

    _, *own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [inspect.Parameter("rest", inspect.Parameter.VAR_POSITIONAL, annotation=_Rest), *own]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    run.__doc__ = command.__doc__
    app = App(help_epilogue="\n".join(_help()), help_format="plaintext")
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
