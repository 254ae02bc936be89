"""`begin`, and how the command line finds and sets a notebook's parameters."""

import json
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_notebook

import exemplars as ex
from exemplars import paths, plots
from exemplars.cli import notebooks
from exemplars.errors import InputError
from exemplars.experiments.parameters import NOTE, NOTEBOOK_VARIABLE, PUBLISHED

CELL = "seed = 0  # the split\nsizes = [2, 5]\nsmall = False"


@pytest.fixture(autouse=True)
def private_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EXEMPLARS_OUT")
    for name, value in vars(paths.run).items():
        monkeypatch.setattr(paths.run, name, value)


def begin(injected=None, cell=CELL, **options):
    """What a kernel holds after the parameters cell and papermill's cell."""
    variables = {"In": ["", cell, *([f"# Parameters\n{injected}\n"] if injected else [])]}
    for cell in variables["In"]:
        exec(cell, variables)
    return ex.begin(variables, **options), variables


def notes(capsys):
    *lines, last = capsys.readouterr().out.splitlines()
    assert last == f"Figures and tables are saved in {paths.figures_dir().as_posix()}/"
    return lines


def saved(path, *sources, **metadata):
    cells = [new_code_cell(sources[0], metadata={"tags": ["parameters"]}), *map(new_code_cell, sources[1:])]
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel, **metadata}), path)
    return path


@pytest.mark.parametrize("injected", [None, "seed = 0", 'sizes = "[2,5]"', "dials = [0, 1]", "n_jobs = 1"])
def test_the_default_run_says_nothing(injected, capsys):
    settings, variables = begin(injected, dials=[0, 1])
    assert (settings.sizes, variables["dials"], notes(capsys)) == ((2, 5), [0, 1], [])


def test_any_setting_is_taken_and_the_change_is_told_once(capsys):
    settings, variables = begin("subsets = 77\ndials = [3]\nseed = 0", dials=[0, 1])
    assert (settings.subsets, variables["dials"]) == (77, [3])
    assert notes(capsys) == [f"{NOTE} subsets, dials."]


def test_an_edit_by_hand_is_told_too(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv(
        NOTEBOOK_VARIABLE, str(saved(tmp_path / "a.ipynb", CELL, **{PUBLISHED: {"seed": 4, "sizes": [2, 5]}}))
    )
    begin()
    assert notes(capsys) == [f"{NOTE} seed."]


def test_a_renamed_notebook_knows_its_defaults_and_names_a_misspelling(monkeypatch, capsys):
    monkeypatch.setenv(NOTEBOOK_VARIABLE, "the name before.ipynb")
    cell = next(c.source for c in notebooks.read(notebooks.find(["01"])[0]).cells if c.cell_type == "code")
    begin(cell=cell, notebook="01")
    assert notes(capsys) == []
    begin(cell=f"{cell}\nseed = 3\nsede = 1", notebook="01")
    misspelt, changed = notes(capsys)
    assert "`sede`" in misspelt and "Did you mean 'seed'?" in misspelt and changed == f"{NOTE} seed."


@pytest.mark.parametrize("added", ["subsets = 77", "l2 = 1 / 4", "rounds = 9", "hidden: int = 3"])
def test_a_setting_that_is_added_to_the_cell_labels_the_run(added, tmp_path, monkeypatch, capsys):
    further = dict.fromkeys(["rounds", "a", "b", "c", "d"], 1)  # more than the cell has
    published = {"seed": 0, "sizes": [2, 5], "small": False} | further
    monkeypatch.setenv(NOTEBOOK_VARIABLE, str(saved(tmp_path / "a.ipynb", CELL, **{PUBLISHED: published})))
    name = added.split()[0].rstrip(":")
    begin(cell=f"{CELL}\n{added}\nsubset = 5", **further)
    misspelt, changed = notes(capsys)
    assert "Did you mean 'subsets'?" in misspelt and changed == f"{NOTE} {name}."
    assert paths.run.folder.startswith(f"runs/a-{name}=") and list(paths.run.given) == [name]


def test_a_notebooks_own_model_is_not_the_setting():
    assert ex.begin({"model": object()}).model == ex.Settings().model and paths.run.given == {}


def test_a_setting_that_the_notebook_does_not_use_labels_nothing(capsys):
    settings, _ = begin("l2 = 5\nseed = 1", unused=["l2"])
    assert settings == ex.Settings(seed=1, sizes=[2, 5])
    assert notes(capsys) == ["The setting `l2` has no effect in this notebook.", f"{NOTE} seed."]
    plots.save_table(pd.DataFrame({"value": [1]}), "mine")
    assert list(pd.read_csv(paths.figures_dir() / "mine.csv")) == ["value", "seed"]


def test_prose_that_describes_no_run_gets_no_note_and_the_run_is_still_labelled(capsys):
    begin("seed = 1", notebook="mine", prose_describes_defaults=False)
    assert notes(capsys) == [] and paths.run.folder.startswith("runs/mine-seed=1-")


def test_an_edited_record_of_the_parameters_stays_and_ours_goes_beside_it():
    begin(notebook="mine")
    record = paths.figures_dir() / "mine.parameters.json"
    before = record.read_text()
    record.write_text("edited")
    begin(notebook="mine")
    assert record.read_text() == "edited" and record.with_name("mine.parameters-2.json").read_text() == before


def test_each_set_of_parameters_has_its_own_folder_and_its_tables_say_which():
    long = "../" + "x" * 80
    runs = ["seed = 0", "seed = 1", "seed = 1\nl2 = 0.5", f"data_path = '{long}a'", f"data_path = '{long}b'"]
    for injected in (*runs, runs[1]):
        begin(injected, notebook="mine")
        plots.save_table(pd.DataFrame({"run": [injected]}), "t")
    tables = {path.parent: pd.read_csv(path).iloc[0] for path in Path("runs").glob("*/figures/t.csv")}
    assert sorted(row["run"] for row in tables.values()) == sorted(runs)
    ((folder, row),) = ((folder, row) for folder, row in tables.items() if "l2" in row)
    assert folder.parent.name.startswith("mine-seed=1-l2=0.5-") and (row["seed"], row["l2"]) == (1, 0.5)
    recorded = json.loads((folder / "mine.parameters.json").read_text())
    assert (recorded["l2"], recorded["sizes"], recorded["protocol"]) == (0.5, [2, 5], "tuned")


def test_what_yaml_or_papermill_gave_the_wrong_type_is_mended():
    settings, variables = begin("l2 = '1e-3'\nrate = '5e-2'\nlabel = 2024", rate=0.1, label="")
    assert (settings.l2, variables["rate"], variables["label"]) == (0.001, 0.05, "2024")


def test_a_misspelt_or_unused_parameter_is_refused():
    with pytest.raises(InputError, match="Did you mean 'subsets'"):
        begin("subset = 77")
    with pytest.raises(InputError, match="Unknown parameter 'subsets'"):
        begin("subsets = 77", settings=False)


@pytest.mark.parametrize(
    ("line", "text", "value"),
    [
        ('x = "year=2024/a.csv"  # a == b', "7", "7"),
        ('x: Literal["a", "b"] = "a"', "b", "b"),
        ("x: str | None = None", "2024", "2024"),
        ("x: str | None = None", "None", None),
        ("x: list[int] = [\n  1,  # one\n  2,\n]", "[3]", [3]),
        ('%matplotlib inline\nx = {"a": 1}; y = 2', '{"b": 2}', {"b": 2}),
        ("y = x = dict(a=1)", "0.5", 0.5),
        ('x = "é # no comment"', "{b}", "{b}"),
    ],
)
def test_any_assignment_is_a_parameter(line, text, value, tmp_path):
    path = saved(tmp_path / "a.ipynb", line)
    assert notebooks.assign([path], {"x": text}) == {path: {"x": value}}


def test_each_notebook_gets_what_it_takes(tmp_path):
    study = saved(tmp_path / "a.ipynb", CELL, "settings = ex.begin(globals(), dials=[0])")
    plain = saved(tmp_path / "b.ipynb", CELL, "ex.begin(globals(), settings=False)")
    plan = notebooks.assign([study, plain], {"seed": "1", "subsets": "9", "dials": "[2]", "device": "0"})
    assert plan == {study: {"seed": 1, "subsets": 9, "dials": [2], "device": "0"}, plain: {"seed": 1}}


def test_a_number_names_one_notebook(tmp_path, monkeypatch):
    for name in ("07_a", "07b_b", "10_c", "10b_d"):
        saved(tmp_path / f"{name}.ipynb", CELL)
    monkeypatch.setattr(notebooks, "bundled", lambda _: tmp_path)
    assert [path.stem for path in notebooks.find(["7", "07b", "10", "07"])] == ["07_a", "07b_b", "10_c"]
