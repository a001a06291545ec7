"""A few small neural networks on the booster's features. They are smooth where trees are stepped."""

import warnings

import numpy as np

from trials.contract import Model
from trials.fit.paper import FIT

_MEMBERS, _HIDDEN, _EPOCHS = 2, 64, 5
_LEAST_UPDATES = 300


def _inputs(model: Model, features: np.ndarray) -> np.ndarray:
    standard = (features - model["network.mean"]) / model["network.spread"]
    missing = np.isnan(features[:, model["network.gappy"]])
    return np.hstack([np.nan_to_num(standard.clip(-4, 4), copy=False), missing], dtype=np.float32)


def fit_network(features: np.ndarray, labels: np.ndarray, seed: int) -> Model:
    """The members are stored side by side as one wider network, whose output is their mean."""
    from sklearn.neural_network import MLPClassifier

    known = np.ma.masked_invalid(features)
    model = {
        "network.mean": known.mean(axis=0).filled(0).astype(np.float32),
        "network.spread": (known.std(axis=0).filled(0) + 1e-6).astype(np.float32),
        "network.gappy": np.isnan(features).any(axis=0),
    }
    inputs, batch = np.ascontiguousarray(_inputs(model, features)), min(512, len(labels))
    epochs = max(_EPOCHS, _LEAST_UPDATES * batch // len(labels))
    with warnings.catch_warnings(action="ignore"):  # stopping before convergence is the regulariser
        members = [
            MLPClassifier(
                (_HIDDEN,),
                alpha=0.1,
                learning_rate_init=0.002,
                batch_size=batch,
                max_iter=epochs,
                random_state=seed * _MEMBERS + index,
            ).fit(inputs, labels)
            for index in range(_MEMBERS)
        ]
    return model | {
        "network.hidden": np.hstack([member.coefs_[0] for member in members]),
        "network.hidden_bias": np.hstack([member.intercepts_[0] for member in members]),
        "network.output": np.vstack([member.coefs_[1] for member in members]) / _MEMBERS,
        "network.output_bias": np.mean([member.intercepts_[1] for member in members], axis=0),
    }


def network_odds(model: Model, features: np.ndarray) -> np.ndarray:
    """Log odds of small and of large against fit, (2, rows)."""
    # In float64, so that a row's answer does not depend on how BLAS rounds its place in the batch.
    hidden = _inputs(model, features).astype(np.float64) @ model["network.hidden"] + model["network.hidden_bias"]
    logits = (hidden.clip(min=0, out=hidden) @ model["network.output"] + model["network.output_bias"]).T
    return (logits[::2] - logits[FIT]).astype(np.float32)
