"""A third task, defined here alone: guess a number's double."""

from pathlib import Path

import numpy as np
import pandas as pd

from trials.contract import Dataset, Evaluation, Method, Prepared, Split, Task
from trials.entry import TaskEntry
from trials.paper import Paper
from trials.presenting.drawing import Section
from trials.settings import ReadSettings

ENTRY = TaskEntry(
    task="toy:Doubling",
    config=Path(__file__).with_name("toy.yaml"),
    paper=Paper("nobody", "negative error"),
    methods={"line": "toy:Line"},
    splits=("halves",),
    sections="toy:sections",
    output_columns=("guess",),
)


class Line(Method):
    def train(self, steps):
        pass

    def score(self):
        return -np.abs(self.predict(self.model(), self.data) - 2 * self.data).mean()

    def model(self):
        return {"slope": np.array(self.params["slope"])}

    @classmethod
    def predict(cls, model, rows):
        return model["slope"] * rows


class Doubling(Task):
    Settings, MethodBase = ReadSettings, Line

    def load(self, source, split):
        return Dataset("numbers", np.arange(100.0), "same", "same", {"rows": 100}, synthetic=True, split="halves")

    def split(self, dataset, kind, seed):
        return Split(kind, seed, *np.split(np.arange(100), [25, 50]))

    def prepare(self, dataset, split):
        return Prepared(dataset, split, dataset.rows[split.valid], {}, dataset.rows[split.test])

    def evaluate(self, prepared, method, model):
        errors = np.abs(method.predict(model, prepared.test) - 2 * prepared.test)
        influence = (errors.mean() - errors) / len(errors)
        return Evaluation(-errors.mean(), {}, pd.DataFrame({"error": errors}), influence, prepared.split.test)

    def answer(self, encoder, method, model, source):
        return pd.DataFrame({"guess": method.predict(model, pd.read_csv(source)["x"]), "basis": "a line"})


def sections(results):
    return [Section("The toy's own section", [f"It ranked {len(results.methods)} methods."])]
