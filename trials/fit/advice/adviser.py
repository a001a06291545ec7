"""Size advice as a table, in the shop's own spelling."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trials.contract import Model
from trials.fit.advice import choice, format_1, profile, systems
from trials.fit.advice.choice import ADVISED, Advice
from trials.fit.advice.logit import Choices
from trials.fit.advice.offers import describe_offers
from trials.fit.boosted.history import find_pairs, pair_keys
from trials.fit.data.encoding import Encoder, beside, product_keys
from trials.fit.data.settings import FitSettings
from trials.fit.data.transactions import SIZE_SCALE
from trials.fit.rows import UNSEEN, Rows
from trials.numerics import ragged
from trials.numerics.batches import in_batches
from trials.reading.text import BLANK, Lookup, Text, unpack

_BATCH_ROWS = 4_000
_BASES = ("the item's sales alone", "measurements", "purchase history", "purchase history and measurements")


class Adviser:
    """Advises among each item's sizes on offer: the catalogue's where it lists the item, or else those sold."""

    def __init__(self, model: Model, settings: FitSettings) -> None:
        self.model, self.encoder = model, Encoder(model, settings)
        self.is_format_1 = "membership" not in model
        ids, sold_items = self.encoder.items.known, len(model["item_start"]) - 1
        product = model["spelling_product"]
        owner, label = ragged.owners(model["item_start"])[product], Text.of(unpack(model, "spellings"))
        scale = self.encoder.item_scales.at(owner)
        if (catalogue := self.encoder.catalogue) and not self.is_format_1:
            ids = pa.concat_arrays(
                [ids, catalogue.item.values.filter(Text.each(catalogue.item.values).ids_in(ids) == BLANK)]
            )
            listed, listed_scale = catalogue.item.ids_in(ids), self.encoder.listed_scales.at(catalogue.item.codes)
            place = self.encoder.scales.places(listed_scale, catalogue.size)
            on_scale = ~np.isnan(place) & (listed_scale.codes != BLANK)
            stays = ~np.isin(owner, listed[on_scale])
            owner = np.append(owner[stays], listed[on_scale])
            label = label.take(stays).followed_by(catalogue.size.take(on_scale))
            scale = scale.take(stays).followed_by(listed_scale.take(on_scale))
            size = np.append(model["product_size"][product[stays]], place[on_scale])
        else:
            size = model["product_size"][product]

        _, first, entry = np.unique(product_keys(owner, size), return_index=True, return_inverse=True)
        items, counts = np.unique(owner[first], return_counts=True)
        self.lists, self.start, self.labels = Lookup(ids.take(items)), ragged.starts(counts), label.take(first)
        quoted = [json.dumps(text, ensure_ascii=False) for text in label.values.to_pylist()]
        self.json_keys = pa.array(quoted, pa.string()).take(self.labels.codes)
        second = self.encoder.scales.seconds(scale, label).index_in(unpack(model, "seconds"))
        self.variant_keys, variant = np.unique(pair_keys(entry, second), return_index=True)
        self.variant_labels = label.take(variant)
        if not self.is_format_1:
            item = np.where(items < sold_items, items, UNSEEN)
            attributes = self._attributes(item, Text.each(self.lists.known), scale.take(first[self.start[:-1]]))
            self.offers = describe_offers(model, item, attributes, self.start, size[first])

    def _attributes(self, item: np.ndarray, ids: Text, scale: Text) -> dict[str, np.ndarray]:
        """Each list's attributes: those that training saw, or else the catalogue's."""
        attributes, catalogue = systems.attributes_of(self.model, item), self.encoder.catalogue
        for name, codes in attributes.items():
            listed = (
                scale if name == SIZE_SCALE else catalogue.describe(ids, name) if catalogue else Text.blank(len(ids))
            )
            attributes[name] = np.where(codes == UNSEEN, listed.index_in(self.encoder.categories[name]), codes)
        return attributes

    def recommend(self, source: Path | pd.DataFrame) -> pd.DataFrame:
        """The input's columns, then the advice."""
        purchases, rows, given = self.encoder.read(source, required=("item_id",))
        lists = self.lists.find(purchases.item)
        known = np.flatnonzero(lists != BLANK)
        parts = in_batches(lambda at: self._advise(lists[known[at]], rows.take(known[at])), len(known), _BATCH_ROWS)
        advice = pa.concat_tables(parts).take(pa.array(np.cumsum(lists != BLANK) - 1, mask=lists == BLANK))
        reason = advice["reason"].fill_null(choice.UNKNOWN_ITEM).to_numpy()
        basis = np.where(
            reason == ADVISED, 2 * (rows.customer != UNSEEN) + profile.is_measured(rows), len(_BASES) - 1 + reason
        )
        answers = {
            "recommended_size": advice["recommended_size"],
            "probability": advice["probability"],
            "reason": pa.array([None, *choice.REASONS[1:]]).take(reason),
            "size_probabilities": advice["size_probabilities"],
            "basis": pa.array([*_BASES, *(f"no advice: {text}" for text in choice.REASONS[1:])]).take(basis),
        }
        return beside(given, pa.table(answers).to_pandas(), purchases.notes)

    def _advise(self, lists: np.ndarray, rows: Rows) -> pa.Table:
        if not len(rows):
            advice = Advice(Choices.of(lists, self.start), np.empty(0, np.float32), lists, lists.astype(int))
        else:
            advice = (
                self._as_format_1(lists, rows)
                if self.is_format_1
                else choice.advise(self.model, self.offers, lists, rows)
            )
        choices, probabilities, best, reason = advice
        shown = pa.array(probabilities.astype(np.float32).round(6)).cast(pa.string())
        entries = pc.binary_join_element_wise(self.json_keys.take(choices.entry), shown, ": ")
        per_row = pc.binary_join(pa.ListArray.from_arrays(choices.start.astype(np.int32), entries), ", ")
        entry = choices.entry[best]
        variant = find_pairs(self.variant_keys, pair_keys(entry, self.model["usual_second"][rows.customer]))
        label = np.where(variant >= 0, self.variant_labels.codes[variant], self.labels.codes[entry])
        columns = {
            "recommended_size": Text(np.where(reason == ADVISED, label, BLANK), self.labels.values).to_arrow(),
            "probability": pa.array(probabilities[best], pa.float32(), mask=reason != ADVISED),
            "reason": reason,
            "size_probabilities": pc.binary_join_element_wise("{", per_row, "}", "").cast(pa.large_string()),
        }
        return pa.table(columns)

    def _as_format_1(self, lists: np.ndarray, rows: Rows) -> Advice:
        choices = Choices.of(lists, self.start)
        scores, ruled_out = format_1.score_sizes(self.model, profile.with_remembered_body(self.model, rows), choices)
        none_left = np.logical_and.reduceat(ruled_out, choices.start[:-1])
        probabilities = (
            ragged.softmax(np.where(ruled_out & ~none_left[choices.row], -np.inf, scores), choices.start) * ~ruled_out
        )
        best = ragged.argmax(probabilities, choices.start)
        return Advice(choices, probabilities, best, np.where(none_left, choice.ALL_RETURNED, ADVISED))
