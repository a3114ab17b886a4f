"""Writes the reference pages from the code. Run `make reference` after changing an interface."""

import inspect
import re
from pathlib import Path

import click

import dfeatsel
from dfeatsel import importance
from dfeatsel.cli.main import main

NOTE = "Written from the code by `make reference`."
SECTION = re.compile(r"\n+(Parameters|Attributes|Returns|Examples)\n-+\n")


def public(package):
    return [getattr(package, name) for name in dir(package) if not name.startswith("_")]


def signature(thing):
    found = inspect.signature(thing)
    plain = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    return f"`{thing.__name__}{inspect.Signature(plain)}`"


def entries(text):
    """A numpydoc section as a list. Paragraphs in it stay paragraphs."""
    listed, _, rest = text.partition("\n\n")
    lines = []
    for entry in re.split(r"\n(?=\S)", listed):
        head, *meaning = entry.splitlines()
        name, _, kind = head.partition(" : ")
        described = " ".join(line.strip() for line in meaning)
        lines.append(f"- `{name}`{f' ({kind})' * bool(kind)}{f': {described}' * bool(described)}")
    return "\n".join([*lines, *[f"\n{rest}"] * bool(rest)])


def describe(thing, title=None, with_signature=True):
    summary, *sections = SECTION.split(inspect.getdoc(thing))
    parts = [
        f"### {title or thing.__name__}",
        *([signature(thing)] if with_signature else []),
        summary,
    ]
    for heading, text in zip(sections[::2], sections[1::2], strict=True):
        if heading != "Examples":
            parts += [f"{heading}:", entries(text)]
    return "\n\n".join(parts)


def describe_result(kind):
    """With its public methods and properties."""
    lines = []
    for name, member in vars(kind).items():
        is_method = inspect.isfunction(member)
        if not name.startswith("_") and (is_method or isinstance(member, property)):
            meaning = (inspect.getdoc(member) or "").partition("\n\n")[0].replace("\n", " ")
            lines += [f"- {signature(member) if is_method else f'`{name}`'}: {meaning}"] * bool(
                meaning
            )
    return "\n\n".join([describe(kind, with_signature=False), "Also:", "\n".join(lines)])


def api_page():
    things = public(dfeatsel)
    selectors = [thing for thing in things if hasattr(thing, "fit")]
    classes = [thing for thing in things if inspect.isclass(thing) and thing not in selectors]
    errors = [kind for kind in classes if issubclass(kind, Exception)]
    groups = {
        "Selectors": [
            *map(describe, selectors),
            describe(selectors[0].fit, "fit, of any selector"),
        ],
        "Functions": [describe(thing) for thing in things if inspect.isfunction(thing)],
        "Measures, in `dfeatsel.importance`": [
            describe(kind) for kind in public(importance) if not inspect.isabstract(kind)
        ],
        "Results": [describe_result(kind) for kind in classes if kind not in errors],
        "Errors and warnings": [describe(kind, with_signature=False) for kind in errors],
    }
    body = [part for title, parts in groups.items() for part in (f"## {title}", *parts)]
    intro = f"{NOTE} [Selecting features](selecting.md) is the guide."
    return "\n\n".join(["# Python reference", intro, *body]) + "\n"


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
