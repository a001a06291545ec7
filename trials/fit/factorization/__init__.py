"""K-LV and K-LF: the paper's ordinal latent factor models, trained in shards."""

from trials.fit.factorization.methods import LatentFactors, LatentVariables

__all__ = ["LatentFactors", "LatentVariables"]
