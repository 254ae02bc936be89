"""Run a notebook's code in this process, which spares a test the start of a kernel, and read what it said."""

from exemplars import paths
from exemplars.cli import notebooks


def run_cells(number, **parameters):
    """The notebook's variables after its last cell."""
    (path,) = notebooks.find([number])
    variables = {"display": lambda *shown: None}
    before = dict(vars(paths.run))
    try:
        for cell in notebooks.read(path).cells:
            if cell.cell_type == "code":
                exec(cell.source, variables)
            if "parameters" in cell.metadata.get("tags", []):
                variables.update(parameters)
    finally:
        vars(paths.run).update(before)  # `begin` notes the run's parameters there, for every table that is saved
    return variables


def findings_of(path):
    """What an executed notebook's cells said with `plots.say`."""
    shown = [output.get("data", {}) for cell in notebooks.read(path).cells for output in cell.get("outputs", [])]
    return [data["text/plain"] for data in shown if 'class="finding' in data.get("text/html", "")]
