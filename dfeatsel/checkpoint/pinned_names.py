"""The names under which dfeatsel's own classes and functions are hashed into checkpoint keys.

Version 0.1.0 hashed each by its module and name. Those are part of the checkpoint format, so
they are pinned here, and the code is free to move. After a rename, change the key on the left.
Never change the right side: users' checkpoints would no longer be found.

New code needs no entry until it has been released and is then renamed, or is private and moves.
"""

from typing import Any

# Maps each current name to the old "module:name" that keys use.
PINNED_NAMES = {
    # Parts of the keys of measures, of Boruta and of the named models.
    "Filter": "importance.base:Filter",
    "BoundMeasure": "importance.gauge:Gauge",
    "GuessedClassifier": "engines.model:GuessedClassifier",
    "Measurement": "importance.base:Reading",
    "BorutaIteration": "search.boruta:Trial",
    "_FromModel._look": "importance.model:_FromModel._look",
    "_Shuffles": "importance.permutation:_Shuffles",
    "_median": "cli.models:_median",
    # The measures.
    "Chi2": "importance.chi2:Chi2",
    "ConditionalPermutation": "importance.conditional:ConditionalPermutation",
    "DropColumn": "importance.drop_column:DropColumn",
    "FTest": "importance.association:FTest",
    "Lasso": "importance.lasso:Lasso",
    "MRMR": "importance.mrmr:MRMR",
    "Measure": "importance.base:Measure",
    "Model": "importance.model:Model",
    "MutualInfo": "importance.mutual_info:MutualInfo",
    "PCA": "importance.pca:PCA",
    "Pearson": "importance.association:Pearson",
    "Permutation": "importance.permutation:Permutation",
    "Shap": "importance.model:Shap",
    "Spearman": "importance.association:Spearman",
    # What a user's pipeline may hold as a step, or a user's own step may call.
    "BorutaSelector": "selectors.boruta:BorutaSelector",
    "ConsensusSelector": "selectors.consensus:ConsensusSelector",
    "ExhaustiveFeatureSelector": "selectors.exhaustive:ExhaustiveFeatureSelector",
    "FitError": "core.errors:FitError",
    "ImportanceSelector": "selectors.importance:ImportanceSelector",
    "PruningSelector": "selectors.pruning:PruningSelector",
    "RFE": "selectors.rfe:RFE",
    "RFECV": "selectors.rfe:RFECV",
    "SequentialFeatureSelector": "selectors.sequential:SequentialFeatureSelector",
    "StabilitySelector": "selectors.stability:StabilitySelector",
    "StepwiseSelector": "selectors.stepwise:StepwiseSelector",
    "compare": "analysis.compare:compare",
    "embed": "analysis.embed:embed",
    "feature_importance": "analysis.importance:feature_importance",
    "nested_score": "analysis.nested:nested_score",
    "permutation_importance": "analysis.importance:permutation_importance",
}

# The names under which the fields of internal dataclasses are hashed, in the fields' order. So
# a field may be renamed, but not moved. The options of measures and selectors are public, and
# keep their names anyway.
PINNED_FIELDS = {
    "BoundMeasure": ("measure", "estimator", "scoring", "cv"),
    "BorutaIteration": ("gauge", "as_ranks", "engine"),
    "_Shuffles": ("measure", "subset", "takes_shortcuts"),
}


def is_own(definition: Any) -> bool:
    """Whether dfeatsel defines this class or function."""
    return str(definition.__module__).startswith("dfeatsel.")


def hashed_name(definition: Any) -> tuple[str, str]:
    """The module and the qualified name by which keys know a class or a function."""
    module, name = definition.__module__, definition.__qualname__
    if not is_own(definition):
        return module, name
    if name in PINNED_NAMES:
        module, _, name = PINNED_NAMES[name].partition(":")
        return f"dfeatsel.{module}", name
    # Two modules may each have a private `_fit`, which must not share their records.
    return module if name.startswith("_") else "dfeatsel", name


def hashed_fields(kind: type, state: dict[str, Any]) -> dict[str, Any]:
    """The attributes of an instance of `kind`, under the names by which keys know them."""
    pinned = PINNED_FIELDS.get(kind.__qualname__, ())
    return dict(zip([*pinned, *list(state)[len(pinned) :]], state.values(), strict=True))
