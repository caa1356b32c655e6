"""Writes the API reference as Markdown, one page for each public module.

It reads live objects, since names load lazily and the estimators' docstrings are put together on
import. numpydoc's parser keeps an entry such as ``reg, margin : float`` in one piece.
"""

import inspect
import pkgutil
import re
import textwrap
from enum import Enum
from importlib import import_module

from numpydoc.docscrape import NumpyDocString

import certmetric
from certmetric.estimators import MetricLearner

# Their `__all__` serves the other packages, and is no promise to users.
INNER = ("cli", "estimators", "files")
LISTS = ("Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns")
PROSE = ("Notes", "References")


def public_modules():
    """Return certmetric, and each of its modules that has no underscore and is not inner."""
    names = [found.name for found in pkgutil.iter_modules(certmetric.__path__)]
    public = [name for name in names if name[0] != "_" and name not in INNER]
    return [certmetric, *(import_module(f"certmetric.{name}") for name in public)]


class Reference:
    """Describes each object once, under the first module that exports it."""

    def __init__(self):
        self.modules = public_modules()
        self.homes = {}  # an object's id → the path under which it is described
        self.links = {}  # any path to an object → the address of its description
        for module in self.modules:
            self.links[module.__name__] = f"{module.__name__}.md"
            for path, value in _exports(module):
                home = self.homes.setdefault(id(value), path)
                self.links[path] = f"{home.rpartition('.')[0]}.md#{home}"

    def contents(self, folder):
        rows = [
            f"| [`{module.__name__}`]({folder}/{module.__name__}.md) | {_summary(module)} |"
            for module in self.modules
        ]
        return "\n".join(["| module | holds |", "|---|---|", *rows])

    def page(self, module):
        parts = [f"# {module.__name__}", *self._docstring(module, module.__name__)]
        table, entries = ["| name | what it is |", "|---|---|"], []
        for path, value in _exports(module):
            name = path.rpartition(".")[2]
            table.append(f"| [`{name}`]({self.links[path]}) | {_summary(value)} |")
            if self.homes[id(value)] == path:
                entries += self._entry(path, value, "##")
        return "\n\n".join([*parts, "\n".join(table), *entries]) + "\n"

    def _entry(self, path, value, level):
        name = path.rpartition(".")[2]
        yield f"{level} `{name}` {{#{path}}}"
        if isinstance(value, dict | tuple):
            yield f"{_summary(value)} The names are {_listed(value)}."
            return
        if signature := _signature(name, value):
            yield f"```python\n{signature}\n```"
        yield from self._docstring(value, path)
        if level == "##" and not hasattr(import_module(path.rpartition(".")[0]), name):
            yield "This module does not export the class itself."
        if inspect.isclass(value):
            yield from self._members(path, value)

    def _members(self, path, cls):
        if issubclass(cls, Enum):
            yield f"Its values are {_listed(member.value for member in cls)}."
        base = self._public_base(cls)
        if base:
            home = self.homes[id(base)]
            link = f"[`{base.__name__}`]({self.links[home]})"
            yield f"{link} describes its other parameters, and what it inherits."
        own = [owner for owner in cls.__mro__ if owner.__module__.startswith("certmetric.")]
        for name in sorted({name for owner in own for name in vars(owner) if name[0] != "_"}):
            if _is_described(cls, name, base):
                yield from self._entry(f"{path}.{name}", getattr(cls, name), "###")

    def _public_base(self, value):
        bases = value.__mro__[1:] if inspect.isclass(value) else ()
        return next((base for base in bases if id(base) in self.homes), None)

    def _docstring(self, value, path):
        parsed, base = _parsed(value), self._public_base(value)
        for section in ("Summary", "Extended Summary"):
            yield self._prose(parsed[section], path)
        for section in LISTS:
            shared = _parsed(base)[section] if base else []
            if entries := [entry for entry in parsed[section] if entry not in shared]:
                yield f"**{section}**"
                yield from (self._definition(entry, path) for entry in entries)
        for section in PROSE:
            if parsed[section]:
                yield f"**{section}**\n\n{self._prose(parsed[section], path)}"
        if parsed["Examples"]:
            yield "\n".join(["**Examples**\n\n```pycon", *parsed["Examples"], "```"])

    def _definition(self, entry, path):
        names = ", ".join(f"`{name}`" for name in entry.name.split(", ") if name)
        kind = re.sub(r"\b(?<!\.)[A-Z]\w+", lambda word: self._type(word[0]), _escaped(entry.type))
        term = " : ".join(filter(None, [names, kind]))
        meaning = textwrap.indent(self._prose(entry.desc, path), "    ")
        return f"{term}\n:{meaning[1:]}" if meaning else term

    def _type(self, name):
        found = [link for path, link in self.links.items() if path.endswith(f".{name}")]
        return f"[{name}]({found[0]})" if found else name

    def _prose(self, lines, path):
        """Escape the text, and link each public name in single backticks."""

        def code(name):
            scopes = ("", f"{path.rpartition('.')[0]}.", "certmetric.")
            found = [self.links[scope + name] for scope in scopes if scope + name in self.links]
            return f"[`{name}`]({found[0]})" if found else f"`{name}`"

        pieces = re.split(r"(``.+?``|`.+?`)", "\n".join(lines), flags=re.DOTALL)
        return "".join(
            piece if piece[:2] == "``" else code(piece[1:-1]) if number % 2 else _escaped(piece)
            for number, piece in enumerate(pieces)
        )


def _exports(module):
    """Yield the names in `__all__`, and the unexported classes that they return or stand on."""
    for name in sorted(module.__all__, key=lambda name: (name[0].isupper(), name.lower())):
        value = getattr(module, name)
        if not inspect.ismodule(value):
            yield f"{module.__name__}.{name}", value
        for returned in _parsed(value)["Returns"] if inspect.isfunction(value) else ():
            cls = inspect.unwrap(value).__globals__.get(returned.type)
            if inspect.isclass(cls) and cls.__module__ == value.__module__:
                yield f"{module.__name__}.{cls.__name__}", cls
    if module is certmetric:
        yield "certmetric.MetricLearner", MetricLearner


def _is_described(cls, name, base):
    """Tell whether this is a method or property with a docstring, and not just `base`'s."""
    member = inspect.getattr_static(cls, name)
    # scikit-learn and NamedTuple write these, and their docstrings.
    if name.endswith("_request") or name in getattr(cls, "_fields", ()):
        return False
    is_inherited = base is not None and member is inspect.getattr_static(base, name, None)
    return hasattr(member, "__get__") and not is_inherited and bool(getattr(cls, name).__doc__)


def _parsed(value):
    return NumpyDocString(inspect.getdoc(value) or "")


def _summary(value):
    if isinstance(value, dict | tuple):
        return "A dictionary, by name." if isinstance(value, dict) else "A tuple of names."
    pieces = " ".join(_parsed(value)["Summary"]).replace("``", "`").split("`")
    pieces[::2] = map(_escaped, pieces[::2])
    return "`".join(pieces)


def _signature(name, value):
    """Return the call without annotations, or nothing for what users do not call."""
    if not callable(value) or inspect.isabstract(value) or isinstance(value, type(Enum)):
        return ""
    given = [p for p in inspect.signature(value).parameters.values() if p.name != "self"]
    if inspect.isclass(value) and any(p.kind is p.KEYWORD_ONLY for p in given):
        if not hasattr(value, "fit"):  # a result, which only the library builds
            return ""
        documented = re.findall(r"\w+", " ".join(p.name for p in _parsed(value)["Parameters"]))
        rank = {word: place for place, word in enumerate(documented)}
        given.sort(key=lambda p: (p.kind, rank.get(p.name, len(rank))))
    call = name + str(inspect.Signature([p.replace(annotation=p.empty) for p in given]))
    return textwrap.fill(call, 80, subsequent_indent="    ", break_on_hyphens=False)


def _listed(values):
    return ", ".join(f'`"{value}"`' for value in values)


def _escaped(text):
    return re.sub(r"([*_|{}\[\]\\])", r"\\\1", text).replace("<", "&lt;")
