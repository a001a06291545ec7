"""What was read, and which kind of split suits it."""

import numpy as np
import pyarrow.compute as pc

from trials.contract import Dataset
from trials.reading.table import fingerprint
from trials.reading.text import Text
from trials.title import paper
from trials.title.data.settings import TitleSettings
from trials.title.data.shop import Shop
from trials.title.data.splits import NEW_ITEMS, locale_shares
from trials.title.data.tokens import scorer
from trials.title.evaluation.matching import ORDERS

_SAMPLED_TITLES = 2_000


def describe(
    name: str, shop: Shop, split: str | None, notes: list[str], settings: TitleSettings, synthetic: bool = False
) -> Dataset:
    """`split` is the kind that the user asked for, if any."""
    catalogue, sessions = shop.catalogue, shop.sessions
    suited, reason = _suited_split(shop)
    split, notes = split or suited, [*notes, *_short_titles(shop, settings.tokenizer)]
    if reason:
        asked = f"so validation uses the {split} split" if split == suited else f"but --split {split} was asked for"
        notes.append(f"{reason}, {asked}.")
    if not np.array_equal(*locale_shares(shop)):
        notes.append("The test sessions' mix of locales is not training's, so validation follows the test's.")
    held_out = "those that end in a tenth of the products" if split == NEW_ITEMS else "a random tenth"
    summary = {
        "sessions": len(sessions),
        "products": len(catalogue.keys),
        "locales": catalogue.locales.to_pylist(),
        "test sessions": f"the {shop.given_test:,} that were given" if shop.given_test else held_out,
        **shop.counts,
        "left out": shop.left_out,
        "BLEU": str(scorer(settings.tokenizer).get_signature()),
    }
    parsed: list[Text | np.ndarray] = [
        Text(shop.reference, shop.titles),
        catalogue.title,
        sessions.start,
        sessions.viewed,
        sessions.locale,
        shop.row,
    ]
    identity = fingerprint(parsed)
    is_contest = _is_amazon_m2(shop) and shop.rows_in_files[2] == paper.AMAZON_M2_TEST_SESSIONS
    yardstick, published_as = f"{identity} {settings.tokenizer}", paper.AMAZON_M2 if is_contest else None
    return Dataset(name, shop, identity, yardstick, summary, notes, published_as, synthetic, split)


def _is_amazon_m2(shop: Shop) -> bool:
    products, sessions, _ = shop.rows_in_files
    counts_match = (products, round(sessions, -5)) == (paper.AMAZON_M2_PRODUCTS, paper.AMAZON_M2_SESSIONS)
    return counts_match and set(shop.catalogue.locales.to_pylist()) == paper.AMAZON_M2_LOCALES


def _suited_split(shop: Shop) -> tuple[str, str]:
    """The kind of split, and why. Of given test labels, it uses only whether they are in the catalogue."""
    if _is_amazon_m2(shop):
        return NEW_ITEMS, "In Amazon-M2's task 3, the next product never occurs in training"
    if not shop.given_test:
        return "random", ""
    known = pc.mean(pc.is_in(shop.titles.take(shop.reference[-shop.given_test :]), shop.catalogue.titles)).as_py()
    return "random" if known >= 0.5 else NEW_ITEMS, f"{known:.0%} of the test titles occur in the catalogue"


def _short_titles(shop: Shop, tokenizer: str) -> list[str]:
    sample = shop.titles.take(shop.reference[:: max(len(shop.reference) // _SAMPLED_TITLES, 1)]).to_pylist()
    short = np.mean([len(scorer(tokenizer).tokenizer(title).split()) < ORDERS for title in sample]) if sample else 0
    if short < 0.8:
        return []
    return [
        f"{short:.0%} of the next titles have fewer than {ORDERS} tokens. BLEU-4 needs matches of {ORDERS} in "
        "a row, so "
        "scores will be 0 or near it. For short titles, or text without spaces, set input.tokenizer: char."
    ]
