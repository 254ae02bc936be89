import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from filelock import FileLock

from exemplars.cli import main
from exemplars.errors import InputError
from exemplars.support import cache, code_hash

VALUES = np.arange(5000.0)
KINDS = {
    "arrays": lambda compute: cache.cached("entry", (1,), lambda: {"v": compute()})["v"],
    "table": lambda compute: cache.cached("entry", (1,), lambda: pd.DataFrame({"v": compute()}))["v"],
}


@pytest.fixture(params=KINDS)
def entry(request, tmp_path, monkeypatch):
    monkeypatch.setenv("EXEMPLARS_CACHE", str(tmp_path))
    return KINDS[request.param]


def stored(folder):
    (path,) = (p for p in (folder / "results").iterdir() if p.suffix == ".entry")
    return path


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:999] + b"\xff\x01" + b[1001:]]
)
def test_an_entry_is_reused_unless_it_is_damaged(entry, tmp_path, damage):
    entry(lambda: VALUES)
    np.testing.assert_array_equal(entry(lambda: -VALUES), VALUES)
    stored(tmp_path).write_bytes(damage(stored(tmp_path).read_bytes()))
    np.testing.assert_array_equal(entry(lambda: -VALUES), -VALUES)


def test_a_pickle_in_the_cache_is_not_loaded(entry, tmp_path):
    entry(lambda: VALUES)
    with stored(tmp_path).open("wb") as file:
        np.savez(file, v=np.array([{"a": 1}], dtype=object))
    np.testing.assert_array_equal(entry(lambda: VALUES), VALUES)


def test_an_interrupted_write_leaves_no_entry(entry, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(type(tmp_path), "replace", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            entry(lambda: -VALUES)
    np.testing.assert_array_equal(entry(lambda: VALUES), VALUES)


def test_two_runs_at_once_compute_an_entry_once(entry):
    calls = []

    def slow():
        calls.append(1)
        time.sleep(0.2)
        return VALUES

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(entry, [slow, slow]))
    assert len(calls) == 1
    np.testing.assert_array_equal(*results)


def test_a_run_says_that_it_waits_for_an_entry_and_at_last_computes_it(entry, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(cache, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(cache, "_WAIT_SECONDS", 0.1)
    entry(lambda: VALUES)
    with FileLock(stored(tmp_path).with_suffix(".lock")):  # as a suspended run would hold it
        np.testing.assert_array_equal(entry(lambda: -VALUES), VALUES)
        assert capsys.readouterr().err == ""
        stored(tmp_path).unlink()
        np.testing.assert_array_equal(entry(lambda: -VALUES), -VALUES)
    assert capsys.readouterr().err.startswith(cache.WAITING)
    np.testing.assert_array_equal(entry(lambda: VALUES), -VALUES)


def test_keys_tell_content_apart():
    changed = VALUES.copy()
    changed[2500] += 1e-9
    frame = pd.DataFrame({"a": ["x", "y"]})
    parts = [VALUES, changed, VALUES.reshape(2, -1), 1, "1", (1, 2), ((1,), 2), {"a": 1}, {"a": 2}, None]
    parts += [frame, frame[::-1], frame.rename(columns={"a": "b"}), np.array(["x", "y"], dtype=object)]
    assert len({cache.digest(part) for part in parts}) == len(parts)
    assert cache.digest(frame, VALUES) == cache.digest(frame.copy(), VALUES.copy())
    assert cache.digest(torch.tensor(VALUES)) == cache.digest(VALUES) != cache.digest(torch.tensor(changed))


def test_no_changed_bit_is_served(entry, tmp_path):
    entry(lambda: VALUES[:3])
    path, good = stored(tmp_path), stored(tmp_path).read_bytes()
    for place in [*range(0, len(good), 41), len(good) - 1]:
        path.write_bytes(good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :])
        np.testing.assert_array_equal(entry(lambda: -VALUES[:3]), -VALUES[:3])


def test_an_unusable_cache_is_named_once_and_the_work_goes_on(entry, tmp_path, capsys):
    (tmp_path / "results").write_text("a file in the way")
    for _ in range(2):
        np.testing.assert_array_equal(entry(lambda: VALUES), VALUES)
    assert capsys.readouterr().err.count("Set EXEMPLARS_CACHE") == 1
    assert (tmp_path / "results").read_text() == "a file in the way"


def test_the_limit_drops_what_was_used_longest_ago_and_clearing_spares_other_files(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("EXEMPLARS_CACHE", str(tmp_path))
    monkeypatch.setenv(cache.LIMIT_VARIABLE, "0.0001")  # two entries of 40 kB
    for name in "abac":
        for path in cache.entries():
            os.utime(path, (0, path.stat().st_mtime - 1))
        cache.cached(name, (), lambda: {"v": VALUES})
    assert len(cache.cached("huge", (), lambda: {"v": VALUES.repeat(3)})["v"]) == 15000
    assert [path.name[0] for path in cache.entries()] == ["c", "a"]
    assert main(["cache"]) == 0 and "0.1 MB in 2 entries" in capsys.readouterr().out
    (tmp_path / "results" / "mine.npz").write_text("mine")
    assert main(["cache", "--clear"]) == 0
    assert not cache.entries() and (tmp_path / "results" / "mine.npz").exists()
    monkeypatch.setenv(cache.LIMIT_VARIABLE, "lots")
    with pytest.raises(InputError, match="gigabytes"):
        cache.limit()


def test_a_key_that_cannot_be_known_by_content_is_refused_and_none_stays_off_the_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("EXEMPLARS_CACHE", str(tmp_path))
    with pytest.raises(InputError, match="not function"):
        cache.cached("entry", (lambda: 1,), dict)
    assert cache.cached("entry", None, lambda: {"v": VALUES})["v"] is VALUES and not cache.entries()


def test_an_edit_counts_unless_it_is_to_the_display(tmp_path, monkeypatch):
    folders = {file.parent.name for file in code_hash.FILES}
    assert {"exemplars", "metrics", "explainers", "models"} <= folders and not {"plots", "site"} & folders
    monkeypatch.setattr(code_hash, "FILES", [file := tmp_path / "a.py"])
    hashes = []
    for second, text in enumerate(["x = 1", "x = 2", "x = 1"]):
        file.write_text(text)
        os.utime(file, (second, second))
        hashes.append(code_hash.code_hash())
    assert hashes[0] == hashes[2] != hashes[1]


def test_other_code_or_other_packages_do_not_share_an_entry(entry, monkeypatch):
    entry(lambda: VALUES)
    monkeypatch.setattr(cache, "AT_IMPORT", "edited")
    monkeypatch.setattr(cache, "code_hash", lambda: "edited")
    np.testing.assert_array_equal(entry(lambda: -VALUES), -VALUES)
    assert f"numpy {np.__version__}" in cache._versions()
    monkeypatch.setattr(cache, "_versions", lambda: ["numpy 99"])
    np.testing.assert_array_equal(entry(lambda: 2 * VALUES), 2 * VALUES)


def test_code_that_is_edited_while_python_runs_neither_reads_nor_fills_the_cache(entry, monkeypatch):
    entry(lambda: VALUES)
    with monkeypatch.context() as patch:
        patch.setattr(cache, "code_hash", lambda: "edited")
        np.testing.assert_array_equal(entry(lambda: -VALUES), -VALUES)
    np.testing.assert_array_equal(entry(lambda: 2 * VALUES), VALUES)
