"""Assemble the Typer application from the commands' modules."""

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import is_dataclass
from importlib import import_module
from typing import Annotated, Any, get_type_hints

import typer
from typer.core import TyperCommand, TyperGroup

import certmetric
from certmetric.cli.options import switch


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_flags(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_flags(super().get_params(ctx))


def _bare_flags(parameters: list[Any]) -> list[Any]:
    """Show no type after an option that takes no value, where Typer would show <bool>."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


def build_app(commands: Iterable[str]) -> typer.Typer:
    """Return the application with the named commands, in that order."""
    app = typer.Typer(
        cls=_Group,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    app.callback(invoke_without_command=True)(_root)
    for name in commands:
        command = getattr(import_module(f"certmetric.cli.{name}"), name)
        app.command(name, cls=_Command)(_expand_option_groups(command))
    return app


def _root(
    context: typer.Context,
    version: Annotated[bool, switch("--version", "Show the version.")] = False,
) -> None:
    """Distance metric learning whose answers come with proof."""
    if version:
        print(f"certmetric {certmetric.__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def _expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the fields of each dataclass parameter as options, so that commands can share them."""
    own = _parameters(command)
    groups: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}
    members = {name: _parameters(group) for name, group in groups.items()}
    flat = [member for p in own for member in members.get(p.name, [p])]

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        gathered = {
            name: group(**{p.name: values.pop(p.name) for p in members[name]})
            for name, group in groups.items()
        }
        command(**values, **gathered)

    expanded.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    expanded.__annotations__ = {p.name: p.annotation for p in flat}
    return expanded


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    hints = get_type_hints(function, include_extras=True)
    return [
        parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=hints[name])
        for name, parameter in inspect.signature(function).parameters.items()
    ]
