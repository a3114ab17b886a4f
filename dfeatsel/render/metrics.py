"""scikit-learn's scorer names in plain words, and numbers as people write them."""

from dataclasses import dataclass

_WORDS = {
    "accuracy": ("accuracy", "the share of rows predicted correctly"),
    "balanced_accuracy": ("balanced accuracy", "the share predicted correctly, averaged by class"),
    "roc_auc": ("ROC AUC", "how well the classes are told apart: 0.5 is guessing, 1 is perfect"),
    "roc_auc_ovr": ("ROC AUC", "how well each class is told from the rest: 0.5 is guessing"),
    "average_precision": ("average precision", "how well the positive rows are ranked first"),
    "f1": ("F1", "a balance of missed cases and false alarms: 1 is perfect"),
    "f1_macro": ("F1", "a balance of missed cases and false alarms, averaged by class"),
    "precision": ("precision", "the share of flagged rows that really are positive"),
    "recall": ("recall", "the share of positive rows that are found"),
    "ndcg": ("NDCG", "how near the top of each query its relevant rows are: 1 is perfect"),
    "r2": ("R²", "the share of the target's variation that is explained: 1 is perfect"),
    "neg_mean_squared_error": ("mean squared error", "the average squared miss"),
    "neg_root_mean_squared_error": ("root mean squared error", "a typical miss, in target units"),
    "neg_mean_absolute_error": ("mean absolute error", "the average miss, in target units"),
    "neg_brier_score": ("Brier score", "the average squared miss of the predicted chances"),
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
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]

    @property
    def direction(self) -> str:
        return "lower is better" if self.is_error else "higher is better"

    @property
    def explanation(self) -> str:
        if self.scoring not in _WORDS:
            return f"{self.title}: {self.direction}."
        return f"{self.title} is {_WORDS[self.scoring][1]}. {self.direction.capitalize()}."

    @property
    def sign(self) -> int:
        """Times this, an error is the positive number that people know."""
        return -1 if self.is_error else 1

    def shown(self, score: float) -> str:
        """Scores whose best is 1 get the same decimals, and one more where they are near it."""
        # Adding zero turns -0.0 into 0.0.
        if self.scoring in _WORDS and not self.is_error and abs(score) < 10:
            return f"{round(score, 3) + 0.0:.3f}" if score < 0.99 else f"{score:.4f}"
        return number(self.sign * score + 0.0)


def number(value: float) -> str:
    """Four significant digits, with no exponent for everyday sizes."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"


def rounded(difference: float) -> str:
    """Two significant digits, since a difference between scores is known no better."""
    value = float(f"{difference:.2g}")
    return f"{value:.8f}".rstrip("0") if 1e-7 <= abs(value) < 1e-4 else number(value)


def percent(share: float) -> str:
    return f"{rounded(100 * share)}%"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
