import pickle
import shutil
import subprocess
import sys

from harness.search.own_code import OwnCode, import_class
from tests.helpers import ROOT

MODULE = "class Own:\n    def answer(self):\n        from beside.inner import ANSWER\n        return ANSWER\n"


def project(folder, answer):
    (folder / "beside").mkdir(parents=True)
    (folder / "beside" / "inner.py").write_text(f"ANSWER = {answer}")
    (folder / "same_name.py").write_text(f"import beside.inner\n{MODULE}    NUMBER = beside.inner.ANSWER")
    (folder / "unrelated.py").write_text("SECRET = 1")
    return str(folder)


def test_two_runs_whose_modules_share_a_name_each_get_their_own_class(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    first, second = project(tmp_path / "a", 1), project(tmp_path / "b", 2)
    assert [import_class("same_name.Own", folder).NUMBER for folder in (first, second, first)] == [1, 2, 1]


def test_a_node_without_the_files_gets_them_late_imports_too(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    own = import_class("same_name.Own", project(tmp_path / "a", 7))
    code = OwnCode.of(own, own)
    assert set(code.files) == {"same_name.py", "beside/inner.py"}
    shutil.rmtree(tmp_path / "a")
    node = "import pickle, sys; print(pickle.load(sys.stdin.buffer).load()().answer())"
    done = subprocess.run(
        [sys.executable, "-c", node],
        input=pickle.dumps(code),
        cwd=ROOT,
        capture_output=True,
        env={"TMPDIR": str(tmp_path)},
    )
    assert done.stdout.strip() == b"7", done.stderr


def test_a_class_with_no_file_changes_with_its_code():
    def digest(source):
        exec(source, names := {"__name__": "__main__"})
        return OwnCode.of(names["A"], names["A"]).digest

    source = "def helper():\n    return 1\nclass A:\n    def f(self):\n        return helper()"
    assert digest(source) == digest(f"\n\n{source}") != digest(source.replace("1", "2"))


def test_a_method_may_import_a_module_that_makes_up_its_attributes(tmp_path, monkeypatch):
    """PyTorch's `torch.classes` answers any name, `__path__` included."""
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "inventive.py").write_text(
        "import sys, types\n"
        "sys.modules['made_up'] = module = types.ModuleType('made_up')\n"
        "module.__getattr__ = lambda name: object()\n"
        "class Method: ...\n"
    )
    try:
        assert import_class("inventive.Method", str(tmp_path)).__name__ == "Method"
    finally:
        del sys.modules["made_up"]
