"""The paper's word-deletion rules."""

from trials.title.rules.method import Rules

__all__ = ["Rules"]
