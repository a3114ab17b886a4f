"""Progress with the time left: a bar in a terminal or a notebook, and otherwise log lines."""

import logging
import sys
from datetime import timedelta
from importlib.util import find_spec
from typing import Any

_QUIET_SECONDS = 2.0
_LOG_SECONDS = 30.0


class Progress:
    """`verbose=None` shows a person the bar once the work is slow, and otherwise logs."""

    def __init__(self, verbose: bool | int | None) -> None:
        self.expected = self.done = 0
        self._shown = bool(verbose) if verbose is not None else _in_notebook() or _on_terminal()
        self._quiet_seconds = _QUIET_SECONDS if verbose is None else 0.0
        self._keep = bool(verbose)
        self._bar: Any = None
        self._logs = verbose is None and not self._shown
        self._logged_at = 0.0
        # The time and the count at the last log line that found more work done.
        self._last_advance = 0.0, 0

    def refresh(self, elapsed: float) -> None:
        if self._logs and elapsed - self._logged_at >= _LOG_SECONDS:
            self._log(elapsed)
        if not self._shown or elapsed < self._quiet_seconds:
            return
        if self._bar is None:
            self._bar = _open_bar(initial=self.done, total=self.expected, leave=self._keep)
        self._bar.total = max(self.expected, self.done)
        self._bar.update(self.done - self._bar.n)

    def _log(self, elapsed: float) -> None:
        since, done_then = self._last_advance
        n_left = self.expected - self.done
        total = f" of {self.expected:,}" if n_left > 0 else ""
        line = f"{self.done:,}{total} fits done in {timedelta(seconds=round(elapsed))}"
        if self.done > done_then:
            self._last_advance = elapsed, self.done
            if n_left > 0:
                # The recent pace, because scores from a checkpoint arrive all at once.
                seconds = n_left * (elapsed - since) / (self.done - done_then)
                line += f", about {timedelta(seconds=round(seconds))} left"
        self._logged_at = elapsed
        logging.getLogger("dfeatsel").info("%s.", line)

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._bar is not None:
            if error_type is None:
                self._bar.total = self._bar.n = self.done
            self._bar.close()


def _open_bar(**options: Any) -> Any:
    if _in_notebook() and find_spec("ipywidgets"):
        from tqdm.notebook import tqdm
    else:
        from tqdm import tqdm

        # Notebooks paint standard error as a warning.
        options["file"] = sys.stdout if _in_notebook() else sys.stderr
    layout = "{percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} fits, {remaining} left"
    return tqdm(bar_format=layout, smoothing=0.1, miniters=1, **options)


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
