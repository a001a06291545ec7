"""The `input` block of a fit config."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from trials.reading.header import plain
from trials.settings import ReadSettings, Settings

REQUIRED = ("user_id", "item_id", "size", "fit")
MEASURES = ("height", "weight", "bust", "waist", "hips")
BODY = (*MEASURES, "bust_size", "bra_size", "cup_size", "shoe_size", "age")
CONTEXT = ("body_type", "category", "rented_for")
BOOKKEEPING = ("order_id", "date", "review_text")  # for splits and the report; never inputs
AFTER_PURCHASE = ("fit", "rating", "quality", "length", "review_text", "review_summary", "review_date")


class Features(Settings):
    numeric: list[str] = Field([], description="Extra columns of numbers, known before the purchase.")
    categorical: list[str] = Field([], description="Extra columns of labels, known before the purchase.")


class FitSettings(ReadSettings):
    labels: dict[str, Literal["small", "fit", "large", "ignore"]] = Field(
        {}, description='The file\'s label -> ours. "" is a blank.'
    )
    sizes: list[list[str]] = Field([], description="Further size scales, each from smallest to largest.")
    units: dict[str, Literal["cm", "m", "in", "kg", "lb"]] = Field(
        {}, description="Body measure -> the unit of its bare numbers."
    )
    date_format: str | None = Field(None, description="A strptime format, such as %d/%m/%Y.")
    return_window_days: int = Field(0, ge=0, description="Leave out orders this close to the newest date.")
    features: Features = Field(Features(), description="Extra inputs for `boosted`.")

    @field_validator("sizes", mode="before")
    @classmethod
    def _one_scale(cls, sizes: Any) -> Any:
        flat = isinstance(sizes, list) and sizes and not any(isinstance(size, list) for size in sizes)
        return [sizes] if flat else sizes

    @model_validator(mode="after")
    def _names(self) -> Self:
        known = (*REQUIRED, *BODY, *CONTEXT, *BOOKKEEPING)
        if unknown := self.columns.keys() - set(known):
            raise ValueError(f"columns: unknown name {min(unknown)!r}; ours go on the left: {', '.join(known)}")
        for measure, unit in self.units.items():
            if measure not in MEASURES or (measure == "weight") != (unit in ("kg", "lb")):
                raise ValueError(f"units: {measure!r} cannot be in {unit}; measures are {', '.join(MEASURES)}")
        for name in map(plain, self.features.numeric + self.features.categorical):
            if name in (*AFTER_PURCHASE, plain(self.columns.get("fit", "fit"))):
                raise ValueError(f"features: {name!r} is known only after the purchase, so it cannot be an input")
            if name in known:
                raise ValueError(f"features: {name!r} is a standard column, and needs no entry")
        return self
