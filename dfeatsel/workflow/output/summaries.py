"""A result in short: text for people, JSON for programs."""

import json
import math
import textwrap
from typing import Any

import pandas as pd

from dfeatsel.render.metrics import counted
from dfeatsel.render.verdict import verdict
from dfeatsel.render.view import SelectionView
from dfeatsel.results.importances import Importances
from dfeatsel.results.selection import SelectionResult
from dfeatsel.results.storage import to_json
from dfeatsel.workflow.wording import for_terminal, on_one_line

_WIDTH = 100


def selection_summary(result: SelectionResult) -> dict[str, Any]:
    def column(table: str, name: str) -> Any:
        return result.tables[table][name] if table in result.tables else pd.Series()

    holdout, changes = column("holdout", "score"), column("changes", "columns")
    interval = column("verdict", "value").reindex(["low", "high"])
    return to_json(
        {
            "selected": result.selected,
            "n_candidates": len(result.columns),
            "scoring": result.scoring,
            "cv_score": result.score,
            "cv_score_is_optimistic": True,
            "holdout_score": holdout.get("selected"),
            "holdout_score_all_features": holdout.get("all features"),
            "holdout_score_no_features": holdout.get("no features"),
            "holdout_loss": holdout.get("all features", math.nan) - holdout.get("selected", 0),
            "holdout_loss_interval": interval.tolist() if interval.notna().all() else None,
            "max_loss": column("verdict", "value").get("max_loss"),
            "method": result.method,
            "engine": result.engine,
            "stop_reason": result.stop_reason,
            "seed": result.seed,
            "n_computed": result.n_computed,
            "n_reused": result.n_reused,
            "likely_leaks": column("leaks", "columns").tolist(),
            "degraded": "degraded" in result.tables,
            "gained": changes.get("gained"),
            "lost": changes.get("lost"),
            "notes": _notes(result),
        }
    )


def selection_json(result: SelectionResult) -> str:
    return _strict_json(selection_summary(result))


def selection_text(result: SelectionResult) -> str:
    found = verdict(SelectionView.of(result))
    lines = [f"{on_one_line(found.headline)}.", *_name_lines(result.selected), ""]
    lines += [*textwrap.wrap(found.text, _WIDTH, break_on_hyphens=False), ""]
    if "holdout" in result.tables:
        holdout = result.tables["holdout"]
        model = f" of {result.tables['run']['value']['Model']}" if "run" in result.tables else ""
        lines.append(f"On held-out rows ({holdout.index.name}{model}; higher is better):")
        lines += [
            f"  {label:<13}{score:>10.4f}  {counted(size, 'column')}"
            for label, size, score in holdout.itertuples()
        ]
    if not math.isnan(result.score):
        is_lower = "holdout" in result.tables and result.score < holdout["score"]["selected"]
        remark = (
            "lower than the holdout: its models learn from fewer rows, and score on other ones"
            if is_lower
            else "optimistic: the same rows chose the columns"
        )
        lines.append(f"CV score: {result.score:.4f} {result.scoring} ({remark})")
    lines.append(f"Method: {result.method} ({result.stop_reason})")
    return _with_notes(lines, _notes(result))


def _notes(result: SelectionResult) -> list[str]:
    notes = result.tables.get("notes", pd.DataFrame()).to_dict("records")
    return [f"{row['note']} {row.get('advice', '')}".rstrip() for row in notes]


def importance_json(found: Importances, notes: list[str]) -> str:
    return _strict_json(
        {
            "method": found.method,
            "scoring": found.scoring,
            "importances": found.to_frame().reset_index().to_dict("records"),
            "notes": notes,
        }
    )


def importance_text(found: Importances, notes: list[str]) -> str:
    frame = found.to_frame().rename(index=lambda name: for_terminal(on_one_line(name)))
    with pd.option_context("display.max_colwidth", None):
        table = frame.to_string(float_format="{:.4g}".format, index_names=False)
    return _with_notes([found.title, table], notes)


def _with_notes(lines: list[str], notes: list[str]) -> str:
    bullets = [line for note in notes for line in _bullet(note)]
    return for_terminal("\n".join([*lines, "", *bullets] if bullets else lines))


def _name_lines(names: list[Any]) -> list[str]:
    """Lines break between names, never at a space inside one."""
    lines: list[str] = []
    for name in map(on_one_line, names):
        if lines and len(f"{lines[-1]}, {name},") <= _WIDTH:
            lines[-1] += f", {name}"
        else:
            lines.append(f"  {name}")
    return [f"{line}," for line in lines[:-1]] + lines[-1:]


def _bullet(text: str) -> list[str]:
    return textwrap.wrap(
        for_terminal(text),
        _WIDTH,
        initial_indent="- ",
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _strict_json(document: dict[str, Any]) -> str:
    return json.dumps(to_json(document), allow_nan=False)
