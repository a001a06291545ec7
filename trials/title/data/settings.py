"""The `input` block of a title config."""

from typing import Literal, Self

from pydantic import Field, model_validator

from trials.settings import ReadSettings

COLUMNS = ("prev_items", "next_item", "locale", "id", "title", "next_item_title")


class TitleSettings(ReadSettings):
    # Not sacreBLEU's SentencePiece tokenizers: they download a model.
    tokenizer: Literal["13a", "intl", "char", "none", "zh", "ja-mecab", "ko-mecab"] = Field(
        "13a", description="sacreBLEU's tokenizer."
    )
    per_locale: bool = Field(False, description="Search the rules for each locale apart.")
    phase: int | None = Field(None, ge=1, le=2, description="Whose test files to score; by default, the later.")
    test_sessions: str | None = Field(None, description="The test sessions' file, within the data folder.")
    test_labels: str | None = Field(None, description="Their next titles, row for row.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if unknown := self.columns.keys() - set(COLUMNS):
            raise ValueError(f"columns: unknown name {min(unknown)!r}; ours go on the left: {', '.join(COLUMNS)}")
        if (self.test_sessions is None) != (self.test_labels is None):
            raise ValueError("test_sessions and test_labels go together")
        return self
