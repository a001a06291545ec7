"""The paper's second step: prototypes, LMNN and k-NN."""

from trials.fit.metric_learning.method import MetricLearning

__all__ = ["MetricLearning"]
