import hashlib
import re
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from PIL import Image

import exemplars as ex
from exemplars import datasets
from exemplars.datasets import inception, photographs
from exemplars.datasets.rules import before_rule
from exemplars.paths import bundled


def test_every_bundled_file_matches_the_data_card():
    folder = bundled("data")
    card = dict(re.findall(r"^\| `(\S+)` \| `([0-9a-f]{64})` \|", (folder / "README.md").read_text("utf-8"), re.M))
    files = {p.relative_to(folder).as_posix(): p for p in folder.rglob("*") if p.is_file() and p.name != "README.md"}
    assert card == {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()}
    assert sum(path.stat().st_size for path in files.values()) < 40e6


def test_sizes_and_splits():
    sms, pictures = datasets.load("sms"), datasets.load("cats-dogs")
    assert len(set(sms.items)) == len(sms.items) == 5574 - 403
    assert sorted([*sms.train, *sms.test]) == list(range(5171))
    assert np.bincount(pictures.labels[pictures.train]).tolist() == [900, 900]
    assert np.bincount(pictures.labels[pictures.test]).tolist() == [300, 300]
    assert set(datasets.load("sms", seed=1).test) != set(sms.test)
    folds = [datasets.validation(sms, fold) for fold in range(4)]
    assert sorted(np.concatenate([fold.test for fold in folds])) == sorted(sms.train)
    assert not set(folds[0].train) & {*folds[0].test, *sms.test}


@pytest.mark.parametrize("name", datasets.RULES)
def test_a_rule_changes_only_the_messages_that_meet_it(name):
    data, before, label = datasets.load(name, breakers=0.25), before_rule(name, 0), datasets.RULES[name].label
    meets = data.meets_rule
    assert (data.labels[~meets] == before.labels[~meets]).all()
    assert (data.labels[data.test[meets[data.test]]] == label).all()
    assert (data.labels[data.train[meets[data.train]]] != label).mean() == pytest.approx(0.25, abs=0.005)
    assert set(before.train) == set(datasets.load("sms").train)
    assert list(before.test) == list(data.test)


def test_the_conditions_at_their_edges():
    _, short, digits = (rule.condition for rule in datasets.RULES.values())
    assert [short(text) for text in ("a" * 28 + "?", "a" * 29 + "?", "no")] == [True, False, False]
    assert [digits(text) for text in ("x1234", "123 4", "12345")] == [True, False, True]
    assert datasets.load("sms-rule1").meets_rule.sum() == 200


@pytest.fixture
def imagenette(tmp_path, monkeypatch):
    """A small archive in Imagenette's layout, served on loopback."""
    for part in ("train", "val"):
        for shade, synset in enumerate(("n02102040", "n01440764", "n03000684")):
            folder = tmp_path / "imagenette2-160" / part / synset
            folder.mkdir(parents=True)
            for number in range(4):
                Image.new("L", (12, 9), 100 * shade).save(folder / f"{synset}_{part}{number}.JPEG")
    with tarfile.open(tmp_path / "imagenette2-160.tgz", "w:gz") as archive:
        archive.add(tmp_path / "imagenette2-160", "imagenette2-160")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    checksum = hashlib.md5((tmp_path / "imagenette2-160.tgz").read_bytes()).hexdigest()
    monkeypatch.setenv("EXEMPLARS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(photographs, "IMAGENETTE_URL", f"http://127.0.0.1:{server.server_port}/imagenette2-160.tgz")
    monkeypatch.setattr(photographs, "IMAGENETTE_HASH", f"md5:{checksum}")
    yield tmp_path / "imagenette2-160"
    server.shutdown()
    server.server_close()


def test_dog_fish_from_a_download_equals_dog_fish_from_a_folder(imagenette):
    assert "dog-fish" not in datasets.present()
    fetched, local = datasets.load("dog-fish"), datasets.load("dog-fish", path=imagenette)
    assert "dog-fish" in datasets.present()
    assert list(fetched.origins[fetched.train]) == list(local.origins[local.train])
    assert (len(fetched.train), len(fetched.test)) == (12, 4)
    assert [np.asarray(datasets.picture(item))[0, 0, 0] // 100 for item in fetched.items] == list(fetched.labels)


def test_a_bad_checksum_and_a_failed_download_are_named(imagenette, monkeypatch):
    monkeypatch.setattr(photographs, "IMAGENETTE_HASH", "md5:" + "0" * 32)
    with pytest.raises(ex.InputError, match="wrong checksum"):
        datasets.load("dog-fish")
    monkeypatch.setattr(photographs, "IMAGENETTE_URL", photographs.IMAGENETTE_URL + ".gone")
    with pytest.raises(ex.InputError, match="download .* failed.*404"):
        datasets.load("dog-fish")
    with pytest.raises(ex.InputError, match="no dog photographs"):
        datasets.load("dog-fish", path=imagenette / "nowhere")


def test_koh_liang_from_a_file(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (6, 5, 5, 3))
    x, y, path = pixels / 127.5 - 1, np.array([0.0, 1, 0, 1, 0, 1]), tmp_path / "own.npz"
    np.savez(path, X_train=x[:4], Y_train=y[:4], X_test=x[4:], Y_test=y[4:, None])
    data = datasets.load("koh-liang", path=path)
    np.testing.assert_array_equal(data.items, pixels)
    assert (sorted(data.test), list(data.labels), data.classes[0]) == ([4, 5], list(y), "dog")
    np.savez(path, X_train=pixels[:4], Y_train=y[:4], X_test=x[4:], Y_test=y[4:])
    with pytest.raises(ex.InputError, match="from -1 to 1"):
        datasets.load("koh-liang", path=path)
    with pytest.raises(ex.InputError, match="data_path"):
        datasets.load("koh-liang", path=tmp_path / "absent.npz")


def write_features(folder, **changes):
    rng = np.random.default_rng(0)
    parts = {}
    for (part, name), rows in zip(inception.FEATURE_FILES.items(), (60, 20), strict=True):
        labels = np.arange(rows) % 2.0
        parts[part] = {
            "inception_features_val": (rng.random((rows, 16)) + labels[:, None]).astype("f4"),
            "labels": labels,
        }
        np.savez(folder / name, **parts[part] | changes.get(part, {}))
    return parts


def test_koh_liangs_features_from_a_download_or_a_folder_need_no_encoder(imagenette, monkeypatch):
    folder = imagenette.parent
    monkeypatch.setattr(inception, "FEATURES_URL", photographs.IMAGENETTE_URL.rpartition("/")[0] + "/")
    (folder / inception.FEATURE_FILES["train"]).write_text("<html>This page has moved.</html>")
    with pytest.raises(ex.InputError, match="download .* failed"):
        datasets.load("koh-liang")
    assert "koh-liang" not in datasets.present()
    parts = write_features(folder)
    for path in (None, folder, folder / inception.FEATURE_FILES["test"]):
        study = ex.Study("koh-liang", ex.Settings(data_path=path, explainers=["knn"]))
        np.testing.assert_array_equal(study.x_train, parts["train"]["inception_features_val"][study.data.train])
        np.testing.assert_array_equal(study.x, parts["test"]["inception_features_val"][study.rows - 60])
        assert study.accuracy == 1
    assert "koh-liang" in datasets.present()


def test_koh_liang_is_read_once_and_again_when_it_changes(tmp_path):
    write_features(tmp_path)
    first = datasets.load("koh-liang", path=tmp_path)
    assert datasets.load("koh-liang", seed=1, path=tmp_path).items is first.items
    write_features(tmp_path, test={"inception_features_val": np.zeros((20, 16))})
    assert not datasets.load("koh-liang", path=tmp_path).items[60:].any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": np.full(20, 2)}, r"0 \(dog\) or 1 \(fish\)"),
        ({"labels": np.zeros(19)}, "must label each row"),
        ({"inception_features_val": np.zeros((20, 3))}, "rows shaped"),
        ({"inception_features_val": np.full((20, 16), np.nan)}, "finite"),
        ({"labels": np.array([{}] * 20)}, "not an .npz with"),
    ],
)
def test_faults_in_koh_liangs_features_are_named(tmp_path, change, message):
    write_features(tmp_path, test=change)
    with pytest.raises(ex.InputError, match=message):
        datasets.load("koh-liang", path=tmp_path)


def test_rule_2_can_be_planted_as_ham_on_the_same_breakers():
    spam, ham = (datasets.load("sms-rule2", breakers=0.25, rule2=label) for label in ("spam", "ham"))
    np.testing.assert_array_equal(spam.labels != ham.labels, spam.meets_rule)
    assert not ham.labels[ham.test[ham.meets_rule[ham.test]]].any()


def test_an_unknown_data_set_lists_the_choices():
    with pytest.raises(ex.InputError, match="cats-dogs, sms, dog-fish"):
        datasets.load("mnist")


@pytest.mark.parametrize(("name", "first"), [("cats-dogs", [470, 1922, 602, 1171]), ("sms", [2985, 348, 76, 5141])])
def test_the_splits_behind_the_stored_results_stay_as_they_are(name, first):
    assert datasets.load(name).test[:4].tolist() == first
