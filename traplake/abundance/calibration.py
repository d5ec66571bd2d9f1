"""A way to turn reads into shares of individuals, with its scope; and the file that holds one."""

import json
from dataclasses import dataclass, replace
from importlib import resources
from typing import Annotated, Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from traplake.abundance import sizes
from traplake.abundance.catches import Catches
from traplake.abundance.lineages import LEVELS, Floats
from traplake.abundance.model import LEARNT, PRIORS, SPREADS, Model
from traplake.abundance.scope import Scope
from traplake.abundance.tallies import Tallies
from traplake.errors import DataError
from traplake.lake.files import read_bytes
from traplake.lake.tables.abundance import CALIBRATION

# The power of the reads, and the usual error of a cluster's estimate: relative, and in individuals.
TRANSFORMS = {"read_share": (1.0, 1.0, 5.0), "square_root": (0.5, 1.0, 2.0), "fourth_root": (0.25, 1.1, 1.0)}
DEFAULT_FILE = "default_calibration.json"


@dataclass(frozen=True)
class Calibration:
    method: str
    model: Model | None = None
    """None for a method in TRANSFORMS."""
    scope: Scope | None = None
    description: str = "Not calibrated."
    source: str = "default"
    spread: float = 1.0
    """Multiplies the errors, so that held-out intervals cover as they should."""
    size_offset: float | None = None
    """Ties taxa's lengths to this study's masks, if their sizes are used."""

    def weigh(self, catches: Catches, counted: Tallies) -> tuple[Floats, Floats]:
        """Weights in proportion to each entry's individuals, and their relative errors."""
        if self.model:
            return self.model.predict(catches, counted)
        power, relative, absolute = TRANSFORMS[self.method]
        weights = catches.shares(catches.reads**power)
        numbers = weights * np.nan_to_num(counted.totals, nan=1.0)[catches.sample]
        return numbers, np.hypot(relative, absolute / (numbers + 1e-9))

    def carried_to(self, catches: Catches) -> "Calibration":
        """For another study, whose laboratory may favour other taxa."""
        if not self.model or (agreement := self.model.agreement(catches)) == 1:
            return self
        caveat = (
            f" Its differences between taxa are used at {agreement:.0%}, as far as the reads bear them out."
        )
        return replace(self, model=self.model.discounted(agreement), description=self.description + caveat)

    def with_sizes(self, catches: Catches, masks: Floats, weights: Floats) -> Floats:
        if self.size_offset is None:
            return weights
        size = sizes.likely_sizes(catches.traits["length"], catches.sample, catches.reads, weights)
        return sizes.reweigh(masks, catches.sample, size, weights, self.size_offset)

    def row(self) -> pl.DataFrame:
        """As the table `calibration` holds it."""
        scope = {**dict(self.scope), "family_count": len(self.scope.families)} if self.scope else {}
        values = {**vars(self), **scope, "content": self.to_json()}
        return CALIBRATION.from_rows([{name: values.get(name) for name in CALIBRATION.schema}])

    def to_json(self) -> str:
        """Without what holds for this study alone: the size of its masks, and its unnamed clusters."""
        content = {
            "traplake_calibration": 1,
            "method": "model" if self.model else self.method,
            "description": self.description,
            "spread": round(self.spread, 3),
            "scope": self.scope and self.scope.model_dump(mode="json"),
        }
        if self.model:
            clusters = self.model.clusters.filter(pl.any_horizontal(pl.col(LEVELS[2:-1]).is_not_null()))
            content |= {
                "coefficients": {name: round(value, 4) for name, value in self.model.coefficients.items()},
                "spreads": {
                    name: np.round(values, 4).tolist() for name, values in self.model.spreads.items()
                },
                "clusters": clusters.with_columns(pl.col(pl.Float64).round(3)).rows(),
            }
        fields = (
            f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in content.items()
        )
        return "{\n" + ",\n".join(fields) + "\n}\n"


_Name = str | None
_Number = Annotated[float, Field(ge=-1e9, le=1e9)]
_Precision = Annotated[float, Field(ge=0, le=1e9)]


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    traplake_calibration: Literal[1]
    method: Literal["model", "read_share", "square_root", "fourth_root"]
    description: str
    spread: float = Field(gt=0, le=100)
    scope: Scope | None
    coefficients: dict[str, Annotated[float, Field(ge=-30, le=30)]] = Model().coefficients
    spreads: dict[str, tuple[Annotated[float, Field(ge=1e-3, le=30)], ...]] = SPREADS
    clusters: list[
        tuple[_Name, _Name, _Name, _Name, _Name, _Name, str, _Precision, _Number, _Precision, _Number]
    ] = []

    @field_validator("coefficients")
    @classmethod
    def _has_all_coefficients(cls, given: dict[str, float]) -> dict[str, float]:
        if given.keys() != PRIORS.keys():
            raise ValueError(f"expected {', '.join(PRIORS)}")
        return given

    @field_validator("spreads")
    @classmethod
    def _has_all_spreads(cls, given: dict[str, tuple[float, ...]]) -> dict[str, tuple[float, ...]]:
        if {name: len(values) for name, values in given.items()} != {n: len(v) for n, v in SPREADS.items()}:
            raise ValueError(f"expected one number for each level of {', '.join(SPREADS)}")
        return given


def parse_calibration(content: str | bytes) -> Calibration:
    file = _File.model_validate_json(content)
    model = None
    if file.method == "model":
        model = Model(file.coefficients, file.spreads, pl.DataFrame(file.clusters, LEARNT, orient="row"))
    method = "saved_model" if model else file.method
    return Calibration(method, model, file.scope, file.description, "file", file.spread)


def read_calibration(location: str) -> Calibration:
    try:
        content = read_bytes(location)
        return parse_calibration(content.decode(json.detect_encoding(content), "replace"))
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"{part}: " for part in fault["loc"])
        raise DataError(
            f"{location} is not a calibration that this traplake reads ({place}{fault['msg']}). "
            "Save one with `traplake export DIR --format calibration`."
        ) from error


def default_calibration() -> Calibration:
    content = resources.files(__package__).joinpath(DEFAULT_FILE).read_bytes()
    return replace(parse_calibration(content), method="default_model", source="default")
