"""Size advice as a table, in the shop's own spelling."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trials.contract import Model
from trials.fit.advice.choice import advise
from trials.fit.data.body import GROWS_WITH_SIZE
from trials.fit.data.settings import FitSettings
from trials.fit.rows import UNSEEN, Rows, read_rows
from trials.numerics import ragged
from trials.numerics.batches import in_batches
from trials.reading.text import Text, unpack

_BATCH_ROWS = 16_000
_BASES = (
    "the item's sales alone",
    "measurements",
    "purchase history",
    "purchase history and measurements",
    "no advice: unknown item",
)


class Adviser:
    def __init__(self, model: Model, settings: FitSettings) -> None:
        self.model = model
        self.settings = settings
        self.labels = unpack(model, "size_labels")
        distinct = Text.of(self.labels)
        quoted = [json.dumps(label, ensure_ascii=False) for label in distinct.values.to_pylist()]
        self.json_keys = pa.array(quoted, pa.string()).take(distinct.codes)

    def recommend(self, source: Path | pd.DataFrame) -> pd.DataFrame:
        purchases, rows = read_rows(self.model, source, self.settings, required=("item_id",))
        known = np.flatnonzero(rows.item != UNSEEN)
        advice = pa.concat_tables(in_batches(lambda at: self._advise(rows.take(known[at])), len(known), _BATCH_ROWS))
        advice = advice.take(pa.array(np.cumsum(rows.item != UNSEEN) - 1, mask=rows.item == UNSEEN))

        measured = np.zeros(len(rows), bool)
        for name in rows.numbers.keys() & GROWS_WITH_SIZE:
            measured |= ~np.isnan(rows.numbers[name])
        basis = np.where(rows.item == UNSEEN, len(_BASES) - 1, 2 * (rows.customer != UNSEEN) + measured)
        columns = {"user_id": purchases.customer.to_arrow(), "item_id": purchases.item.to_arrow()}
        columns |= {name: advice[name] for name in advice.column_names}
        return pa.table(columns | {"basis": pa.array(_BASES).take(basis)}).to_pandas()

    def _advise(self, rows: Rows) -> pa.Table:
        choices, probabilities = advise(self.model, rows)
        best = ragged.argmax(probabilities, choices.start)
        shown = pa.array(probabilities.round(6)).cast(pa.string())
        entries = pc.binary_join_element_wise(self.json_keys.take(choices.product), shown, ": ")
        per_row = pa.ListArray.from_arrays(choices.start.astype(np.int32), entries)
        as_json = pc.binary_join_element_wise("{", pc.binary_join(per_row, ", "), "}", "")
        return pa.table(
            {
                "recommended_size": self.labels.take(choices.product[best]),
                "probability": probabilities[best],
                "size_probabilities": as_json.cast(pa.large_string()),
            }
        )
