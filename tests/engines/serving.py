"""Makes a comparison with refit fail if the fast engine left the work to refit."""

from contextlib import contextmanager

import pytest

from dfeatsel.engines.refit import Refit
from dfeatsel.evaluation.score_cache import ScoreCache


@contextmanager
def mostly_served(least=0.5):
    """At least this share of the scores that are asked for must come from a fast engine."""
    asked, refitted = [], []

    def counted(fill, counts):
        def counting(self, step_scores, *more):
            counts.extend(
                place for place in step_scores.open_places() if step_scores.subset(place[1])
            )
            return fill(self, step_scores, *more)

        return counting

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ScoreCache, "_fill", counted(ScoreCache._fill, asked))
        patch.setattr(Refit, "fill", counted(Refit.fill, refitted))
        yield
    assert len(refitted) < (1 - least) * len(asked) + 1e-9 < len(asked), (
        f"{len(refitted)} of {len(asked)} scores were left to refit"
    )
