"""The Tune callbacks that a config names, such as MLflow's."""

from pkgutil import resolve_name
from typing import Any

from ray import tune

from trials.errors import InputError

_SHORT_NAMES = {
    "tensorboard": "ray.tune.logger.TBXLoggerCallback",
    "mlflow": "ray.air.integrations.mlflow.MLflowLoggerCallback",
    "wandb": "ray.air.integrations.wandb.WandbLoggerCallback",
}


def make_trackers(named: dict[str, dict[str, Any] | None]) -> list[tune.Callback]:
    """Build each callback, given by its short name or its import path, from its arguments."""
    trackers = []
    for name, arguments in named.items():
        try:
            tracker = resolve_name(_SHORT_NAMES.get(name, name))(**arguments or {})
            if not isinstance(tracker, tune.Callback):
                raise TypeError("it is not a ray.tune.Callback")
            tracker.setup()
        except (ImportError, AttributeError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"config: callbacks.{name} cannot be set up ({error}). Give {', '.join(_SHORT_NAMES)} or an import "
                "path, and install its package."
            ) from None
        trackers.append(tracker)
    return trackers
