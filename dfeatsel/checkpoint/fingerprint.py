"""Hashes of what a score depends on, equal across processes and machines.

Installed code is known by its name and its package's version. The user's own functions and
classes change under one name, so their code, closures and the globals they read are hashed.
dfeatsel's own are known by the names in `pinned_names`, wherever they are defined.
"""

import copyreg
import sys
import sysconfig
import types
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xxhash
from scipy import sparse

from dfeatsel.checkpoint.pinned_names import hashed_fields, hashed_name, is_own

_PLAIN = (type(None), bool, int, float, complex, str, bytes, type(...), range, slice)
# What the interpreter or pickle adds to a class, and what has no bearing on a result.
_NOT_BEHAVIOUR = {
    *("__dict__", "__weakref__", "__doc__", "__module__", "__slotnames__", "__annotations__"),
    *("__firstlineno__", "__static_attributes__", "__annotate_func__", "_abc_impl"),
}


class Unhashable(Exception):
    """A value cannot be hashed, so a change to it would go unseen and nothing may be reused."""


def fingerprint(*values: Any) -> str:
    try:
        return _digest(values, {}).hex()
    except RecursionError as error:
        raise Unhashable("it is nested too deeply") from error


def _digest(value: Any, path: dict[int, int]) -> bytes:
    if type(value) in _PLAIN:
        return xxhash.xxh3_128_digest(repr(value).encode(errors="backslashreplace"))
    if id(value) in path:
        return b"back %d" % (len(path) - path[id(value)])
    path[id(value)] = len(path)
    kind = type(value)
    name = hashed_name(kind)[1].rpartition(".")[2] if is_own(kind) else kind.__name__
    digest = xxhash.xxh3_128(name.encode())
    if isinstance(value, set | frozenset):
        digest.update(b"".join(sorted(_digest(item, path) for item in value)))
    else:
        for part in _parts(value):
            digest.update(part if isinstance(part, memoryview) else _digest(part, path))
    del path[id(value)]
    return digest.digest()


def _parts(value: Any) -> Iterator[Any]:
    """The values that make up `value`. A memoryview is hashed as it is."""
    if type(value) in (list, tuple):
        yield from value
    elif type(value) is dict:
        yield from (part for item in value.items() for part in item)
    elif isinstance(value, np.ndarray | pd.DataFrame | pd.Series) or sparse.issparse(value):
        yield from _data_parts(value)
    elif isinstance(value, types.ModuleType | types.FunctionType | type | types.CodeType):
        yield from _code_parts(value)
    elif isinstance(value, property):
        yield from (value.fget, value.fset)
    elif isinstance(value, staticmethod | classmethod | types.MethodType):
        yield from (value.__func__, getattr(value, "__self__", None))
    elif isinstance(value, types.MappingProxyType):
        yield dict(value)
    else:
        yield from _reduced_parts(value)


def _data_parts(value: Any) -> Iterator[Any]:
    yield value.shape
    if isinstance(value, pd.DataFrame):
        yield from (value.columns.tolist(), value.index.to_numpy())
        yield from (column for _, column in value.items())
    elif isinstance(value, pd.Series):
        yield str(value.dtype)
        if isinstance(value.dtype, pd.CategoricalDtype):
            yield from (value.cat.codes, pd.Series(value.cat.categories), value.cat.ordered)
        else:
            yield value.to_numpy()
    elif sparse.issparse(value):
        rows = value.tocsr()
        yield from (rows.data, rows.indices, rows.indptr)
    elif value.dtype.hasobject:
        yield memoryview(repr(value.tolist()).encode(errors="backslashreplace"))
    else:
        yield value.dtype.str
        # By column where that is the layout, so that a large table is not copied.
        by_column = value.flags.f_contiguous and not value.flags.c_contiguous
        yield by_column
        yield np.ascontiguousarray(value.T if by_column else value).ravel().view(np.uint8).data


def _code_parts(value: Any) -> Iterator[Any]:
    if isinstance(value, types.CodeType):
        yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames)
        return
    is_module = isinstance(value, types.ModuleType)
    version = _installed_version(value.__name__ if is_module else value.__module__)
    module, name = (None, value.__name__) if is_module else hashed_name(value)
    yield name
    if isinstance(value, types.FunctionType):
        yield [_contents(cell) for cell in value.__closure__ or ()]
        # `functools.wraps` copies `__module__`, so only the globals tell whose code it is.
        version = _installed_version(value.__globals__.get("__name__"))
    if version is not None:
        yield from (module, version)
    elif is_module:
        yield {name: item for name, item in vars(value).items() if not name.startswith("__")}
    elif isinstance(value, type):
        yield value.__bases__
        yield {name: item for name, item in vars(value).items() if name not in _NOT_BEHAVIOUR}
    else:
        used = sorted(set(_names_in(value.__code__)) & value.__globals__.keys())
        yield from (value.__code__, value.__defaults__, value.__kwdefaults__)
        yield {name: value.__globals__[name] for name in used}


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _reduced_parts(value: Any) -> Iterator[Any]:
    try:
        reducer: Any = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception as error:
        raise Unhashable(f"it holds a {type(value).__name__}, which cannot be hashed") from error
    if isinstance(reduced, str):
        # Pickled by name, as builtins and functions behind a cache are.
        yield from (reduced, getattr(value, "__wrapped__", None))
        return
    parts = [list(part) if isinstance(part, Iterator) else part for part in reduced]
    if is_own(type(value)) and len(parts) > 2 and isinstance(parts[2], dict):
        parts[2] = hashed_fields(type(value), parts[2])
    yield from parts


@cache
def _installed_version(module_name: str | None) -> str | None:
    """The version of the package that holds the module, or None for the user's own code."""
    top = (module_name or "__main__").partition(".")[0]
    if top in sys.stdlib_module_names or top == "dfeatsel":
        return ""
    package = sys.modules.get(top)
    file = getattr(package, "__file__", None)
    in_library = file is not None and (
        Path(file).is_relative_to(sysconfig.get_path("purelib"))
        or not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    )
    if top == "__main__" or not in_library:
        return None
    return str(getattr(package, "__version__", None) or _distribution_versions(top))


def _distribution_versions(top: str) -> list[str]:
    from importlib import metadata

    return [metadata.version(name) for name in metadata.packages_distributions().get(top, [])]
