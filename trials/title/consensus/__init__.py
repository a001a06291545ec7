"""Answering with what the likely next titles agree on."""

from trials.title.consensus.method import Consensus, ScreenedNextItem

__all__ = ["Consensus", "ScreenedNextItem"]
