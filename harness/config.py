"""A run's configuration: the task's defaults, then the user's file, then the flags."""

import difflib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

import yaml
from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, ValidationError, field_validator

from harness.tasks import built_in_name, entry_of
from trials.errors import InputError
from trials.settings import MethodSpec, Settings

Parsed = TypeVar("Parsed", bound=BaseModel)

# A wheel carries the configs inside this package; a checkout has them beside it.
CONFIGS = next(path / "configs" for path in Path(__file__).parents[:2] if (path / "configs").is_dir())
FRAME = "<DataFrame>"  # stands in `data` for rows that were passed from Python


class Engine(Settings):
    """Where and how hard to run. These may change when a run is resumed."""

    address: str | None = Field(None, description="A Ray cluster's address, `auto`, or `local` for embedded Ray.")
    cpus: PositiveInt | None = Field(None, description="Logical CPUs of embedded Ray, or the most to use of a cluster.")
    retries: int = Field(2, ge=0, description="Further attempts at a trial whose process or node died.")
    timeout: PositiveFloat = Field(3600, description="Seconds that a trial may take to reach its next rung.")
    patience: PositiveFloat = Field(600, description="Seconds to wait for a cluster that cannot hold one trial.")
    trials_at_once: PositiveInt | None = Field(None, description="Per search. With 1, a search is repeatable.")


class Config(Settings):
    task: str
    data: list[str] = Field(["demo"], min_length=1, description="Published data sets by name, or paths.")
    methods: list[str] | None = Field(None, min_length=1, description="Stages to rank; by default, all.")
    baseline: str = Field(description="The stage that is drawn as the reference in figures.")
    split: str | None = Field(None, description="How rows are held out; by default, as suits the data.")
    seeds: PositiveInt = Field(1, description="Repeats of the whole experiment, each on its own split.")
    first_seed: int = Field(0, ge=0)
    trials: PositiveInt | None = Field(None, description="Replaces every search's budget.")
    time_limit: PositiveFloat | None = Field(None, description="Seconds that the searches share.")
    sampler: Literal["tpe", "random"] = "tpe"
    shards: PositiveInt | Literal["auto"] = Field("auto", description="Actors per factorization.")
    callbacks: dict[str, dict[str, Any] | None] = Field({}, description="Tune callback -> its arguments.")
    input: dict[str, Any] = Field({}, description="How to read the data; each task has its own keys.")
    engine: Engine = Engine()
    stages: dict[str, MethodSpec]

    @field_validator("data", "methods", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("callbacks", mode="before")
    @classmethod
    def _without_arguments(cls, value: Any) -> Any:
        return dict.fromkeys(map(str, value)) if isinstance(value, list) else value

    @property
    def seed_list(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)


@dataclass(frozen=True)
class Request:
    """What the user asked for, kept apart from the defaults so that `--resume` can ask for it again.

    Attributes:
        file: The contents of `--config`.
        flags: The keys that flags or keywords set.
        code_folder: Where the config lies; the user's modules may lie beside it.
        objects: What Python callers passed in place of names: classes by import path, and rows as `FRAME`.
        trust_code: The user allows the code that a run folder names to run.
        refit: A refit is to follow the search.
    """

    file: dict[str, Any]
    flags: dict[str, Any]
    code_folder: str | None = None
    objects: dict[str, Any] = field(default_factory=dict)
    trust_code: bool = False
    refit: bool = False

    def record(self) -> dict[str, Any]:
        """Its entry in run.json."""
        return {"file": without_secrets(self.file), "flags": self.flags, "code_folder": self.code_folder}


def without_secrets(settings: dict[str, Any]) -> dict[str, Any]:
    """A config without its trackers' keys and tokens, since run folders are shared."""
    if not isinstance(callbacks := settings.get("callbacks"), dict):
        return settings
    secret = re.compile("key|token|password|secret", re.IGNORECASE)
    public = {
        name: {key: value for key, value in (arguments or {}).items() if not secret.search(key)}
        for name, arguments in callbacks.items()
    }
    return settings | {"callbacks": public}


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
    """A config file's keys. Those under `input` stay text: to YAML, the size 00 is 0 and the label No is false."""
    try:
        content = path.read_bytes()
        settings = yaml.load(content, _Loader) or {}
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"the config {path} cannot be read: {error}") from None
    if not isinstance(settings, dict):
        raise InputError(f"the config {path} must be a mapping of keys to values.")
    if isinstance(settings.get("input"), dict):
        typed = _as_typed(yaml.compose(content, _Loader))["input"]
        if "<<" in typed:
            raise InputError(f"the config {path}: write the keys under `input` out, without `<<`.")
        settings["input"] = {key: value for key, value in typed.items() if value is not None}
    return settings


def _as_typed(node: Any) -> Any:
    """Every scalar as text, except that a key whose value is null maps to None."""
    if isinstance(node, yaml.MappingNode):
        return {key.value: None if value.tag.endswith(":null") else _as_typed(value) for key, value in node.value}
    return list(map(_as_typed, node.value)) if isinstance(node, yaml.SequenceNode) else node.value


def input_block(settings: dict[str, Any]) -> dict[str, Any]:
    """A config's `input`, for commands that use nothing else of it but must not pass over a misplaced key."""
    if unknown := [key for key in settings if key not in Config.model_fields]:
        raise InputError(f"unknown config key {unknown[0]!r}. Settings for reading the data go under `input`.")
    if not isinstance(block := settings.get("input") or {}, dict):
        raise InputError("config: input must be a mapping of keys to values.")
    return block


def merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`base` with `changes` applied, mappings key by key."""
    merged = dict(base)
    for key, value in changes.items():
        both_mappings = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both_mappings else value
    return merged


def resolve(from_file: dict[str, Any], from_flags: dict[str, Any]) -> Config:
    """The task's defaults with the user's changes, checked. Built-in methods are then given by name."""
    given = merge(from_file, from_flags)
    entry = entry_of(given.get("task"))
    if from_file.get("task", given["task"]) != given["task"]:
        raise InputError(f"the config is for the {from_file['task']} task, but --task is {given['task']}.")
    defaults = read_yaml(CONFIGS / entry.config)
    if isinstance(given.get("stages"), dict):
        spelled = {name.casefold(): name for name in defaults["stages"]}
        given["stages"] = {spelled.get(str(name).casefold(), name): spec for name, spec in given["stages"].items()}
    config = parse(Config, merge(defaults, given))
    if config.split not in (None, *entry.splits):
        raise InputError(f"split is {config.split!r}; the {config.task} task takes {', '.join(entry.splits)}.")
    for spec in config.stages.values():
        spec.class_ = built_in_name(config.task, spec.class_) or spec.class_
    return config


def parse(model: type[Parsed], values: dict[str, Any], *within: str) -> Parsed:
    """Validate, and say what is wrong in terms of the config's keys."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    path = [str(part) for part in problem["loc"] if "[" not in str(part) and "-int" not in str(part)]
    if problem["type"] == "extra_forbidden":
        raise InputError(f"unknown config key {'.'.join([*within, *path])!r}.{_suggestion(model, path, within)}")
    given = "" if isinstance(problem["input"], dict) else f" (it is {problem['input']!r})"
    raise InputError(f"config: {'.'.join([*within, *path])}: {problem['msg'].removeprefix('Value error, ')}{given}.")


def _suggestion(model: type[BaseModel], path: list[str], within: tuple[str, ...]) -> str:
    """The nearest key that would be accepted, with its full path if it belongs at another level."""
    stage = path[1] if path[0] == "stages" and len(path) > 2 else "NAME"
    levels: dict[tuple[str, ...], type[BaseModel]] = {(): model}
    for name, info in model.model_fields.items():
        if isinstance(info.annotation, type) and issubclass(info.annotation, BaseModel):
            levels[name,] = info.annotation
        elif name == "stages":
            levels[name, stage] = MethodSpec
    here = tuple(path[:-1])
    for level in sorted(levels, key=lambda other: other != here):
        keys = [info.alias or name for name, info in levels[level].model_fields.items()]
        if near := difflib.get_close_matches(path[-1], keys, 1, cutoff=0.75):
            return f" Did you mean {near[0] if level == here else '.'.join([*within, *level, near[0]])!r}?"
    return ""
