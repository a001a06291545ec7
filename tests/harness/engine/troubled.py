"""Methods that misbehave on request, as a user's might."""

import os
import time
from pathlib import Path

import numpy as np

from trials.fit.method import ItemRate


class Troubled(ItemRate):
    @classmethod
    def check(cls, spec):
        pass

    def train(self, steps):
        super().train(steps)
        trouble = self.params["trouble"]
        if trouble == "raises":
            raise ZeroDivisionError("the user's own mistake")
        if trouble == "hangs":
            time.sleep(600)
        if trouble == "slow":
            time.sleep(0.1)
        if trouble == "diverges" and steps > 1:
            self.shares = self.shares * np.nan
        if trouble == "dies once" and not Path(self.params["flag"]).exists():
            Path(self.params["flag"]).touch()
            os._exit(1)
        if trouble == "dies":
            os._exit(1)

    def score(self):
        return 1 / self.params["smoothing"] if self.params["trouble"].startswith("cannot") else super().score()

    def handover(self):
        if self.params["trouble"] == f"cannot hand over {self.params['smoothing']}":
            raise MemoryError("as a large handover may")
        return super().handover()
