"""What a run found, in plain sentences, and a verdict on each of the paper's claims."""

from dataclasses import dataclass

from harness.reporting.comparison import Comparison
from harness.reporting.significance import LEVEL, Interval
from trials.paper import BEST, BEST_OF_PAPER

HOLDS, REVERSED, RULED_OUT, UNDECIDED, IDENTICAL = "holds", "reversed", "gain ruled out", "undecided", "same answers"


@dataclass(frozen=True)
class Verdict:
    """One claim, that `better` scores above `worse`, on this run."""

    text: str
    better: str
    worse: str
    interval: Interval
    published_gain: float | None  # if the data is the paper's
    outcome: str


def verdicts(comparison: Comparison) -> list[Verdict]:
    """A verdict on each claim whose methods the run has."""
    methods, published = comparison.methods, comparison.published
    of_paper = [method for method in methods if method in comparison.paper.methods]
    pairs = []
    for claim in comparison.paper.claims:
        better = comparison.best([m for m in methods if m != claim.worse]) if claim.better == BEST else claim.better
        others = [method for method in of_paper if method != claim.better]
        whole_table = len(of_paper) == len(comparison.paper.methods)
        worse = (comparison.best(others) if whole_table else None) if claim.worse == BEST_OF_PAPER else claim.worse
        if better and worse and better in methods and worse in methods:
            pairs.append((claim, better, worse))
    found = []
    for claim, better, worse in pairs:
        if interval := comparison.difference(better, worse, len(pairs)):
            is_published = claim.better != BEST and better in published and worse in published
            gain = published[better] - published[worse] if is_published else None
            found.append(Verdict(claim.text, better, worse, interval, gain, _outcome(comparison, interval, gain)))
    return found


def _outcome(comparison: Comparison, interval: Interval, published_gain: float | None) -> str:
    if interval.is_nil:
        return IDENTICAL
    if sign := comparison.sign(interval):
        return HOLDS if sign > 0 else REVERSED
    is_excluded = published_gain is not None and published_gain > interval.high and not comparison.too_small
    return RULED_OUT if is_excluded else UNDECIDED


def findings(comparison: Comparison) -> list[str]:
    """The page's opening: what won and how surely, whose methods are whose, and what became of the paper."""
    if not (best := comparison.best(comparison.methods)):
        return []
    ours = [method for method in comparison.methods if comparison.origin(method) == "ours"]
    own = [method for method in comparison.methods if comparison.origin(method) == "user's"]
    sentences = [_winner(comparison, best), _reproduction(comparison)]
    if ours:
        sentences.append(f"Not from the paper, but this project's own: {', '.join(ours)}.")
    if own:
        sentences.append(f"Added by whoever made this run: {', '.join(own)}.")
    return sentences


def _winner(comparison: Comparison, best: str) -> str:
    if comparison.too_small:
        return "The test split is too small to say which method is best."
    spell, paper = comparison.spell, comparison.paper
    text = f"{best} is best on the validation rows, and has a test {paper.metric} of {spell(comparison.scores[best])}."
    runner_up = comparison.best([method for method in comparison.methods if method != best])
    rivals = [
        method
        for method in comparison.methods[::-1]
        if method in (runner_up, comparison.config["baseline"]) and method != best
    ]
    for rival in rivals:
        if (interval := comparison.difference(best, rival, len(rivals))) is None:
            continue
        role = "the baseline" if rival == comparison.config["baseline"] else "the runner-up"
        if interval.is_nil:
            text += f" It gives the same answers as {role}, {rival}."
            continue
        sure = "which is more than chance" if interval.sign else "which could be chance"
        side, reach = "above" if interval.estimate >= 0 else "below", interval.high - interval.estimate
        text += f" It is {spell(abs(interval.estimate))} {side} {role}, {rival}, {sure}"
        text += f" (± {spell(reach)} at {1 - LEVEL:.0%})."
    return text


def _reproduction(comparison: Comparison) -> str:
    published, scores, spell = comparison.published, comparison.scores, comparison.spell
    if not published:
        what = (
            "The data is synthetic" if comparison.dataset["synthetic"] else "The data or its split is not the paper's"
        )
        return f"{what}, so this run is no test of the paper."
    if not (shared := [method for method in comparison.methods if method in published]):
        return "None of the paper's methods was run."
    below = [f"{m} ({spell(scores[m])} against {spell(published[m])})" for m in shared if scores[m] < published[m]]
    text = f"{len(shared) - len(below)} of the {len(shared)} published scores here were reached or passed"
    text += f"; not those of {', '.join(below)}." if below else "."
    if len(searched := [method for method in shared if method in comparison.paper.methods]) > 1:
        theirs, ours = (sorted(searched, key=lambda method: -by[method]) for by in (published, scores))
        order = f"The paper's order is {', '.join(theirs)}"
        text += f" {order}, and so is this run's." if ours == theirs else f" {order}; this run's is {', '.join(ours)}."
        text += " The verdicts below say which differences are more than chance."
    return text
