"""What a report needs to know of a task's paper. Light, so that printing a table imports no science."""

from dataclasses import dataclass, field

# In a claim: the method with the best validation score, the other side excepted; of all, or of the paper's.
BEST, BEST_OF_PAPER = "*best*", "*best of the paper*"


@dataclass(frozen=True)
class Claim:
    """`better` scores above `worse`."""

    text: str
    better: str
    worse: str


@dataclass(frozen=True)
class Paper:
    """A task's metric, and what was published.

    Attributes:
        digits: The decimals that a score is shown with.
        resampled: What is independent among test rows, such as customers.
        methods: The methods of its Table 2.
        variants: Further stages that are the paper's: its methods at its own settings.
        table2: The published figures, by data set and method. They are references, and never enter a result.
        improvements: The (method, over) columns of Table 2.
        split: The kind of split that the published figures are for.
    """

    citation: str
    metric: str
    digits: int = 3
    resampled: str = "rows"
    methods: tuple[str, ...] = ()
    variants: tuple[str, ...] = ()
    table2: dict[str, dict[str, float]] = field(default_factory=dict)
    improvements: tuple[tuple[str, str], ...] = ()
    claims: tuple[Claim, ...] = ()
    split: str = "random"

    def figures(self, published_as: str | None, split: str) -> dict[str, float]:
        """Its figure for each method, if both the data and the kind of split are its own."""
        return self.table2.get(published_as or "", {}) if split == self.split else {}
