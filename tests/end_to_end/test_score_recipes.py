"""The recipes of docs/own_scores.md run as printed, where their library is installed, and notebook 13 reads them."""

import re
import subprocess
import sys

import numpy as np
import pytest
from cells import run_cells
from findings import markdown


def recipe_for(library):
    (code,) = (code for code in re.findall(r"```py\n(.*?)```", markdown("docs/own_scores.md"), re.S) if library in code)
    return code


@pytest.mark.parametrize("library", ["kronfluence", "dattri"])
def test_a_planted_duplicate_supports_its_explanandum(library, tmp_path):
    pytest.importorskip(library)
    subprocess.run([sys.executable, "-c", recipe_for(library)], cwd=tmp_path, check=True)
    files = list((tmp_path / "results/scores").glob("*.npy"))
    for file in files:
        scores = np.load(file)[0]
        assert scores[-1] > 0 and (scores >= scores[-1]).sum() <= 3
    table = run_cells("13", folder=str(tmp_path / "results"))["table"]
    assert files and set(table["explainer"]) == {"random", *(file.stem for file in files)}
