"""What a run is asked to do. `select`, the command's options and a job file all fill these in."""

import datetime
import re
from dataclasses import fields
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from dfeatsel.data.reading.options import ReadOptions
from dfeatsel.selectors.base import Selector
from dfeatsel.workflow.wording import suggestion

Text = Annotated[str, Field(min_length=1)]
Positive = Annotated[float, Field(gt=0)]
READING_KEYS = [field.name for field in fields(ReadOptions)]
_DEFAULT_FOLDS = 5


class InvalidSettings(ValueError):
    """The options or the job file are wrong, whatever the data hold."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    @classmethod
    def keys(cls) -> list[str]:
        """What the user may write in this section."""
        own = [field.alias or name for name, field in cls.model_fields.items() if not field.exclude]
        return own + READING_KEYS * ("reading" in cls.model_fields)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        keys = cls.keys()
        if unknown := [key for key in given if key not in (*keys, *cls.model_fields)]:
            raise ValueError(" ".join(f"Unknown key {k!r}. {suggestion(k, keys)}" for k in unknown))
        # The reading options are written beside the path, and kept as one `ReadOptions`.
        reading = {key: given[key] for key in given if key in READING_KEYS}
        others = {key: value for key, value in given.items() if key not in reading}
        return others | ({"reading": reading} if reading else {})


class FileSettings(Section):
    # For a table in memory, what to call it.
    path: Text
    reading: ReadOptions = Field(ReadOptions(), exclude=True)

    @field_validator("reading", mode="before")
    @classmethod
    def _parse_reading(cls, given: Any) -> ReadOptions:
        if isinstance(given, dict) and isinstance(given.get("missing"), list):
            given = given | {"missing": [str(marker) for marker in given["missing"]]}
        return TypeAdapter(ReadOptions).validate_python(given)


class DataSettings(FileSettings):
    target: str
    task: Literal["classification", "regression"] | None = None
    drop: list[str] = []
    keep: list[str] = []
    group_column: str | None = None
    time_column: str | None = None
    weight_column: str | None = None
    max_rows: int | None = Field(None, ge=20)

    @property
    def roles(self) -> list[str]:
        """The columns that are not features, because they have another job."""
        names = self.target, self.group_column, self.time_column, self.weight_column
        return [name for name in names if name is not None]

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        if len({*self.roles}) < len(self.roles):
            raise ValueError("The target, group, time and weight columns must all differ.")
        if self.target in self.drop:
            raise ValueError(f"{self.target!r} is the target, so it cannot be dropped.")
        for name in self.keep:
            if name in (*self.roles, *self.drop):
                raise ValueError(f"{name!r} cannot be kept: it is dropped, or is not a feature.")
        return self


class ModelSettings(Section):
    name: str | None = None
    class_path: Text | None = Field(default=None, alias="class")
    prepare: str | None = None
    params: dict[str, Any] = {}
    # Only Python can give an object.
    estimator: Any = Field(default=None, exclude=True)

    @property
    def is_given(self) -> bool:
        named = self.name or self.class_path or self.prepare or self.params
        return bool(named) or self.estimator is not None

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if self.name is not None and self.class_path is not None:
            raise ValueError("Give the model's name or its class, not both.")
        is_estimator = hasattr(self.estimator, "fit") and not isinstance(self.estimator, type)
        if self.estimator is not None and not is_estimator:
            raise ValueError(
                f"The model must be a name or an estimator such as Ridge(), not {self.estimator!r}."
            )
        return self


class MethodSettings(Section):
    n_features: int | float | tuple[int, int] | str | None = None
    given_name: str | None = Field(default=None, alias="name")
    max_loss: Annotated[float, Field(ge=0)] | None = None
    measure: str | None = None
    race: bool = False
    voters: list[str] = []
    params: dict[str, Any] = {}
    # Only Python can give an object.
    selector: Any = Field(default=None, exclude=True)

    @property
    def name(self) -> str:
        if self.selector is not None:
            return type(self.selector).__name__
        default = "forward" if self.race else "auto"
        return default if self.given_name is None else self.given_name

    @property
    def limits_size(self) -> bool:
        """Whether the user, and not the score, decides how many columns there may be."""
        size = self.n_features or getattr(self.selector, "n_features_to_select", None)
        return not isinstance(size, str | None)

    @field_validator("n_features", mode="before")
    @classmethod
    def _parse_size(cls, size: Any) -> Any:
        text = "-".join(map(str, size)) if isinstance(size, list | tuple) else str(size)
        if size is None or text in ("best", "parsimonious"):
            return size
        if re.fullmatch(r"[0-9]+", text) and int(text) > 0:
            return int(text)
        if re.fullmatch(r"[01]?\.[0-9]+", text) and 0 < float(text) <= 1:
            return float(text)
        if (ends := re.fullmatch(r"([0-9]+)-([0-9]+)", text)) and int(ends[1]) <= int(ends[2]) > 0:
            return int(ends[1]), int(ends[2])
        raise ValueError(
            "Give a count from 1 up, a share such as 0.25, a range such as 3-8, 'best' or "
            f"'parsimonious', not {size!r}."
        )

    @model_validator(mode="after")
    def _check_selector(self) -> Self:
        if self.selector is not None and not isinstance(self.selector, Selector):
            raise ValueError(
                "The method must be a name or one of dfeatsel's selectors, such as "
                f"dfeatsel.RFECV(model), not {self.selector!r}."
            )
        return self


class ValidationSettings(Section):
    # Python may also give a scorer, a splitter and a timedelta.
    scoring: Any = None
    cv: Any = None
    gap: Any = 0
    holdout: Annotated[float, Field(ge=0, lt=1)] = 0.2
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    shuffle: bool = False

    @property
    def splitter(self) -> Any:
        return None if isinstance(self.cv, int | None) else self.cv

    @property
    def n_folds(self) -> int:
        """Unless `cv` is given, auto has its own number."""
        return self.cv if isinstance(self.cv, int) else getattr(self.cv, "n_splits", _DEFAULT_FOLDS)

    @field_validator("scoring")
    @classmethod
    def _check_scoring(cls, scoring: Any) -> Any:
        if not (isinstance(scoring, str | None) or callable(scoring)):
            raise ValueError(f"Give one metric's name or a scorer, not {scoring!r}.")
        return scoring

    @field_validator("cv")
    @classmethod
    def _check_folds(cls, cv: Any) -> Any:
        if not (cv is None or hasattr(cv, "get_n_splits") or (type(cv) is int and cv >= 2)):
            raise ValueError("Give a number of folds from 2 up or, in Python, a splitter.")
        return cv

    @field_validator("gap")
    @classmethod
    def _parse_gap(cls, gap: Any) -> Any:
        if str(gap).isdecimal():
            return int(gap)
        if not isinstance(gap, str | datetime.timedelta):
            raise ValueError(
                f"Give a number of rows or a length of time such as '7D', not {gap!r}."
            )
        return gap


class SearchSettings(Section):
    max_time: Positive | None = None
    max_fit_time: Positive | None = None
    on_error: Literal["raise", "skip"] | None = None
    min_votes: Annotated[int, Field(ge=1)] | None = None


class ClusterSettings(Section):
    scheduler: Text | None = None
    n_jobs: int | None = None
    connect_timeout: Positive = 30

    @field_validator("n_jobs")
    @classmethod
    def _check_cores(cls, n_jobs: int | None) -> int | None:
        if n_jobs == 0:
            raise ValueError("Give a number of cores, or -1 for all.")
        return n_jobs


class Settings(Section):
    data: DataSettings
    model: ModelSettings = ModelSettings()
    method: Annotated[list[MethodSettings], Field(min_length=1)] = [MethodSettings()]
    validation: ValidationSettings = ValidationSettings()
    search: SearchSettings = SearchSettings()
    cluster: ClusterSettings = ClusterSettings()

    @property
    def is_auto(self) -> bool:
        return [choice.name for choice in self.method] in (["auto"], ["AutoSelector"])

    @property
    def splitter(self) -> Any:
        """The one that the user gave, here or in a selector."""
        own = getattr(self.method[0].selector, "cv", None)
        return self.validation.splitter if self.validation.cv or isinstance(own, int) else own

    @field_validator("method", mode="before")
    @classmethod
    def _one_or_several(cls, methods: Any) -> Any:
        return [methods] if isinstance(methods, dict) else methods

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.validation.shuffle and self.data.time_column is not None:
            raise ValueError("Rows cannot be both shuffled and ordered by a time column.")
        if self.splitter is not None and not hasattr(self.splitter, "split"):
            raise ValueError(
                "The selector's cv lists rows by position, and select leaves rows out. Give a "
                "number of folds or a splitter."
            )
        if len(self.method) > 1 and (self.search.min_votes or 0) > len(self.method):
            raise ValueError(f"min_votes is more than the {len(self.method)} methods can give.")
        return self


_SECTIONS: dict[str, type[Section]] = {
    "data": DataSettings,
    "method": MethodSettings,
    "validation": ValidationSettings,
    "search": SearchSettings,
    "cluster": ClusterSettings,
}
# Where each option of `select` and of the command stands in a job file.
KEYS = {key: f"{title}.{key}" for title, kind in _SECTIONS.items() for key in kind.keys()} | {  # noqa: SIM118
    "method": "method.name",
    "model": "model.name",
    "model_params": "model.params",
}
S = TypeVar("S", bound=Section)


def from_document(kind: type[S], document: dict[str, Any], source: str | None = None) -> S:
    """Errors name the keys of the file `source` or, with none, the command's options."""
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        problems = []
        for found in error.errors():
            keys = [key for key in found["loc"] if isinstance(key, str) and key != "reading"]
            flag = "".join(f"--{key.replace('_', '-')}" for key in keys[1:2])
            place = ".".join(keys) if source else flag
            text = "This is required." if found["type"] == "missing" else found["msg"]
            text = text.removeprefix("Value error, ")
            problems.append(f"{place}: {text}" if place else text)
        heading = [f"{source} is not a valid job."] if source else []
        raise InvalidSettings("\n  ".join(heading + problems)) from None


def from_options(options: dict[str, Any]) -> Settings:
    """Sort the options of `select` or of the command into their sections."""
    document: dict[str, dict[str, Any]] = {}
    for option, value in _given(options).items():
        title, key = KEYS[option].split(".")
        if key == "name" and not isinstance(value, str):
            key = "estimator" if title == "model" else "selector"
        document.setdefault(title, {})[key] = value
    return from_document(Settings, document)


def file_from_options(options: dict[str, Any]) -> FileSettings:
    return from_document(FileSettings, _given(options))


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in options.items()
        if value is not None
    }
