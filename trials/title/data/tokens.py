"""Every prefix of every title, as sacreBLEU's tokens."""

import re
import zlib
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sacrebleu.metrics import BLEU

from trials.workers import Workers

WORD_BUCKETS = 1 << 20
# These treat each word alike wherever it stands, so a word is tokenised once. Others see each prefix whole.
WORD_BY_WORD = ("13a", "none", "char")
_TEXTS_PER_PART = 50_000


class Titles(NamedTuple):
    """Word w of title t is entry word_start[t] + w. The prefix that ends there is tokens[first:end]."""

    word_start: np.ndarray
    first: np.ndarray
    end: np.ndarray
    tokens: np.ndarray
    bucket: np.ndarray  # a hash of the word's spelling
    vocabulary: int  # distinct tokens

    def head(self, count: int) -> "Titles":
        words = self.word_start[count]
        ends = self.end[:words]
        arrays = self.word_start[: count + 1], self.first[:words], ends, self.tokens[: ends[-1]], self.bucket[:words]
        return Titles(*arrays, self.vocabulary)

    def words(self, titles: np.ndarray) -> np.ndarray:
        return self.word_start[titles + 1] - self.word_start[titles]

    def length(self, entries: np.ndarray) -> np.ndarray:
        """Tokens in the prefixes that end at these entries."""
        return self.end[entries] - self.first[entries]

    def whole(self, titles: np.ndarray) -> np.ndarray:
        """The entries that end these titles."""
        return self.word_start[titles + 1] - 1

    def whole_length(self, titles: np.ndarray) -> np.ndarray:
        return self.length(self.whole(titles))


@cache
def scorer(tokenizer: str) -> BLEU:
    return BLEU(tokenize=tokenizer, smooth_method="none", references=[[""]])


def prefix(title: str, words: int) -> str:
    """The start of the original string, up to the end of that word."""
    found = re.match(rf"\s*(?:\S+\s+){{{words - 1}}}\S+", title)
    assert found
    return found[0]


def _tokenise(texts: pa.Array, tokenizer: str) -> tuple[pa.Array, np.ndarray]:
    tokenise, strings = scorer(tokenizer).tokenizer, texts.to_pylist()
    plain = tokenizer == "13a"  # it splits at punctuation alone, and is slow to find that there is none
    lists = [[text] if plain and text.isalnum() else tokenise(text).split() for text in strings]
    tokens = pa.array(lists, pa.large_list(pa.large_string()))
    return tokens, np.array([zlib.crc32(text.split()[-1].encode()) % WORD_BUCKETS for text in strings], np.int32)


def tokenise_titles(titles: pa.Array, tokenizer: str, workers: Workers) -> Titles:
    """`titles` are trimmed and not empty."""
    split = pc.utf8_split_whitespace(titles)
    word_start, words = split.offsets.to_numpy().astype(np.int64), pc.dictionary_encode(split.flatten())
    del split
    pieces, texts = words.indices.to_numpy().copy(), words.dictionary

    # 13a joins a word that is hyphenated across a line break.
    whole = pc.match_substring(titles, "\n").to_numpy(zero_copy_only=False) | (tokenizer not in WORD_BY_WORD)
    counts = np.diff(word_start)
    entries = np.flatnonzero(np.repeat(whole, counts))
    pairs = zip(titles.filter(whole).to_pylist(), counts[whole], strict=True)
    prefixes = [prefix(title, kept) for title, count in pairs for kept in range(1, count + 1)]
    pieces[entries] = len(texts) + np.arange(len(entries))
    texts = pa.concat_arrays([texts, pa.array(prefixes, texts.type)])

    # Copies, because a slice would take all of `texts` with it to a worker.
    parts = [pa.concat_arrays([texts[at : at + _TEXTS_PER_PART]]) for at in range(0, len(texts), _TEXTS_PER_PART)]
    lists, buckets = zip(*workers.map(_tokenise, parts, tokenizer), strict=True)
    piece_tokens = pa.concat_arrays(lists)
    numbered = pc.dictionary_encode(piece_tokens.flatten())
    tokens = pa.LargeListArray.from_arrays(piece_tokens.offsets, numbered.indices).take(pieces)
    edges = tokens.offsets.to_numpy().astype(np.uint32)
    first = np.repeat(edges[word_start[:-1]], counts)
    first[entries] = edges[entries]
    bucket = np.concatenate(buckets)[pieces]
    return Titles(word_start, first, edges[1:], tokens.flatten().to_numpy(), bucket, len(numbered.dictionary))
