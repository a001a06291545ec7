"""What a report needs to know of a task's paper. Light, so that printing a table imports no science."""

from dataclasses import dataclass

BEST = "*best*"  # in a claim: the method with the best validation score, the other side excepted


@dataclass(frozen=True)
class Claim:
    """`better` scores above `worse`."""

    text: str
    better: str
    worse: str


@dataclass(frozen=True)
class Paper:
    citation: str
    metric: str
    digits: int
    resampled: str  # what the bootstrap draws
    table2: dict[str, dict[str, float]]  # the published figures, by data set and method: references only
    improvements: tuple[tuple[str, str], ...]  # the (method, over) columns of Table 2
    claims: tuple[Claim, ...]
    split: str = "random"  # the kind of split that the published figures are for
