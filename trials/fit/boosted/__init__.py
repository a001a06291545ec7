"""`boosted`: the id model, out-of-fold features, trees and a small network."""

from trials.fit.boosted.method import Boosted

__all__ = ["Boosted"]
