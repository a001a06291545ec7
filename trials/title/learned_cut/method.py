"""`learned-cut`, the paper's future work: learn what each word is worth, and cut where the rest do not pay."""

from typing import Any

import numpy as np

from trials.contract import Model
from trials.numerics import forest, trees
from trials.numerics.trees import as_matrix
from trials.settings import MethodSpec
from trials.title.bleu import Answers
from trials.title.data.tokens import WORD_BUCKETS
from trials.title.learned_cut.options import Options, choose, exchange_rates, tune_decision
from trials.title.method import Queries, TitleData, TitleMethod
from trials.title.rules.method import Rules

LEARNING_WORDS = 500_000
_SURVIVAL_SESSIONS = 300_000
_SURVIVAL_PRIOR = 10


def last_title_only(rows: Queries) -> Options:
    return Options.of(rows.titles, np.arange(len(rows) + 1), rows.last_title)


def word_survival(data: TitleData, sessions: np.ndarray) -> np.ndarray:
    """Per word bucket, the share of the word's tokens that are still there in the next title."""
    sessions = sessions[:_SURVIVAL_SESSIONS]
    rows = data.train.take(sessions)
    options = last_title_only(rows)
    survived = options.per_word(options.matches(rows.titles, data.reference[sessions])[:, 0])
    tokens, bucket = options.per_word(rows.titles.length(options.entry)), rows.titles.bucket[options.entry]
    prior = _SURVIVAL_PRIOR * survived.sum() / max(tokens.sum(), 1)
    share = (np.bincount(bucket, survived, WORD_BUCKETS) + prior) / (
        np.bincount(bucket, tokens, WORD_BUCKETS) + _SURVIVAL_PRIOR
    )
    return share.astype(np.float16)


def word_features(model: Model, rows: Queries, options: Options) -> dict[str, np.ndarray]:
    """A column per feature of each option's words. Stored trees know them by position."""
    titles, option, position = rows.titles, options.option, options.position
    words, session = np.diff(options.word_start)[option], options.session[option]
    length = titles.length(options.entry)
    survival = model["survival"][titles.bucket[options.entry]].astype(np.float32)
    return {
        "position": position,
        "words": words,
        "words_left": words - position,
        "tokens_so_far": length,
        "tokens": options.per_word(length),
        "locale": rows.sessions.locale[session],
        "past_the_rules_cut": position - Rules.predict(model, rows).kept[session],
        "survival": survival,
        "survival_of_word_before": np.where(position > 0, np.roll(survival, 1), -1),
        "mean_survival_so_far": options.per_prefix(survival) / (position + 1),
        "views": np.diff(rows.sessions.start)[session],
    }


class LearnedCut(TitleMethod):
    """A step is a boosting round, on each word's gain. The parameters are LightGBM's."""

    step_name = "boosting rounds"

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        if spec.after is None:
            raise ValueError("`after` must name the stage that it builds on")
        spec.require(**trees.SPACE)

    @classmethod
    def describe(cls, model: Model, rows: Queries) -> tuple[Options, np.ndarray]:
        """The options, and their words' features. The first feature is the log of a first guess at the gain."""
        options = last_title_only(rows)
        guess = np.log(np.maximum(options.per_word(rows.titles.length(options.entry)), 0.1) * 4 * model["cost"][0])
        return options, as_matrix({"log_guess": guess, **word_features(model, rows, options)})

    def examples(self) -> tuple[Model, tuple[Options, np.ndarray], np.ndarray, tuple[Options, np.ndarray]]:
        """What the model rests on; the training words, with their references; and the validation words."""
        train = self.data.train
        words = np.cumsum(train.titles.words(train.last_title))
        count = max(min(len(train) // 2, int(np.searchsorted(words, LEARNING_WORDS))), 1)
        rows, reference = train.take(np.arange(count)), self.data.reference[:count]
        # From other sessions, so that a word's own fate is not among its features.
        basis = self.parent | {"survival": word_survival(self.data, np.arange(count, len(train)))}
        basis |= exchange_rates(train.titles, Rules.predict(basis, rows), reference)
        return basis, self.describe(basis, rows), reference, self.describe(basis, self.data.valid)

    def _problem(self, _: Model) -> tuple[Model, Any, tuple[Options, np.ndarray]]:
        basis, (options, features), reference, valid = self.examples()
        gain = options.per_word(options.matches(self.data.train.titles, reference) @ basis["gain"])
        # Poisson, because a word's gain is the first guess times what the trees learn, and never negative.
        return basis, trees.dataset(features, np.maximum(gain, 1e-9), init_score=features[:, 0]), valid

    def setup(self) -> None:
        self.basis, words, self.valid = self.parent.once(self._problem, type(self))
        self.booster = trees.start(words, self.params, self.seed, objective="poisson", max_delta_step=2)
        self.rounds = 0

    def train(self, steps: int) -> None:
        trees.grow(self.booster, steps - self.rounds)
        self.rounds = steps
        self.trained = self.basis | {"word_trees": trees.dump(self.booster)}
        valid, (options, features) = self.data.valid, self.valid
        gain, rule_kept = _gain(self.trained, options, features), Rules.predict(self.basis, valid).kept
        self.trained["decision"], self.bleu = tune_decision(
            self.basis, valid.titles, options, gain, rule_kept, self.data.valid_reference, self.data.valid_half
        )

    def score(self) -> float:
        return self.bleu

    def model(self) -> Model:
        return self.trained

    @classmethod
    def predict(cls, model: Model, rows: Queries) -> Answers:
        options, features = cls.describe(model, rows)
        return choose(model, rows.titles, options, _gain(model, options, features), Rules.predict(model, rows).kept)


def _gain(model: Model, options: Options, features: np.ndarray) -> np.ndarray:
    return options.per_prefix(np.exp(features[:, 0] + forest.predict(model["word_trees"], features)))
