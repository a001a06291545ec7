"""The `input` block of a fit config."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from trials.reading.header import plain
from trials.settings import ReadSettings, Settings

REQUIRED = ("user_id", "item_id", "size", "fit")
MEASURES = ("height", "weight", "bust", "waist", "hips")
BODY = (*MEASURES, "bust_size", "bra_size", "cup_size", "shoe_size", "age")
CONTEXT = ("body_type", "category", "rented_for")
BOOKKEEPING = ("order_id", "sku", "date", "review_text")  # for returns, splits and the report; never inputs
IDS = ("user_id", "item_id", "order_id", "sku")
RETURN_COLUMNS = ("order_id", "sku", "item_id", "size", "reason")
AFTER_PURCHASE = ("fit", "rating", "quality", "length", "review_text", "review_summary", "review_date")


class Features(Settings):
    numeric: list[str] = Field([], description="Extra columns of numbers, known before the purchase.")
    categorical: list[str] = Field([], description="Extra columns of labels, known before the purchase.")


class FitSettings(ReadSettings):
    columns: dict[str, str | None] = Field({}, description="Our column name -> the file's, or null to drop it.")  # type: ignore[assignment]
    returns: str | None = Field(None, description="A file of returns, to join to the order lines.")
    return_columns: dict[str, str] = Field({}, description="Our column name -> that file's.")
    unmatched_returns: float = Field(0.2, ge=0, le=1, description="The share of returns that may match no line.")
    catalogue: str | None = Field(None, description="A file of the sizes on offer, and the items' attributes.")
    exclude: dict[str, list[str]] = Field({}, description="A column -> the values of lines to leave out.")
    labels: dict[str, Literal["small", "fit", "large", "returned", "ignore"]] = Field(
        {}, description='The file\'s label -> ours. "" is a blank.'
    )
    sizes: list[list[str]] = Field([], description="Further size scales, each from smallest to largest.")
    short_and_long_sizes: bool | None = Field(None, description="Whether 21 is a short 42, and 84 a long one.")
    units: dict[str, Literal["cm", "m", "in", "kg", "lb"]] = Field(
        {}, description="Body measure -> the unit of its bare numbers."
    )
    date_format: str | None = Field(None, description="A strptime format, such as %d/%m/%Y.")
    return_window_days: int | None = Field(None, ge=0, description="Leave out orders this close to the newest date.")
    features: Features = Field(Features(), description="Extra inputs for `boosted`.")
    advice: bool = Field(True, description="Train the size advice.")
    verdicts: bool = Field(True, description="Judge each article.")

    @field_validator("exclude", mode="before")
    @classmethod
    def _listed(cls, exclude: Any) -> Any:
        if not isinstance(exclude, dict):
            return exclude
        return {
            name: values if isinstance(values, list) else ["" if values is None else values]
            for name, values in exclude.items()
        }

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
        if unknown := self.return_columns.keys() - set(RETURN_COLUMNS):
            raise ValueError(f"return_columns: unknown name {min(unknown)!r}; ours are {', '.join(RETURN_COLUMNS)}")
        if needed := [name for name in REQUIRED[:3] if self.columns.get(name, name) is None]:
            raise ValueError(f"columns: {needed[0]} is required, so it cannot be dropped")
        for measure, unit in self.units.items():
            if measure not in MEASURES or (measure == "weight") != (unit in ("kg", "lb")):
                raise ValueError(f"units: {measure!r} cannot be in {unit}; measures are {', '.join(MEASURES)}")
        for name in map(plain, self.features.numeric + self.features.categorical):
            if name in (*AFTER_PURCHASE, plain(self.columns.get("fit") or "fit")):
                raise ValueError(f"features: {name!r} is known only after the purchase, so it cannot be an input")
            if name in known:
                raise ValueError(f"features: {name!r} is a standard column, and needs no entry")
        return self
