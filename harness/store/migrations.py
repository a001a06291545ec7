"""Run folders of earlier formats, as today's code reads them. The folder itself is left as it is."""

from typing import Any

from harness.tasks import built_in_name

FORMAT = 2


def migrate(record: dict[str, Any]) -> None:
    """Bring the contents of a run.json up to `FORMAT`, in place."""
    if record["format_version"] == 1:
        _from_format_1(record)


def _from_format_1(record: dict[str, Any]) -> None:
    """Name built-in methods, give each data set its kind of split, and mark the models for `Task.upgrade`."""
    config = record["config"]
    for stages in (config["stages"], *(dataset["stages"] for dataset in record["datasets"])):
        for spec in stages.values():
            spec["class"] = built_in_name(record["task"], spec["class"]) or spec["class"]
    for dataset in record["datasets"]:
        dataset |= {"split": config["split"], "model_format": 1}
        if "refit" in dataset:
            dataset["refit"]["model_format"] = 1
    record["format_version"] = 2
