"""dfeatsel's own code hashes as it did in version 0.1.0, however it has been moved or renamed.

If a test here fails after a rename, change the name in `pinned_names`. Never change a hash.
"""

import pkgutil
from dataclasses import fields, make_dataclass
from functools import cache, partial
from importlib import import_module
from operator import attrgetter

import pytest

import dfeatsel
from dfeatsel.checkpoint import pinned_names
from dfeatsel.checkpoint.fingerprint import fingerprint
from dfeatsel.importance import Measure
from dfeatsel.importance.names import as_measure

DEFINITIONS = {
    "analysis.compare:compare": "dd805fda",
    "analysis.embed:embed": "33de1cc8",
    "analysis.importance:feature_importance": "27080519",
    "analysis.importance:permutation_importance": "be89178f",
    "analysis.nested:nested_score": "4fb786bd",
    "cli.models:_median": "707ab782",
    "core.errors:FitError": "1dea3252",
    "engines.model:GuessedClassifier": "b155f212",
    "importance.association:FTest": "5b7863d0",
    "importance.association:Pearson": "3363435f",
    "importance.association:Spearman": "3f13c58a",
    "importance.base:Filter": "211718fd",
    "importance.base:Measure": "f6e383b1",
    "importance.base:Reading": "add573d0",
    "importance.chi2:Chi2": "e13994d1",
    "importance.conditional:ConditionalPermutation": "d07b3824",
    "importance.drop_column:DropColumn": "0da69241",
    "importance.gauge:Gauge": "737845bd",
    "importance.lasso:Lasso": "95a8329f",
    "importance.model:Model": "e5394365",
    "importance.model:Shap": "79a36a5c",
    "importance.model:_FromModel._look": "67abe755",
    "importance.mrmr:MRMR": "5bac8af2",
    "importance.mutual_info:MutualInfo": "b06e157f",
    "importance.pca:PCA": "f1e30bb3",
    "importance.permutation:Permutation": "704138ba",
    "importance.permutation:_Shuffles": "87107389",
    "search.boruta:Trial": "12f53793",
    "selectors.boruta:BorutaSelector": "d7ad4661",
    "selectors.consensus:ConsensusSelector": "9bfdfb05",
    "selectors.exhaustive:ExhaustiveFeatureSelector": "c1e2d182",
    "selectors.importance:ImportanceSelector": "320fb242",
    "selectors.pruning:PruningSelector": "97a85ea0",
    "selectors.rfe:RFE": "b4f2d3cc",
    "selectors.rfe:RFECV": "bee33028",
    "selectors.sequential:SequentialFeatureSelector": "01616f18",
    "selectors.stability:StabilitySelector": "c54c8d62",
    "selectors.stepwise:StepwiseSelector": "2dbf14ca",
}
MEASURES = {
    "chi2": "4096a3d4",
    "conditional_permutation": "a13c4441",
    "drop_column": "effa23ab",
    "f_test": "4c2a4a29",
    "lasso": "3782e923",
    "model": "37550b95",
    "mrmr": "bbc1574e",
    "mutual_info": "8d329c52",
    "pca": "753c4433",
    "pearson": "8fcd45b3",
    "permutation": "454d1954",
    "shap": "2ce2f713",
    "spearman": "0a504027",
}


@cache
def modules():
    found = pkgutil.walk_packages(dfeatsel.__path__, "dfeatsel.")
    return [import_module(each.name) for each in found if not each.name.endswith("__main__")]


def definitions(released_name):
    """The classes or functions that are hashed under this name today."""
    (name,) = (now for now, then in pinned_names.PINNED_NAMES.items() if then == released_name)
    owner = name.partition(".")[0]
    return [
        attrgetter(name)(module)
        for module in modules()
        if getattr(vars(module).get(owner), "__module__", None) == module.__name__
    ]


def own_class(module, name, field_names=("size",)):
    kind = make_dataclass(name, field_names, frozen=True)
    kind.__module__ = module
    return kind


@pytest.mark.parametrize("name", DEFINITIONS)
def test_classes_and_functions_keep_their_hashes(name):
    assert DEFINITIONS[name] in [fingerprint(each)[:8] for each in definitions(name)]


def test_measures_keep_their_hashes():
    assert {name: fingerprint(as_measure(name))[:8] for name in MEASURES} == MEASURES


def test_the_keys_of_boruta_permutation_and_model_importances():
    (bound_measure,), (trial,) = (
        definitions("importance.gauge:Gauge"),
        definitions("search.boruta:Trial"),
    )
    (shuffles,) = definitions("importance.permutation:_Shuffles")
    (look,) = definitions("importance.model:_FromModel._look")
    model = as_measure("model")
    keys = [
        trial(bound_measure(model, "an estimator", "r2", 3), True, "auto"),
        shuffles(as_measure("permutation"), (0, 2), False),
        partial(look.__get__(model), (0, 2)),
    ]
    assert [fingerprint(key)[:8] for key in keys] == ["951a9a47", "464ea00a", "80843977"]


def test_a_pinned_class_may_move_and_be_renamed_with_its_fields(monkeypatch):
    (trial,) = definitions("search.boruta:Trial")
    renamed = own_class("dfeatsel.elsewhere", "Round", [f"new_{f.name}" for f in fields(trial)])
    pinned_fields = pinned_names.PINNED_FIELDS[trial.__name__]
    monkeypatch.setitem(pinned_names.PINNED_NAMES, "Round", "search.boruta:Trial")
    monkeypatch.setitem(pinned_names.PINNED_FIELDS, "Round", pinned_fields)
    values = range(len(fields(trial)))
    assert fingerprint(renamed(*values)) == fingerprint(trial(*values))
    assert fingerprint(renamed(*values)) != fingerprint(trial(*reversed(values)))


def test_new_code_needs_no_entry():
    def key(module, name, size=1):
        return fingerprint(own_class(module, name)(size))

    assert key("dfeatsel.here", "Gini") == key("dfeatsel.there", "Gini")
    assert key("dfeatsel.here", "Gini") != key("dfeatsel.here", "Gini", size=2)
    assert key("dfeatsel.here", "Gini") != key("dfeatsel.here", "Entropy")
    assert key("dfeatsel.here", "_Part") != key("dfeatsel.there", "_Part")


def test_a_users_measure_is_not_taken_for_the_one_whose_name_it_has():
    class Lasso(Measure):
        def read(self, evaluator, subset): ...

    Lasso.__qualname__ = "Lasso"
    assert fingerprint(Lasso) != fingerprint(dfeatsel.importance.Lasso)
