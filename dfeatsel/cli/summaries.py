"""What the command prints: text for people, JSON for programs."""

import json
import math
import textwrap
from typing import Any

import pandas as pd

from dfeatsel.results.importances import Importances
from dfeatsel.results.storage import to_json
from dfeatsel.workflow.study import Findings
from dfeatsel.workflow.wording import counted, for_terminal, on_one_line

_WIDTH = 100


def selection_json(findings: Findings) -> str:
    result = findings.result
    holdout = result.tables["holdout"]["score"] if "holdout" in result.tables else {}
    return _strict_json(
        {
            "selected": result.selected,
            "n_candidates": len(result.columns),
            "scoring": result.scoring,
            "cv_score": result.score,
            "cv_score_is_optimistic": True,
            "holdout_score": holdout.get("selected"),
            "holdout_score_all_features": holdout.get("all features"),
            "holdout_score_no_features": holdout.get("no features"),
            "method": result.method,
            "engine": result.engine,
            "stop_reason": result.stop_reason,
            "seed": result.seed,
            "n_computed": result.n_computed,
            "n_reused": result.n_reused,
            "likely_leaks": findings.leaks,
            "degraded": bool(findings.degraded),
            "gained": findings.gained,
            "lost": findings.lost,
            "notes": result.tables["notes"]["note"].tolist(),
        }
    )


def selection_text(findings: Findings) -> str:
    result = findings.result
    run = result.tables["run"]["value"]
    lines = [
        f"Keep {len(result.selected):,} of {counted(len(result.columns), 'column')} to predict "
        f"{run.get('Target')!r} ({run['Task']}).",
        *_name_lines(result.selected),
        "",
    ]
    if "holdout" in result.tables:
        lines.append(f"On held-out rows ({result.scoring} of {run['Model']}; higher is better):")
        lines += [
            f"  {label:<13}{score:>10.4f}  {counted(size, 'column')}"
            for label, size, score in result.tables["holdout"].itertuples()
        ]
    if not math.isnan(result.score):
        lines.append(
            f"CV score: {result.score:.4f} {result.scoring} (optimistic: the same rows chose the "
            "columns)"
        )
    lines.append(f"Method: {result.method} ({result.stop_reason})")
    return _with_notes(lines, result.tables["notes"]["note"].tolist())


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
