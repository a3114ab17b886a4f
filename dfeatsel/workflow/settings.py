"""What a run is asked to do. The command's options and a job file both fill these in."""

import re
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from dfeatsel.importance.names import MEASURES
from dfeatsel.workflow.methods import (
    DEFAULT_METHOD,
    DEFAULT_METHOD_FOR_A_SIZE,
    METHODS,
)
from dfeatsel.workflow.models import DEFAULT_MODEL, MODELS, PREPARATIONS
from dfeatsel.workflow.wording import require_known, suggestion

Text = Annotated[str, Field(min_length=1)]
Positive = Annotated[float, Field(gt=0)]
_SIZE_KINDS = {int: "a count", float: "a share", tuple: "a range", str: "'best' or 'parsimonious'"}


class InvalidSettings(ValueError):
    """The options or the job file are wrong, whatever the data hold."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            if unknown := [key for key in given if key not in keys]:
                raise ValueError(
                    " ".join(f"Unknown key {k!r}. {suggestion(k, keys)}" for k in unknown)
                )
        return given


class FileSettings(Section):
    """Beside the path, the fields of `ReadOptions`."""

    path: Text
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: Annotated[int, Field(ge=0)] | None = None
    header: bool | None = None
    missing: list[str] = []
    sheet: str | None = None
    day_first: bool | None = None
    text_columns: list[str] = []
    skip_bad_rows: bool | None = None

    @field_validator("missing", mode="before")
    @classmethod
    def _markers_as_text(cls, markers: Any) -> Any:
        return [str(marker) for marker in markers] if isinstance(markers, list) else markers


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
        if self.group_column is not None and self.time_column is not None:
            raise ValueError("Rows are held out by group or by time: give one of the two columns.")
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

    @property
    def label(self) -> str:
        return self.class_path or self.name or DEFAULT_MODEL

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if self.name is not None and self.class_path is not None:
            raise ValueError("Give the model's name or its class, not both.")
        if self.name is not None:
            require_known([self.name], MODELS, "There is no model")
        if self.prepare is not None:
            require_known([self.prepare], PREPARATIONS, "There is no preparation")
        return self


class MethodSettings(Section):
    n_features: int | float | tuple[int, int] | str | None = None
    given_name: str | None = Field(default=None, alias="name")
    measure: str | None = None
    race: bool = False
    voters: list[str] = []
    params: dict[str, Any] = {}

    @property
    def name(self) -> str:
        default = DEFAULT_METHOD if self.n_features is None else DEFAULT_METHOD_FOR_A_SIZE
        return default if self.given_name is None else self.given_name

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
    def _check_options(self) -> Self:
        require_known([self.name, *self.voters], METHODS, "There is no method")
        if self.measure is not None:
            require_known([self.measure], MEASURES, "There is no measure")
        method = METHODS[self.name]
        for option in ("measure", "race", "voters"):
            if getattr(self, option) and option not in method.options:
                takers = ", ".join(n for n, each in METHODS.items() if option in each.options)
                raise ValueError(f"{option} does not apply to {self.name}, only to {takers}.")
        if self.n_features is not None and not isinstance(self.n_features, method.sizes):
            kinds = " or ".join(_SIZE_KINDS[kind] for kind in method.sizes)
            raise ValueError(
                f"For {self.name}, the number of features must be {kinds}."
                if kinds
                else f"{self.name} finds the number of features itself. To set it, use forward."
            )
        return self


class ValidationSettings(Section):
    scoring: Text | None = None
    cv: Annotated[int, Field(ge=2)] = 5
    holdout: Annotated[float, Field(ge=0, lt=1)] = 0.2
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    shuffle: bool = False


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

    @field_validator("method", mode="before")
    @classmethod
    def _one_or_several(cls, methods: Any) -> Any:
        return [methods] if isinstance(methods, dict) else methods

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.validation.shuffle and self.data.time_column is not None:
            raise ValueError("Rows cannot be both shuffled and ordered by a time column.")
        if len(self.method) > 1 and (self.search.min_votes or 0) > len(self.method):
            raise ValueError(f"min_votes is more than the {len(self.method)} methods can give.")
        return self


S = TypeVar("S", bound=Section)


def from_document(kind: type[S], document: dict[str, Any], source: str | None = None) -> S:
    """Errors name the keys of the file `source` or, with none, the command's options."""
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        problems = []
        for found in error.errors():
            keys = [key for key in found["loc"] if isinstance(key, str)]
            place = ".".join(keys) if source else "".join(f"--{k}" for k in keys[1:2])
            text = "This is required." if found["type"] == "missing" else found["msg"]
            text = text.removeprefix("Value error, ")
            place = place if source else place.replace("_", "-")
            problems.append(f"{place}: {text}" if place else text)
        heading = [f"{source} is not a valid job."] if source else []
        raise InvalidSettings("\n  ".join(heading + problems)) from error


def from_options(options: dict[str, Any]) -> Settings:
    """Sort the command's options, which are named as the keys are, into their sections."""
    given = _given(options)
    sections: dict[str, type[Section]] = {
        "data": DataSettings,
        "validation": ValidationSettings,
        "search": SearchSettings,
        "cluster": ClusterSettings,
        "method": MethodSettings,
    }
    document = {
        title: {key: given[key] for key in given.keys() & kind.model_fields}
        for title, kind in sections.items()
    }
    document["method"]["name"] = given.get("method")
    document["model"] = {"name": given.get("model"), "params": given.get("model_params", {})}
    return from_document(Settings, document)


def file_from_options(options: dict[str, Any]) -> FileSettings:
    return from_document(FileSettings, _given(options))


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in options.items()
        if value is not None
    }
