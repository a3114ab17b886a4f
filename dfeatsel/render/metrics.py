"""scikit-learn's scorer names in plain words."""

from dataclasses import dataclass

_WORDS = {
    "accuracy": ("accuracy", "the share of rows predicted correctly"),
    "balanced_accuracy": ("balanced accuracy", "the share predicted correctly, averaged by class"),
    "roc_auc": ("ROC AUC", "how well the classes are told apart: 0.5 is guessing, 1 is perfect"),
    "roc_auc_ovr": ("ROC AUC", "how well each class is told from the rest: 0.5 is guessing"),
    "average_precision": ("average precision", "how well the positive rows are ranked first"),
    "f1": ("F1", "a balance of missed cases and false alarms: 1 is perfect"),
    "ndcg": ("NDCG", "how near the top of each query its relevant rows are: 1 is perfect"),
    "r2": ("R²", "the share of the target's variation that is explained: 1 is perfect"),
    "neg_mean_squared_error": ("mean squared error", "the average squared miss"),
    "neg_root_mean_squared_error": ("root mean squared error", "a typical miss, in target units"),
    "neg_mean_absolute_error": ("mean absolute error", "the average miss, in target units"),
    "neg_log_loss": ("log loss", "how far the predicted chances are from what happened"),
}


@dataclass(frozen=True)
class Metric:
    scoring: str

    @property
    def is_error(self) -> bool:
        """Scorers negate an error, so that higher is always better."""
        return self.scoring.startswith("neg_")

    @property
    def name(self) -> str:
        if self.scoring in _WORDS:
            return _WORDS[self.scoring][0]
        return self.scoring.removeprefix("neg_").replace("_", " ") or "score"

    @property
    def signed_name(self) -> str:
        return f"negative {self.name}" if self.is_error else self.name

    @property
    def explanation(self) -> str:
        meaning = f" is {_WORDS[self.scoring][1]}." if self.scoring in _WORDS else ":"
        better = "Lower" if self.is_error else "Higher"
        better = better if meaning.endswith(".") else better.lower()
        return f"{self.name[0].upper()}{self.name[1:]}{meaning} {better} is better."

    def shown(self, score: float) -> str:
        """An error is shown as the positive number that people know."""
        return number(-score + 0.0 if self.is_error else score)


def number(value: float) -> str:
    """Four significant digits, with no exponent for everyday sizes."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
