"""Finding the files in a data folder, which may be the contest's release as it was downloaded."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from trials.errors import InputError
from trials.title.data.settings import TitleSettings

_ENDINGS = r"(\.(csv|tsv|txt|parquet|xlsx|jsonl?)(\.gz)?|/)"
_TEST_SESSIONS = ("sessions_test_task3.*", r"sessions_test(_phase_?\d)?")  # the first that matches is taken
_TEST_LABELS = (".*(gt|label|ground_truth).*task3.*", "gt(_.*)?|.*(label|ground_truth).*")
_OTHER_TASKS = re.compile(r"task[ _-]?[12]|__MACOSX|(^|/)\.", re.IGNORECASE)
_DEPTH = 3


@dataclass(frozen=True)
class Files:
    products: Path
    sessions: Path
    test: tuple[Path, Path] | None  # the test sessions, and their labels
    notes: list[str] = field(default_factory=list)


def find_files(folder: Path, settings: TitleSettings) -> Files:
    """The products, the training sessions and, if both are there, task 3's test sessions and labels."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. --data names the folder that holds sessions_train.csv.")
    paths = _list(folder, folder, _DEPTH)
    products, sessions = (_only(folder, _named(paths, stem)) for stem in ("products_train", "sessions_train"))
    if products is None or sessions is None:
        raise InputError(f"{folder}: {'sessions' if products else 'products'}_train.csv (or .parquet) is missing.")
    if settings.test_sessions and settings.test_labels:
        return Files(products, sessions, (folder / settings.test_sessions, folder / settings.test_labels))

    tests, labels = _named(paths, *_TEST_SESSIONS), _named(paths, *_TEST_LABELS)
    test_phases, label_phases = ({_phase(folder, path) for path in own} for own in (tests, labels))
    if len(test_phases) == len(label_phases) == 1 and None in test_phases | label_phases:  # only one names its phase
        test_phases = label_phases = {None}
    both = test_phases & label_phases
    if settings.phase and settings.phase not in both:
        raise InputError(f"{folder} lacks the test sessions or the labels of phase {settings.phase}.")
    if not both:
        lacking = (
            f"{tests[0].name} has no file of labels, so it is not scored; input.test_labels can name one."
            if tests
            else ""
        )
        return Files(products, sessions, None, [lacking] if lacking else [])
    phase = settings.phase or max(both, key=lambda number: number or 0)
    test, label = (
        _only(folder, [p for p in own if both == {None} or _phase(folder, p) == phase] or own)
        for own in (tests, labels)
    )
    assert test and label
    chosen = f"The test files are those of phase {phase}, {test.name} and {label.name}; input.phase chooses."
    return Files(products, sessions, (test, label), [chosen] if phase else [])


def _list(root: Path, folder: Path, depth: int) -> list[Path]:
    """What lies in the folder and its sub-folders, but for other tasks' files and for runs."""
    found = []
    for path in sorted(folder.iterdir()):
        if not _OTHER_TASKS.search(path.relative_to(root).as_posix()) and not (path / "run.json").exists():
            inside = _list(root, path, depth - 1) if path.is_dir() and depth > 1 else []
            is_table = path.is_file() or (
                any(path.rglob("*.parquet")) and not _named(inside, ".*(_train|sessions_test|gt_).*")
            )
            found += [path] if is_table else inside
    return found


def _named(paths: list[Path], *stems: str) -> list[Path]:
    for stem in stems:
        pattern = re.compile(f"({stem}){_ENDINGS}", re.IGNORECASE)
        if found := [
            path
            for path in paths
            if pattern.fullmatch(path.name.removesuffix(".parquet") + "/" if path.is_dir() else path.name)
        ]:
            return found
    return []


def _phase(folder: Path, path: Path) -> int | None:
    found = re.search(r"phase[ _-]?(\d)", path.relative_to(folder).as_posix(), re.IGNORECASE)
    return int(found[1]) if found else None


def _only(folder: Path, found: list[Path]) -> Path | None:
    """The one file, or the one that lies highest."""
    highest = [path for path in found if len(path.parts) == min(len(other.parts) for other in found)]
    if len(highest) > 1:
        raise InputError(
            f"{folder}: {highest[0].relative_to(folder)} and {highest[1].relative_to(folder)} could both be "
            "meant. Keep "
            "one or, for test files, name the pair in your config as input.test_sessions and input.test_labels."
        )
    return highest[0] if highest else None
