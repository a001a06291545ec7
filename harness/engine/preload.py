"""Embedded Ray's workers import this as they start, so that they are ready by the time Tune asks for them."""

from importlib import import_module

from harness.engine.cluster import set_up_worker

set_up_worker()
import_module("harness.engine.trainable")
import_module("trials.compiled").load_compiler()
