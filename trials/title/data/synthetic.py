"""A synthetic multilingual shop with keyword tails. It exercises the code, and is no evidence of accuracy."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trials.numerics import ragged

_SYLLABLES = {
    "UK": "ba ker lin so ton mi ra del pro flex tra us",
    "DE": "über schuh grö ße ha ken lich ber mö tas zeu wä",
    "JP": "カ バー 収 納 ケ ース 防 水 軽 量 セ ット",
}
_FAMILY = 5  # variants of one product
_WORDS_PER_LOCALE = 12**4


def _join(values: pa.Array, start: np.ndarray, separator: str) -> pa.Array:
    lists = pa.LargeListArray.from_arrays(start, values.cast(pa.large_string()))
    return pc.binary_join(lists, pa.scalar(separator, pa.large_string()))


def synthetic_shop(sessions: int = 6_000, products: int = 1_500, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Products and sessions. Shoppers mostly move between variants of one product, whose titles share
    a head. Two variants in five go on with a tail of keywords, and shoppers seldom end on those.
    """
    random = np.random.default_rng(seed)
    families = products // _FAMILY
    family = np.arange(families * _FAMILY) // _FAMILY
    locale = family % len(_SYLLABLES)
    vocabulary = pa.array(
        a + b + c + d
        for text in _SYLLABLES.values()
        for s in [text.split()]
        for a in s
        for b in s
        for c in s
        for d in s
    )
    head_start = ragged.starts(random.integers(8, 24, families))
    heads = random.integers(200, _WORDS_PER_LOCALE, head_start[-1])
    head_length = np.diff(head_start)[family]
    start = ragged.starts(
        head_length + 1 + (np.arange(len(family)) % _FAMILY < 2) * random.integers(6, 20, len(family))
    )
    owner = ragged.owners(start)
    words = random.integers(200, size=start[-1])
    words[np.arange(start[-1]) - start[owner] < head_length[owner]] = heads[ragged.select(head_start, family)[1]]
    titles = _join(vocabulary.take(words + _WORDS_PER_LOCALE * locale[owner]), start, " ")
    ids = pa.array([f"B{number:09d}" for number in range(len(family))])
    locales = pa.array(list(_SYLLABLES))

    start = ragged.starts(np.minimum(1 + random.geometric(0.3, sessions), 40))
    browsing = (families * random.random(sessions) ** 2).astype(np.int64)
    viewed = browsing[ragged.owners(start)] * _FAMILY + random.integers(_FAMILY, size=start[-1])
    wanders = random.random(sessions) < 0.35  # to a related product of the same locale
    following = browsing + wanders * len(_SYLLABLES) * random.integers(1, 4, sessions)
    following = np.where(following < families, following, browsing) * _FAMILY
    following += random.choice(_FAMILY, sessions, p=[0.05, 0.05, 0.3, 0.3, 0.3])
    lists = pd.Series(_join(ids.take(viewed), start, "' '"), dtype="str")
    return (
        pa.table({"id": ids, "locale": locales.take(locale), "title": titles}).to_pandas(),
        pa.table({"next_item": ids.take(following), "locale": locales.take(locale[following])})
        .to_pandas()
        .assign(prev_items="['" + lists + "']")[["prev_items", "next_item", "locale"]],
    )
