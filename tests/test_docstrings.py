"""Every public name says what it takes and what it gives, and has an example."""

import inspect
import runpy
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path

import pytest

from dfeatsel.core.docstrings import documented, entries, sections

REFERENCE = runpy.run_path(Path(__file__).parents[1] / "docs/make_reference.py")
PUBLIC = [thing for things in REFERENCE["api_groups"]().values() for thing in things]


def listed(thing, heading):
    return entries(sections(inspect.getdoc(thing) or "")[1].get(heading, ""))


def faults_of_call(thing):
    """What a function, a method or a constructor leaves unsaid."""
    found = inspect.signature(thing)
    names = [name for name in found.parameters if name != "self"]
    described = [name.lstrip("*") for name in listed(thing, "Parameters")]
    yield from (f"lacks the parameter {name}" for name in names if name not in described)
    if not any(p.kind == p.VAR_KEYWORD for p in found.parameters.values()):
        yield from (f"has no parameter {name}" for name in described if name not in names)
    gives = inspect.isfunction(thing) and found.return_annotation not in (None, "None")
    if gives and not (listed(thing, "Returns") or listed(thing, "Yields")):
        yield "lacks Returns"


def faults_of_entries(thing):
    if not inspect.getdoc(thing):
        yield "has no docstring"
    for heading in ("Parameters", "Attributes", "Returns"):
        bare = (name for name, entry in listed(thing, heading).items() if "\n" not in entry)
        yield from (f"does not say what {name} means" for name in bare)


def faults(thing):
    yield from faults_of_entries(thing)
    is_class = inspect.isclass(thing)
    if is_class and (issubclass(thing, Exception) or inspect.isabstract(thing)):
        return
    if ">>> " not in sections(thing.__doc__ or "")[1].get("Examples", ""):
        yield "lacks Examples"
    attributes = listed(thing, "Attributes")
    if hasattr(thing, "get_support") and "result_" not in attributes:
        yield "lacks Attributes"
    if not is_class or not attributes or listed(thing, "Parameters"):
        yield from faults_of_call(thing)
    elif is_dataclass(thing):
        # A result, which users read and never build.
        names = (field.name for field in fields(thing) if field.name[0] != "_")
        yield from (f"lacks the attribute {name}" for name in names if name not in attributes)
    for name, member in REFERENCE["members"](thing).items():
        if name not in attributes:
            yield from (f".{name} {fault}" for fault in faults_of_entries(member))
        if inspect.isfunction(member):
            yield from (f".{name} {fault}" for fault in faults_of_call(member))


@pytest.mark.parametrize("thing", PUBLIC, ids=lambda thing: thing.__name__)
def test_a_public_name_is_documented(thing):
    assert list(faults(thing)) == []


def test_an_incomplete_docstring_is_found():
    def function(size, *, depth) -> int:
        """Does something.

        Parameters
        ----------
        size : int
        width : int
            No longer taken.
        """

    assert list(faults(function)) == [
        "does not say what size means",
        "lacks Examples",
        "lacks the parameter depth",
        "has no parameter width",
        "lacks Returns",
    ]


def test_shared_and_inherited_entries_are_filled_in_and_a_docstrings_own_win():
    @dataclass
    class Base:
        """A base.

        Parameters
        ----------
        depth : int
            How deep.
        """

        n_jobs: int
        depth: int

    @documented
    @dataclass
    class Child(Base):
        """A child.

        Parameters
        ----------
        cv : int
            Its own.
        """

        cv: int
        verbose: bool

    found = listed(Child, "Parameters")
    assert list(found) == ["n_jobs", "depth", "cv", "verbose"]
    assert (found["depth"], found["cv"]) == ("depth : int\n    How deep.", "cv : int\n    Its own.")
    assert "Local cores" in found["n_jobs"]
