"""Choosing among prefixes of a few titles, so as to raise corpus BLEU.

To first order, a prefix adds to log BLEU its `gain` (weighted n-gram matches) minus its `cost` (weighted
n-grams offered). The brevity penalty is not smooth, so it enters as a reward per token that is tuned.
"""

from dataclasses import dataclass

import numpy as np

from trials.contract import Model
from trials.numerics import ragged
from trials.title.bleu import MATCHES, TOTALS, Answers, answer_statistics, bleu, statistics
from trials.title.data.tokens import Titles
from trials.title.evaluation.matching import ORDERS, prefix_matches

_REWARDS = np.array([-0.6, -0.3, 0, 0.2, 0.4, 0.55, 0.7, 0.8, 0.9, 0.95, 1, 1.1, 1.3], np.float32)
_MARGINS = np.array([np.inf, 1, 0.3, 0.1, 0.03, 0.01, 0], np.float32)  # the rules' answer wins a tie


@dataclass(frozen=True)
class Options:
    """Some titles for each session, the last viewed first, laid out word after word."""

    session_start: np.ndarray  # over options
    title: np.ndarray
    word_start: np.ndarray
    entry: np.ndarray  # of each word, in `Titles`
    option: np.ndarray  # of each word

    @classmethod
    def of(cls, titles: Titles, session_start: np.ndarray, title: np.ndarray) -> "Options":
        word_start, entry = ragged.select(titles.word_start, title)
        return cls(session_start, title, word_start, entry, ragged.owners(word_start))

    @property
    def session(self) -> np.ndarray:
        """Of each option."""
        return ragged.owners(self.session_start)

    @property
    def position(self) -> np.ndarray:
        return np.arange(len(self.entry)) - self.word_start[self.option]

    def per_word(self, per_prefix: np.ndarray) -> np.ndarray:
        """What each word adds to the prefix before it."""
        added = np.diff(per_prefix.astype(np.float32), prepend=np.float32(0))
        added[self.word_start[:-1]] = per_prefix[self.word_start[:-1]]
        return added

    def per_prefix(self, per_word: np.ndarray) -> np.ndarray:
        running = np.append(0, np.cumsum(per_word, dtype=np.float64))
        return (running[1:] - running[self.word_start[:-1]][self.option]).astype(np.float32)

    def matches(self, titles: Titles, reference: np.ndarray) -> np.ndarray:
        return prefix_matches(titles, self.title, reference[self.session])

    def answers(self, words: np.ndarray) -> Answers:
        option = self.option[words]
        return Answers(self.title[option], words - self.word_start[option] + 1)


def exchange_rates(titles: Titles, answers: Answers, reference: np.ndarray) -> Model:
    """What one match, and one n-gram offered, of each order is worth around these answers' score."""
    means = (answer_statistics(titles, answers, reference).sum(axis=0) + 5) / len(reference)
    rates = (1 / (ORDERS * means)).astype(np.float32)
    return {"gain": rates[MATCHES], "cost": rates[TOTALS]}


def net_worth(model: Model, titles: Titles, options: Options, gain: np.ndarray, reward: float) -> np.ndarray:
    length = titles.length(options.entry)
    possible = np.arange(length.max(initial=0) + 1)
    cost = np.maximum(possible[:, None] - np.arange(ORDERS), 0) @ model["cost"]
    return gain + (reward * ORDERS * model["cost"][0] * possible - cost).astype(np.float32)[length]


def _contest(worth: np.ndarray, options: Options, rule_kept: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    start = options.word_start[options.session_start]
    best, default = ragged.argmax(worth, start), start[:-1] + rule_kept - 1
    return best, default, worth[best] - worth[default]


def choose(model: Model, titles: Titles, options: Options, gain: np.ndarray, rule_kept: np.ndarray) -> Answers:
    """The best prefix, where it beats the rules' answer by the margin."""
    reward, margin = model["decision"]
    best, default, lead = _contest(net_worth(model, titles, options, gain, reward), options, rule_kept)
    return options.answers(np.where(lead > margin, best, default))


def tune_decision(
    model: Model, titles: Titles, options: Options, gain: np.ndarray, rule_kept: np.ndarray, reference: np.ndarray,
    half: np.ndarray,
) -> tuple[np.ndarray, float]:  # fmt: skip
    """The reward and margin with the best BLEU on these sessions, and a BLEU that does not gain by that choice.

    For the score, each `half` of the sessions is answered with the other half's best decision.
    """
    matches, decisions, sums = options.matches(titles, reference), [], []
    halves = np.stack([half, ~half]).astype(np.float64)
    for reward in _REWARDS:
        best, default, lead = _contest(net_worth(model, titles, options, gain, reward), options, rule_kept)
        ours, rules = (statistics(titles, options.entry[words], matches[words], reference) for words in (best, default))
        of_rules, change = halves @ rules, (ours - rules).astype(np.float64)
        decisions += [(reward, margin) for margin in _MARGINS]
        sums += [(of_rules + (halves * (lead > margin)) @ change).astype(np.int64) for margin in _MARGINS]
    first, second = (np.argmax([bleu(own[side]) for own in sums]) for side in range(2))
    chosen = np.argmax([bleu(own.sum(axis=0)) for own in sums])
    return np.array(decisions[chosen]), bleu(sums[second][0] + sums[first][1])
