"""Answering with the size advice that run folders of format 1 hold: a conditional logit on other features."""

import numpy as np

from trials.contract import Model
from trials.fit.advice.logit import Choices
from trials.fit.advice.profile import HISTORY_STRATA
from trials.fit.boosted.expected_size import body_size
from trials.fit.boosted.history import find_pairs, pair_keys
from trials.fit.paper import FIT, LARGE, SMALL
from trials.fit.rows import Rows


def score_sizes(model: Model, rows: Rows, choices: Choices) -> tuple[np.ndarray, np.ndarray]:
    """The log odds that each size is the one kept, and whether a return of the customer's rules it out."""
    row, product, spread, customer = choices.row, choices.entry, model["size_spread"], rows.customer
    levels, size = model["levels"].take(product, axis=1), model["sizes"][product]
    from_body = (levels - (body_size(model, rows) + model["customer_offset"][customer])[row]) / spread
    from_usual = np.nan_to_num((levels - model["usual"][customer][row]) / spread)
    in_this_size = model["pair_rows"].take(find_pairs(model["pairs.size"], pair_keys(customer[row], size)), axis=1)
    verdicts = model["verdicts"][:, find_pairs(model["pairs.item"], pair_keys(customer, rows.item))][:, row]
    of_body = [np.abs(from_body), np.square(from_body), np.log1p(np.abs(from_usual)), levels / spread]
    of_history = [np.log1p(in_this_size), in_this_size[0] > 0, in_this_size[0] / (model["bought"][customer][row] + 1)]
    features = np.vstack(
        [*of_body, model["of_product"].take(product, axis=1), *of_history, size == verdicts[FIT]], dtype=np.float32
    )
    stratum = np.searchsorted(HISTORY_STRATA, model["bought"][customer], "right")
    scores = np.einsum("fc,cf->c", features, model["weights"][stratum[row]])
    return scores, (size <= verdicts[SMALL]) | (size >= verdicts[LARGE])
