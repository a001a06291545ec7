"""Learning where to cut a title."""

from trials.title.learned_cut.method import LearnedCut

__all__ = ["LearnedCut"]
