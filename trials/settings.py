"""Typed configuration that both halves share."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", populate_by_name=True, coerce_numbers_to_str=True)


class ReadSettings(Settings):
    encoding: str = Field("utf-8", description="The text encoding of CSV and JSON files.")
    columns: dict[str, str] = Field({}, description="Our column name -> the file's.")

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError(f"{encoding!r} is not a text encoding; try cp1252 or utf-16") from None
        return encoding


class Range(Settings):
    """Searched between `low` and `high`, both included; over integers if both are integers."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"low ({self.low}) must not be above high ({self.high})")
        if self.log and self.low <= 0:
            raise ValueError(f"low ({self.low}) must be above 0 on a log scale")
        return self


Scalar = bool | int | float | str | None
Domain = Range | list[Scalar] | Scalar


class MethodSpec(Settings):
    """One stage: a class, its search space and its budget."""

    class_: str = Field(alias="class", description="A built-in method's name, or an import path.")
    after: str | None = Field(None, description="The stage whose best trials this one builds on.")
    keep: int = Field(3, ge=1, description="How many of this stage's best trials later stages choose from.")
    ranked: bool = Field(True, description="Gets a leaderboard row; otherwise it only feeds later stages.")
    always: bool = Field(False, description="Runs whatever `--methods` says.")
    trials: int = Field(20, ge=1, description="Configurations to try.")
    rungs: list[int] = Field([1], min_length=1, description="Steps at which a trial reports to ASHA.")
    reduction: float = Field(3, gt=1, description="ASHA continues the top 1/`reduction` of trials.")
    space_name: str | None = Field(None, description="The `space` column of trials.parquet.")
    space: dict[str, Domain] = Field({}, description="Parameter -> a range, a list of choices or a value.")
    also: list[dict[str, Scalar]] = Field(
        [], description="Points outside the ranges. They take the budget's last trials, unseen by the sampler."
    )

    @field_validator("rungs")
    @classmethod
    def _rising(cls, rungs: list[int]) -> list[int]:
        if rungs[0] < 1 or rungs != sorted(set(rungs)):
            raise ValueError(f"must be positive and rising, not {rungs}")
        return rungs

    @field_validator("space", mode="before")
    @classmethod
    def _domains(cls, space: Any) -> Any:
        if not isinstance(space, dict):
            return space
        for name, domain in space.items():
            if name in ("steps", "parent", "stage", "__work__"):
                raise ValueError(f"{name!r} is reserved and cannot name a parameter")
            if domain == []:
                raise ValueError(f"{name} has no choices")
        return {name: Range(**d) if isinstance(d, dict) else d for name, d in space.items()}

    @model_validator(mode="after")
    def _whole_points(self) -> Self:
        for point in self.also:
            if lacking := self.searched.keys() - point.keys():
                raise ValueError(f"a point under `also` lacks {min(lacking)!r}")
        return self

    @property
    def searched(self) -> dict[str, Range | list[Scalar]]:
        """The part of the space that is not fixed."""
        return {name: domain for name, domain in self.space.items() if isinstance(domain, Range | list)}

    def middle(self) -> dict[str, Scalar]:
        """The configuration at the middle of each range, with the last of each list of choices."""

        def middle_of(domain: Domain) -> Scalar:
            if not isinstance(domain, Range):
                return domain[-1] if isinstance(domain, list) else domain
            middle = (domain.low * domain.high) ** 0.5 if domain.log else (domain.low + domain.high) / 2
            return round(middle) if isinstance(domain.low, int) and isinstance(domain.high, int) else middle

        return {name: middle_of(domain) for name, domain in self.space.items()}

    def extremes(self, name: str) -> list[Any]:
        """The ends of a parameter's range, or all its choices."""
        domain = self.space[name]
        if isinstance(domain, Range):
            return [domain.low, domain.high]
        return domain if isinstance(domain, list) else [domain]

    def require(self, **allowed: tuple[Any, ...]) -> None:
        """Refuse a space whose parameters are not exactly these. Each gives its bounds, or the words that it takes."""
        if unknown := self.space.keys() - allowed.keys():
            raise ValueError(f"unknown parameter {min(unknown)!r}; it takes {', '.join(allowed) or 'none'}")
        for name, limits in allowed.items():
            if name not in self.space:
                raise ValueError(f"the parameter {name!r} is missing")
            for value in self.extremes(name):
                if isinstance(limits[0], str):
                    if value not in limits:
                        raise ValueError(f"{name} is {value!r}; it must be {' or '.join(limits)}")
                elif not isinstance(value, int | float) or not limits[0] <= value <= limits[1]:
                    raise ValueError(f"{name} is {value!r}; it must be a number from {limits[0]:,} to {limits[1]:,}")
