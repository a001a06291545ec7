"""The Python API: search from Python, read a run, and answer with its models. See docs/python.md."""

from harness.api.answers import Predictor, Recommender, articles
from harness.api.runs import Run
from harness.api.searching import run_trial, tune

__all__ = ["Predictor", "Recommender", "Run", "articles", "run_trial", "tune"]
