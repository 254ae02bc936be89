"""Results are written whole, together, and never over someone's own file."""

import json
import subprocess
import tempfile
from pathlib import Path

import pytest

from exemplars.errors import InputError
from exemplars.support import files, renames, run_folder

OLD = {"a": b"1", "b": b"1", "c": b"1"}
NEW = {"a": b"2", "c": b"2", "d": b"2"}


def test_only_our_own_unchanged_files_are_replaced(tmp_path, monkeypatch):
    ours, theirs = files.write(tmp_path / "ours.csv", "1"), tmp_path / "theirs.csv"
    assert files.write(ours, "2").read_text() == "2"
    for path in (ours, theirs):
        path.write_text("edited")
        with pytest.raises(InputError, match="--overwrite"):
            files.write(path, "3")
        assert path.read_text() == "edited"
    monkeypatch.setenv(files.OVERWRITE_VARIABLE, "1")
    assert files.write(theirs, "3").read_text() == "3"
    assert [path.read_text() for path in (tmp_path / "replaced").iterdir()] == ["edited"]


def test_files_are_replaced_together_or_not_at_all(tmp_path):
    files.replace(tmp_path, "one", {"a": b"1", "b": b"1", "c": b"1", "d": b"1"})
    files.replace(tmp_path, "two", {"e": b"1"})
    (tmp_path / "b").write_text("edited")
    before = files.read_all(tmp_path)
    with pytest.raises(InputError, match="has been changed"):
        files.replace(tmp_path, "one", {"a": b"2", "b": b"2"})
    assert files.read_all(tmp_path) == before
    files.replace(tmp_path, "one", {"a": b"2"})
    assert files.read_all(tmp_path) == {"a": b"2", "b": b"edited", "e": b"1"}


def fail_at_rename(count, error, patch):
    """The renames are made in this process, and one of them fails."""
    replace, calls = Path.replace, []

    def failing(path, target):
        calls.append(path)
        if len(calls) == count:
            raise error
        return replace(path, target)

    def no_process(*_, **__):
        raise OSError

    patch.setattr(subprocess, "Popen", no_process)
    patch.setattr(Path, "replace", failing)


@pytest.mark.parametrize("count", range(1, 6))
def test_a_rename_that_is_refused_undoes_the_others(count, tmp_path, monkeypatch):
    files.replace(tmp_path, "one", OLD)
    fail_at_rename(count, PermissionError("open in a spreadsheet"), monkeypatch)
    with pytest.raises(PermissionError):
        files.replace(tmp_path, "one", NEW)
    assert files.read_all(tmp_path) == OLD and files.made_by(tmp_path, "one") == list(OLD)
    assert not list(tmp_path.glob("*.partial"))


@pytest.mark.parametrize("count", range(2, 6))
def test_the_next_run_finishes_a_switch_that_a_power_cut_ended(count, tmp_path, monkeypatch):
    files.replace(tmp_path / "figures", "one", OLD)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        fail_at_rename(count, SystemExit(), patch)
        files.replace(tmp_path / "figures", "one", NEW)
    with run_folder.locked(tmp_path):
        assert files.read_all(tmp_path / "figures") == NEW and not list(tmp_path.rglob("*.partial"))


def test_a_journal_changes_nothing_outside_its_folder(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "out" / files.JOURNAL).write_text(json.dumps([renames.Step("a", None, "../mine")]))
    with pytest.raises(OSError, match="outside its folder"):
        files.finish_switch(tmp_path / "out")
    assert (tmp_path / "mine").exists()


def test_a_folder_that_refuses_files_is_tried_once(tmp_path, monkeypatch):
    """On Windows, `tempfile` takes a refusal for a name that is in use, and tries the next."""
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="Permission denied"):
        patch.delattr(tempfile, "_mkstemp_inner")
        patch.delattr(tempfile, "TemporaryFile")
        patch.setattr("os.open", refuse)
        files.check(tmp_path / "a.csv")
    assert len(attempts) == 1
