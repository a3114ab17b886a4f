"""Writes the reference pages from the code. Run `make reference` after changing an interface."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import click

import dfeatsel
from dfeatsel import importance, plots
from dfeatsel.cli.main import main
from dfeatsel.core.docstrings import PARAMETERS, SELECTOR_ATTRIBUTES, entries, sections
from dfeatsel.data import reading

NOTE = "Written from the code by `make reference`."
SHARED = {"Parameters": entries(PARAMETERS), "Attributes": entries(SELECTOR_ATTRIBUTES)}


def public(module):
    """The classes and functions that a package exports, or that a plain module defines."""
    own = (n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__)
    return [getattr(module, n) for n in sorted(getattr(module, "__all__", own)) if n[0] != "_"]


def members(kind):
    """The methods and properties that dfeatsel gives a class, by name. A measure's are for
    searches to call, and so are methods that return a plan."""
    found = {}
    if inspect.isclass(kind) and not issubclass(kind, importance.Measure):
        for base in reversed(kind.__mro__):
            found |= vars(base) if base.__module__.startswith("dfeatsel.") else {}
    return {
        name: member
        for name, member in found.items()
        if name[0] != "_"
        and (inspect.isfunction(member) or isinstance(member, property | cached_property))
        and not inspect.isgeneratorfunction(member)
        # scikit-learn adds `set_fit_request` and the like, and documents its own protocols.
        and not re.fullmatch(r"set_\w+_request|get_metadata_routing", name)
    }


def signature(name, thing):
    found = inspect.signature(thing)
    plain = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    return f"`{name}{inspect.Signature(plain)}`"


def one_line(text):
    return " ".join(text.split())


def bullet(entry):
    head, _, meaning = entry.partition("\n")
    name, _, kind = head.partition(" : ")
    return f"- `{name}`{f' ({kind})' * bool(kind)}: {one_line(meaning)}"


def section(heading, text):
    if heading == "Examples":
        return f"```pycon\n{text}\n```"
    if heading not in (*SHARED, "Returns", "Yields", "Raises"):
        return text
    found = entries(text)
    shared = [name for name in found if SHARED.get(heading, {}).get(name) == found[name]]
    lines = [*dict.fromkeys(bullet(found[name]) for name in found if name not in shared)]
    if shared:
        names = ", ".join(f"`{name}`" for name in shared)
        lines.append(f"- [Shared](#shared-parameters-and-attributes): {names}")
    return "\n".join([f"{heading}:\n", *lines])


def describe(thing, title, level=3, skipped=()):
    """`skipped` are members that the page describes elsewhere."""
    summary, parts = sections(inspect.getdoc(thing) or "")
    is_called = inspect.isfunction(thing) or "Parameters" in parts
    is_called |= hasattr(thing, "read") and not inspect.isabstract(thing)
    own = {name: member for name, member in members(thing).items() if member not in skipped}
    properties = [
        f"{name}\n {sections(inspect.getdoc(member) or '')[0]}".replace("\n", "\n ")
        for name, member in own.items()
        if not inspect.isfunction(member) and name not in entries(parts.get("Attributes", ""))
    ]
    if properties:
        parts["Attributes"] = "\n".join([parts.get("Attributes", ""), *properties])
    texts = [f"{'#' * level} {title}", *([signature(title, thing)] if is_called else []), summary]
    texts += [section(heading, text) for heading, text in parts.items()]
    texts += [describe(m, f"{title}.{n}", 4) for n, m in own.items() if inspect.isfunction(m)]
    return "\n\n".join(texts)


def api_groups():
    """Every public name, by the heading that it comes under."""
    things = public(dfeatsel)
    classes = [thing for thing in things if inspect.isclass(thing)]
    selectors = [kind for kind in classes if hasattr(kind, "get_support")]
    errors = [kind for kind in classes if issubclass(kind, Exception)]
    return {
        "Functions": [thing for thing in things if thing not in (*classes, *public(plots))],
        "Selectors": selectors,
        "Measures, in `dfeatsel.importance`": public(importance),
        "Results and splitters": [kind for kind in classes if kind not in (*selectors, *errors)],
        "Plots of a table": public(plots),
        "Reading files, in `dfeatsel.data.reading`": public(reading),
        "Errors and warnings": errors,
    }


def api_page():
    groups = api_groups()
    first, *others = map(members, groups["Selectors"])
    common = {n: m for n, m in first.items() if all(each.get(n) is m for each in others)}
    parts = ["# Python reference", f"{NOTE} [Selecting features](selecting.md) is the guide."]
    for title, things in groups.items():
        parts.append(f"## {title}")
        parts += [describe(thing, thing.__name__, skipped=common.values()) for thing in things]
        if title == "Selectors":
            parts.append("### Methods of every selector")
            parts += [describe(member, name, 4) for name, member in common.items()]
    parts.append("## Shared parameters and attributes")
    for heading, shared in SHARED.items():
        parts += [f"{heading}:", "\n".join(map(bullet, shared.values()))]
    return "\n\n".join(parts) + "\n"


def option_row(option):
    value = f" {option.metavar}" if option.metavar else ""
    names = ", ".join(f"`{name}{value}`" for name in (*option.opts, *option.secondary_opts))
    meaning = option.help
    if isinstance(option.type, click.Choice) and not option.metavar:
        meaning += f" One of {', '.join(option.type.choices)}."
    if type(option.default) in (int, float, str):
        meaning += f" By default {option.default}."
    return f"| {names} | {'Required. ' * option.required}{meaning} |"


def options_page():
    parts, seen = ["# Command reference", f"{NOTE} [The command](command.md) is the guide."], set()
    for name, command in main.commands.items():
        options = [param for param in command.params if isinstance(param, click.Option)]
        arguments = [param.metavar for param in command.params if param not in options]
        rows = {option_row(option): f"`{option.opts[0]}`" for option in options}
        parts += [f"## {' '.join(['dfeatsel', name, *arguments])}", inspect.cleandoc(command.help)]
        if new := [row for row in rows if row not in seen]:
            parts.append("\n".join(["| Option | Meaning |", "|---|---|", *new]))
        if known := [rows[row] for row in rows if row in seen]:
            parts.append(f"As above: {', '.join(known)}.")
        seen.update(rows)
    return "\n\n".join(parts) + "\n"


PAGES = {"api.md": api_page, "options.md": options_page}

if __name__ == "__main__":
    for file, make in PAGES.items():
        Path(__file__).with_name(file).write_text(make())
