"""One record as one line of text: a checksum, then JSON. Nothing in it is ever run."""

import base64
import json
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np


def encode(key: str, value: Any) -> bytes:
    body = _ENCODER.encode([key, value]).encode()
    # The newline comes first, so that a half-written record cannot spoil the next one.
    return b"\n%08x %s" % (zlib.crc32(body), body)


def decode(content: bytes) -> Iterator[tuple[str, Any]]:
    """The intact records. Tuples come back as lists."""
    for line in content.split(b"\n"):
        checksum, body = line[:8], line[9:]
        if body and checksum == b"%08x" % zlib.crc32(body):
            key, value = json.loads(body, object_hook=_to_numpy)
            yield key, value


def _from_numpy(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    array = np.asarray(value, "<f8" if value.dtype.kind == "f" else "<i8")
    data = base64.b64encode(array.tobytes()).decode()
    return {"__array__": data, "dtype": array.dtype.str, "shape": array.shape}


_ENCODER = json.JSONEncoder(default=_from_numpy, separators=(",", ":"), check_circular=False)


def _to_numpy(value: dict[str, Any]) -> Any:
    if "__array__" not in value:
        return value
    dtype = "<f8" if value["dtype"] == "<f8" else "<i8"
    return np.frombuffer(base64.b64decode(value["__array__"]), dtype).reshape(value["shape"]).copy()
