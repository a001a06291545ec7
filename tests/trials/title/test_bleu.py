import numpy as np
import pyarrow as pa
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from trials.reading.text import Text
from trials.title.bleu import Answers, answer_statistics, bleu, bleu_influence
from trials.title.data.tokens import prefix, tokenise_titles
from trials.title.evaluation.matching import expected_matches
from trials.title.evaluation.rule_table import gather_rule_table, words_kept
from trials.workers import LocalWorkers

WORDS = [
    "a",
    "b",
    "a",
    "b",
    "Größe",
    "é",
    "3.5",
    "1,000",
    "2-",
    "x-",
    "7.",
    ".",
    ",b",
    "&amp;",
    "&lt;i&gt;",
    "(c)",
    "収納",
    "ケース。",
    "<skipped>",
]
SPACES = [" ", " ", " ", " ", "  ", "\u3000", "\xa0", "\t", "\n", "\x1f", ""]
titles = st.lists(st.tuples(st.sampled_from(SPACES), st.sampled_from(WORDS)), min_size=1, max_size=14).map(
    lambda parts: "".join(space + word for space, word in parts).strip()
)
# The next title starts as the last one does, so that long n-grams match too.
pairs = st.lists(
    st.tuples(titles, titles, titles).map(lambda t: (f"{t[0]} {t[1]}", f"{t[0]} {t[2]}")) | st.tuples(titles, titles),
    min_size=1,
    max_size=12,
)


def oracle(hypotheses, references, tokenizer="13a"):
    return (
        sacrebleu.corpus_bleu(hypotheses, [references], tokenize=tokenizer, smooth_method="none", force=True).score
        / 100
    )


def by_the_prose(title, x, y, z):
    n = len(title.split())
    return prefix(title, x if n > x else max(n - z, 1) if n >= y else n)


@pytest.mark.parametrize("tokenizer", ["13a", "intl", "char", "none", "zh"])
@given(pairs, st.integers(1, 20), st.integers(1, 20), st.integers(0, 5))
def test_our_bleu_is_sacrebleus(tokenizer, pairs, x, y, z):
    texts = Text.of([title for pair in pairs for title in pair])
    last, reference = texts.codes[::2], texts.codes[1::2]
    tokens, rule = tokenise_titles(texts.values, tokenizer, LocalWorkers()), np.array([x, y, z])
    expected = oracle([by_the_prose(a, x, y, z) for a, _ in pairs], [b for _, b in pairs], tokenizer)
    rows = answer_statistics(tokens, Answers(last, words_kept(tokens.words(last), rule)), reference)
    table = gather_rule_table(tokens, last, reference, np.arange(len(last)) % 3 - 1, 2, LocalWorkers())
    for ours in (bleu(rows.sum(axis=0)), table.score(rule), table.grid(rule[None])[0]):
        assert ours == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("tokenizer", ["13a", "intl"])
@pytest.mark.parametrize("letters", ["a", "ab", "abcdefghijkl"])
def test_weighted_matches_with_references_of_any_length(tokenizer, letters):
    random = np.random.default_rng(0)
    sizes = [70, 3, 130, 1, 61, 63, 64, 65, 66, 67, 68, 124, 125, 126, 200]
    texts = [" ".join(random.choice(list(letters), size)) for size in sizes]
    tokens = tokenise_titles(pa.array(texts, pa.large_string()), tokenizer, LocalWorkers())
    hypotheses, references, weights = np.arange(3), np.arange(2, len(texts)), random.integers(1, 9, len(texts) - 2)
    ours = expected_matches(tokens, np.array([0, 2, 3]), hypotheses, np.array([0, 7, 13]), references, weights)
    expected = [
        sum(
            weight * np.array(sacrebleu.sentence_bleu(prefix(texts[own], kept), [texts[other]]).counts)
            for other, weight in zip(references[group], weights[group], strict=True)
        )
        for own, group in zip(hypotheses, (slice(7), slice(7), slice(7, 13)), strict=True)
        for kept in range(1, sizes[own] + 1)
    ]
    np.testing.assert_array_equal(ours, expected)


def test_the_papers_rules():
    assert words_kept(np.array([1, 25, 26, 30, 31, 50]), np.array([30, 26, 1])).tolist() == [1, 25, 25, 29, 30, 30]
    assert prefix("防水\u3000ケース  黒", 2) == "防水\u3000ケース"


def test_influence_is_the_effect_of_one_more_copy():
    random = np.random.default_rng(0)
    texts = pa.array(
        [" ".join(random.choice(list("abc"), size)) for size in random.integers(4, 12, 4000)], pa.large_string()
    )
    tokens, last = tokenise_titles(texts, "13a", LocalWorkers()), np.arange(2000)
    rows = answer_statistics(tokens, Answers(last, tokens.words(last) - 1), last + 2000)
    changes = [bleu(rows.sum(axis=0) + row) - bleu(rows.sum(axis=0)) for row in rows[:20]]
    np.testing.assert_allclose(bleu_influence(rows)[:20], changes, atol=2e-6)
