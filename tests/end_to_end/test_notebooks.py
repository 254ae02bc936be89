"""Every notebook runs through papermill at its small setting, solutions included, and is committed fit to read."""

import ast
import json
import re

import nbformat
import pandas as pd
import papermill
import pytest

from exemplars.cli import main, notebooks
from exemplars.experiments.parameters import NOTE, PUBLISHED, assigned, setting_parameters, syntax

each_notebook = pytest.mark.parametrize("path", notebooks.find([]), ids=lambda path: path.stem)


def prose(notebook):
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@each_notebook
def test_it_runs_with_its_solutions_and_without_warnings(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    solutions = [found["code"] for found in notebooks.SOLUTION.finditer(prose(notebook))]
    assert len(solutions) in (2, 3)
    notebook.cells += map(nbformat.v4.new_code_cell, solutions)
    nbformat.write(notebook, tmp_path / path.name)
    assert main(["run", str(tmp_path / path.name), "-p", "small", "True", "--out", str(tmp_path / "out")]) == 0
    executed = nbformat.read(tmp_path / "out" / "notebooks" / path.name, as_version=4)
    assert [output.text for output in outputs(executed) if output.get("name") == "stderr"] == []
    notes = re.findall(f"{NOTE} .*small", "".join(output.get("text", "") for output in outputs(executed)))
    states_only_its_own_run = any("answer" in cell.metadata.get("tags", []) for cell in notebook.cells)
    assert len(notes) == (0 if states_only_its_own_run else 1)
    figures, number = tmp_path / "out" / "figures", path.stem.partition("_")[0]
    assert list(figures.glob("*.png")) and json.loads((figures / f"{number}.parameters.json").read_text())["small"]
    tables = [pd.read_csv(table) for table in figures.glob("*.csv")]
    assert tables and all("small" in table for table in tables)


def test_the_three_jobs_are_recomputed_for_the_first_seed_alone(tmp_path):
    given = ["-p", "small", "True", "-p", "recompute", "True", "-p", "seeds", "[0]"]
    assert main(["run", "08c", *given, "--out", str(tmp_path)]) == 0
    assert set(pd.read_csv(tmp_path / "figures" / "jobs_summary.csv")["dataset"]) == {"seeds 0 to 0"}


@each_notebook
def test_it_is_committed_with_its_outputs_and_its_frame(path):
    notebook = nbformat.read(path, as_version=4)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    assert not any(output.output_type == "error" or output.get("name") == "stderr" for output in outputs(notebook))
    figures = [output for output in outputs(notebook) if "image/png" in output.get("data", {})]
    assert figures and all(figure.metadata["image/png"]["alt"] for figure in figures)
    for part in ("**Question.**", "**Answer.**", "**Assumes.**", "**Run time.**", "## Recap", "## Exercises"):
        assert part in prose(notebook)
    assert all(path.with_name(target).exists() for target in re.findall(r"\]\((\w+\.ipynb)\)", prose(notebook)))
    assert ".ipynb)" in notebook.cells[-1].source


@each_notebook
def test_it_is_published_from_its_defaults_with_its_solutions_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    defaults = {name: entry.default for name, entry in notebooks.parameters(path).items()}
    assert notebook.metadata[PUBLISHED] == json.loads(json.dumps(defaults))
    assert not any(NOTE in output.get("text", "") for output in outputs(notebook))
    assert all(found["shown"] for found in notebooks.SOLUTION.finditer(prose(notebook)))


@each_notebook
def test_it_lists_few_parameters_and_no_variable_poses_as_a_setting(path):
    code = [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]
    (listed,) = (cell.source.splitlines() for cell in code if "parameters" in cell.metadata.get("tags", []))
    assert len(listed) <= 12 and all("  # " in line for line in listed)
    if notebooks.takes_settings(path):  # run a second time, `begin` would take such a variable for a setting
        made = {name for cell in code for name in made_global(syntax(cell.source))}
        assert made & setting_parameters().keys() <= notebooks.parameters(path).keys()


@each_notebook
def test_papermills_help_has_each_parameters_type_and_meaning(path):
    (cell,) = (cell for cell in notebooks.read(path).cells if "parameters" in cell.metadata.get("tags", []))
    shown = papermill.inspect_notebook(path)
    assert list(shown) == list(assigned(cell.source))
    assert all(entry["inferred_type_name"] != "None" and entry["help"] for entry in shown.values())
    assert "docs/parameters.md" in shown["small"]["help"] or not notebooks.takes_settings(path)


def made_global(node):
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Lambda | ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from made_global(child)
