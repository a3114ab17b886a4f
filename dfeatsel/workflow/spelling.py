"""Names each option in a message as the interface in use spells it.

Messages are written with the command's spelling, such as `--drop`. The selectors, which know
nothing of the command, use their own parameters' names, such as `max_rows`.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from dfeatsel.workflow.settings import KEYS

Interface = Literal["python", "command", "job"]

# Flags whose name is not that of their key, and the value that a flag stands for.
_KEY_OF_FLAG = {
    "text_column": "text_columns",
    "voter": "voters",
    "param": "params",
    "model_param": "model_params",
    "no_header": "header",
    "month_first": "day_first",
}
_IMPLIED = {"no_header": False, "month_first": False} | dict.fromkeys(
    ("header", "day_first", "skip_bad_rows", "shuffle", "race"), True
)
_LISTS = ("missing", "text_columns")
_KEY_OF_PARAMETER = {"n_features_to_select": "n_features", "fixed_features": "keep"}
# Quoted text is the user's own, and is matched only so that it is passed over.
_MENTION = re.compile(
    r"""(?<!\w)(?:'[^']*'|"[^"]*")"""
    r"|(?<![\w/.-])--(?P<flag>[a-z]+(?:-[a-z]+)*)"
    r"(?:(?:=|(?<=task) |(?<=method) |(?<=model) | (?=[\d'.,]|utf))"
    r"(?P<value>'[^']*'|[\w+-]+(?:\.\d[\w+-]*)?|[.,]))?"
    r"|(?<![\w/.=-])(?P<parameter>max_(?:rows|time|loss)|n_features_to_select|fixed_features)\b"
)


def respelled(text: str, interface: Interface) -> str:
    return _MENTION.sub(lambda mention: _spelled(mention, interface), text)


@contextmanager
def respelling_errors(interface: Interface) -> Iterator[None]:
    try:
        yield
    except (ValueError, TimeoutError) as error:
        if len(error.args) == 1 and isinstance(error.args[0], str):
            error.args = (respelled(error.args[0], interface),)
        raise


def _spelled(mention: re.Match[str], interface: Interface) -> str:
    if parameter := mention["parameter"]:
        key = _KEY_OF_PARAMETER.get(parameter, parameter)
        return {"python": key, "command": f"--{key.replace('_', '-')}", "job": KEYS[key]}[interface]
    flag = (mention["flag"] or "").replace("-", "_")
    key = _KEY_OF_FLAG.get(flag, flag)
    if interface == "command" or key not in KEYS:
        return mention[0]
    value = str(_IMPLIED[flag]) if flag in _IMPLIED else _literal(key, mention["value"])
    if interface == "python":
        return f"{'random_state' if key == 'seed' else key}={value}"
    return f"{KEYS[key]} = {value.lower() if flag in _IMPLIED else value}" if value else KEYS[key]


def _literal(key: str, value: str | None) -> str:
    if value is None:
        return ""
    is_bare = value.startswith("'") or re.fullmatch(r"-?\d[\d.e+-]*", value)
    literal = value if is_bare else f'"{value}"'
    return f"[{literal}]" if key in _LISTS else literal
