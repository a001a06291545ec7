"""The paper's methods: the last viewed title, cut by its two rules (Suzuki et al. 2023, section 2.3)."""

import numpy as np

from trials.contract import Model
from trials.settings import MethodSpec
from trials.title.bleu import Answers
from trials.title.evaluation.rule_table import CUT_NOTHING, NO_LIMIT, words_kept
from trials.title.method import Queries, TitleMethod


class Rules(TitleMethod):
    """A step is one percent of the validation sessions.

    x, y, z: as in the paper; a rule whose parameters are absent or null is off.
    locale: the one locale to set; the others keep the parent's rules.
    """

    partial_scores = True
    step_name = "percent of the validation sessions"

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        bounds = {"x": (1, NO_LIMIT), "y": (1, NO_LIMIT), "z": (0, NO_LIMIT)}
        spec.require(**{name: limits for name, limits in bounds.items() if name in spec.space})
        if spec.rungs[-1] != 100:
            raise ValueError(f"the last rung is {spec.rungs[-1]}; it must be 100, all the validation sessions")

    def train(self, steps: int) -> None:
        self.percent = steps
        rule = [
            off if self.params.get(name) is None else self.params[name]
            for name, off in zip("xyz", CUT_NOTHING, strict=True)
        ]
        locales = [*self.data.locales, None]  # the last stands for unknown ones
        self.rules = np.array(self.parent.get("rules", [CUT_NOTHING] * len(locales)))
        locale = self.params.get("locale")
        self.rules[[locale in (None, name) for name in locales]] = rule

    def score(self) -> float:
        return self.data.rule_table.score(self.rules, self.percent)

    def model(self) -> Model:
        return {"rules": self.rules}

    @classmethod
    def predict(cls, model: Model, rows: Queries) -> Answers:
        last = rows.last_title
        return Answers(last, words_kept(rows.titles.words(last), model["rules"][rows.sessions.locale]))


def per_locale(methods: dict[str, MethodSpec], locales: list[str]) -> dict[str, MethodSpec]:
    """Turn each searched rule into a chain of one search per locale, each scored on all locales' BLEU."""
    planned = {}
    for name, spec in methods.items():
        if spec.class_ != "rules" or not spec.searched:
            planned[name] = spec
            continue
        after = spec.after
        for index, locale in enumerate(locales):
            last = index == len(locales) - 1
            stage = name if last else f"{name} {locale}"
            changes = {"after": after, "keep": 1, "ranked": spec.ranked and last, "always": spec.always and last}
            planned[stage] = spec.model_copy(update=changes | {"space": spec.space | {"locale": locale}})
            after = stage
    return planned
