"""Lists the public names, signatures and flags, and says how a later list breaks an earlier one."""

import ast
import dataclasses
import inspect
from enum import Enum
from functools import cached_property
from importlib import import_module
from typing import Literal, get_args, get_origin

import typer

import certmetric
from certmetric.cli import COMMANDS
from certmetric.cli.app import build_app

PACKAGES = (
    *("", ".comparisons", ".estimators", ".fast", ".problems", ".reference", ".terms"),
    ".testing",
)
# Their signatures are scikit-learn's, and change with its releases.
INHERITED = ("fit_transform", "get_feature_names_out", "get_params", "set_output", "set_params")
PRESENT = "present"


def surface():
    """Map each public name to its signature, its value or `PRESENT`."""
    found, seen = {}, set()
    for package in PACKAGES:
        module = import_module(f"certmetric{package}")
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = _describe(value)
            if inspect.isclass(value) and value not in seen:
                seen.add(value)
                found |= _members(path, value)
            elif isinstance(value, dict | tuple):
                found |= {f"{path}[{key}]": PRESENT for key in value}
    certificate = certmetric.certify(certmetric.problems.rlmm([[0.0], [1.0]], [0, 1]), [[1.0]])
    found |= _members("certify()", type(certificate))
    found |= _members("certify().status", type(certificate.status))
    return found | _command_line()


def breaks(released, present):
    """Return a line for each thing that a program written against `released` would miss."""
    return [
        f"{name} was {before} and is {present.get(name, 'gone')}"
        for name, before in released.items()
        if name not in present or not _extends(before, present[name])
    ]


def _extends(before, now):
    if not (before.startswith("(") and now.startswith("(")):
        return before in (now, PRESENT)
    (old_order, old), (new_order, new) = _parameters(before), _parameters(now)
    return (
        new_order[: len(old_order)] == old_order
        and all(name in new and default in (None, new[name]) for name, default in old.items())
        and all(new[name] is not None for name in new.keys() - old.keys())
    )


def _parameters(signature):
    """Return the names that can be given by position, and each name's default or None."""
    args = ast.parse(f"def f{signature}: pass").body[0].args
    order = [arg.arg for arg in args.posonlyargs + args.args]
    names = order + [arg.arg for arg in args.kwonlyargs]
    defaults = [None] * (len(order) - len(args.defaults)) + args.defaults + args.kw_defaults
    found = {name: node and ast.unparse(node) for name, node in zip(names, defaults, strict=True)}
    return order, found | {mark: "" for mark, on in (("*", args.vararg), ("**", args.kwarg)) if on}


def _describe(value):
    if isinstance(value, Enum):
        return repr(value.value)
    is_built = inspect.isclass(value) and not (inspect.isabstract(value) or issubclass(value, Enum))
    if not (is_built or inspect.isroutine(value)) or isinstance(value, cached_property):
        return PRESENT
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(value).parameters.values()]
    return str(inspect.Signature(bare)).replace("<factory>", "...")


def _members(path, cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("certmetric.")]
    names = {name for base in own for name in vars(base) if not name.endswith("_request")}
    names |= (
        {field.name for field in dataclasses.fields(cls)}
        if dataclasses.is_dataclass(cls)
        else set()
    )
    names |= set(cls.__members__) if issubclass(cls, Enum) else set()
    return {
        f"{path}.{name}": _describe(getattr(cls, name, None))
        for name in sorted(names)
        if not name.startswith("_")
    } | {f"{path}.{name}": PRESENT for name in INHERITED if hasattr(cls, name)}


def _command_line():
    """A command's signature holds its arguments in order, and the options that it requires."""
    root = typer.main.get_command(build_app(COMMANDS))
    found = {}
    for name, command in {"": root, **root.commands}.items():
        path = f"$ certmetric {name}".strip()
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        options = [p for p in command.params if p.param_type_name == "option"]
        order = [f"argument{i}{'' if p.required else '=None'}" for i, p in enumerate(arguments)]
        needed = [p.opts[0].lstrip("-").replace("-", "_") for p in options if p.required]
        found[path] = f"({', '.join(order + ['*'] * bool(needed) + needed)})"
        for option in options:
            kind = "a switch" if option.is_flag else "values" if option.multiple else "a value"
            default = getattr(option.default, "value", option.default)
            choices = _choices(command.callback.__annotations__.get(option.name))
            for flag in option.opts + option.secondary_opts:
                found[f"{path} {flag}"] = f"{kind}, by default {default}"
                found |= {f"{path} {flag} {choice}": PRESENT for choice in choices}
    return found


def _choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    if inspect.isclass(annotation) and issubclass(annotation, Enum):
        return [member.value for member in annotation]
    return [choice for part in get_args(annotation) for choice in _choices(part)]
