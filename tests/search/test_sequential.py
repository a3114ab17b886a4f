"""The search loops, against made-up scores."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dfeatsel.core.errors import OutOfTime
from dfeatsel.core.plans import together
from dfeatsel.data.features import Features
from dfeatsel.data.table import Table
from dfeatsel.evaluation.evaluator import Scores
from dfeatsel.results.candidate_scores import moved
from dfeatsel.search.sequential import SequentialSearch


def search_of(n_features, *arguments, fixed=(), **options):
    features = Features(Table(np.eye(n_features)), fixed=list(fixed))
    return SequentialSearch(features, *arguments, **options)


def plan_for(search, score_of):
    def score(base, moves, keep):
        yield []
        return Scores(np.array([[score_of(moved(base, move))] * 2 for move in moves], float), {})

    return search.run(score)


def finish(plan, n_batches=np.inf):
    try:
        next(plan)
        while (n_batches := n_batches - 1) > 0:
            plan.send([])
        plan.throw(OutOfTime())
    except StopIteration as finished:
        return finished.value


def by_size(*scores):
    return lambda subset: scores[len(subset)]


def test_floating_undoes_a_greedy_first_step():
    table = {(): 0, (0,): 5, (0, 1): 6, (0, 1, 2): 8, (1, 2): 9, (1, 2, 3): 10}
    plain, floating = (
        finish(plan_for(search_of(4, True, 3, 3, floating=f), lambda s: table.get(s, 1)))
        for f in (False, True)
    )
    assert plain.chosen.subset == (0, 1, 2)
    assert floating.chosen.subset == (1, 2, 3)


@pytest.mark.parametrize(("patience", "size"), [(1, 1), (2, 1), (3, 4)])
def test_patience_counts_steps_without_improvement(patience, size):
    search = search_of(7, True, 0, 7, "last", tol=0.5, patience=patience)
    outcome = finish(plan_for(search, by_size(0, 1, 1.2, 1.4, 3, 3, 3, 3)))
    assert len(outcome.chosen.subset) == size
    assert outcome.stop_reason == "no improvement"


@pytest.mark.parametrize("forward", [True, False])
def test_ties_keep_the_smaller_subset_and_the_earlier_columns(forward):
    search = search_of(4, forward, 0, 4)
    assert finish(plan_for(search, by_size(0, 1, 2, 2 + 1e-14, 2))).chosen.subset == (0, 1)


@given(st.integers(0, 10_000), st.booleans(), st.booleans(), st.integers(1, 6))
def test_any_search_ends_at_a_real_subset_with_its_true_score(seed, forward, floating, size):
    rng = np.random.default_rng(seed)
    table = {s: rng.integers(5) for k in range(7) for s in combinations(range(6), k)}
    search = search_of(6, forward, size, size, fixed=(2,), floating=floating)
    chosen = finish(plan_for(search, table.get)).chosen
    assert len(chosen.subset) == size
    assert 2 in chosen.subset
    assert chosen.score == table[chosen.subset]


def test_searches_side_by_side_each_keep_their_steps_when_time_runs_out():
    short, long = (plan_for(search_of(9, True, n, n), len) for n in (1, 9))
    first, second = finish(together([short, long]), n_batches=6)
    assert (first.stop_reason, len(first.chosen.subset)) == ("size reached", 1)
    assert (second.stop_reason, len(second.chosen.subset)) == ("max_time", 3)
