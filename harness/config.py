"""A run's configuration: the task's defaults, then the user's file, then the flags."""

import difflib
import re
from pathlib import Path
from typing import Any, Literal, TypeVar

import yaml
from pydantic import BaseModel, Field, PositiveInt, ValidationError, field_validator

from harness.tasks import TASKS
from trials.errors import InputError
from trials.settings import MethodSpec, Settings

Parsed = TypeVar("Parsed", bound=BaseModel)

# A wheel carries the configs inside this package; a checkout has them beside it.
CONFIGS = next(path / "configs" for path in Path(__file__).parents[:2] if (path / "configs").is_dir())


class Engine(Settings):
    """Where and how hard to run. These may change when a run is resumed."""

    address: str | None = Field(None, description="A Ray cluster's address, `auto`, or `local` for embedded Ray.")
    cpus: PositiveInt | None = Field(None, description="Logical CPUs of embedded Ray; by default, all.")
    retries: int = Field(2, ge=0, description="Further attempts at a trial whose process or node died.")
    timeout: float = Field(3600, gt=0, description="Seconds that a trial may take to reach its next rung.")
    trials_at_once: PositiveInt | None = Field(None, description="Per search. With 1, a search is repeatable.")


class Config(Settings):
    task: Literal["fit", "title"]
    data: list[str] = Field(["demo"], min_length=1, description="Published data sets by name, or paths.")
    methods: list[str] | None = Field(None, min_length=1, description="Stages to rank; by default, all.")
    baseline: str = Field(description="The stage that is drawn as the reference in figures.")
    split: Literal["random", "time", "customer"] = "random"
    seeds: PositiveInt = Field(1, description="Repeats of the whole experiment, each on its own split.")
    first_seed: int = Field(0, ge=0)
    trials: PositiveInt | None = Field(None, description="Replaces every search's budget.")
    sampler: Literal["tpe", "random"] = "tpe"
    shards: PositiveInt | Literal["auto"] = Field("auto", description="Actors per factorization.")
    input: dict[str, Any] = Field({}, description="How to read the data; each task has its own keys.")
    engine: Engine = Engine()
    stages: dict[str, MethodSpec]

    @field_validator("data", "methods", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @property
    def seed_list(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)


class _Loader(yaml.SafeLoader):
    """YAML 1.1 would read 1e-3 as text."""


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"-?[\d.]+[eE][-+]?\d+$"), "-.0123456789")


def find_config(name: str) -> Path:
    """A file, or else one of the shipped configs by name."""
    path = Path(name)
    shipped = CONFIGS / f"{path.stem}.yaml"
    if not path.exists() and (name == path.stem or str(path.parent) == "configs") and shipped.exists():
        return shipped
    return path


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = path.read_bytes()
        settings = yaml.load(content, _Loader) or {}
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"the config {path} cannot be read: {error}") from None
    if not isinstance(settings, dict):
        raise InputError(f"the config {path} must be a mapping of keys to values.")
    if isinstance(settings.get("input"), dict):
        # As typed: to YAML, the size 00 is the number 0 and the label No is false.
        typed = yaml.load(content, yaml.BaseLoader)["input"]
        if "<<" in typed:
            raise InputError(f"the config {path}: write the keys under `input` out, without `<<`.")
        settings["input"] = {key: typed[str(key)] for key, value in settings["input"].items() if value is not None}
    return settings


def input_block(settings: dict[str, Any]) -> dict[str, Any]:
    """For commands that use only this part of a config, but must not pass over a misplaced key."""
    if unknown := [key for key in settings if key not in Config.model_fields]:
        raise InputError(f"unknown config key {unknown[0]!r}. Settings for reading the data go under `input`.")
    if not isinstance(block := settings.get("input") or {}, dict):
        raise InputError("config: input must be a mapping of keys to values.")
    return block


def merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_mappings = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both_mappings else value
    return merged


def resolve(from_file: dict[str, Any], from_flags: dict[str, Any]) -> Config:
    given = merge(from_file, from_flags)
    if given.get("task") not in list(TASKS):
        raise InputError(f"name a task: --task {' or --task '.join(TASKS)}.")
    if from_file.get("task", given["task"]) != given["task"]:
        raise InputError(f"the config is for the {from_file['task']} task, but --task is {given['task']}.")
    defaults = read_yaml(CONFIGS / f"{given['task']}.yaml")
    if isinstance(given.get("stages"), dict):
        spelled = {name.casefold(): name for name in defaults["stages"]}
        given["stages"] = {spelled.get(str(name).casefold(), name): spec for name, spec in given["stages"].items()}
    return parse(Config, merge(defaults, given))


def parse(model: type[Parsed], values: dict[str, Any], *within: str) -> Parsed:
    """Validate, and say what is wrong in terms of the config's keys."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    path = [*within, *(str(part) for part in problem["loc"] if "[" not in str(part) and "-int" not in str(part))]
    if problem["type"] == "extra_forbidden":
        known = [*model.model_fields, *MethodSpec.model_fields, *Engine.model_fields]
        near = [key for key in difflib.get_close_matches(path[-1], known, 1) if key != path[-1]]
        raise InputError(f"unknown config key {'.'.join(path)!r}." + "".join(f" Did you mean {key!r}?" for key in near))
    given = "" if isinstance(problem["input"], dict) else f" (it is {problem['input']!r})"
    raise InputError(f"config: {'.'.join(path)}: {problem['msg'].removeprefix('Value error, ')}{given}.")
