"""`exemplars sweep`."""

import argparse
import json
import os
from tempfile import TemporaryDirectory
from typing import Any

from exemplars.cli import options
from exemplars.errors import InputError, check_choice
from exemplars.paths import OUT_VARIABLE, figures_dir
from exemplars.support import files

_RESULTS = "sweep_full.csv sweep.csv sweep_comparison.csv sweep_summary.csv sweep_curves.png"


def add_to(commands: Any) -> None:
    """Add the command and its flags."""
    parser = options.command(commands, "sweep", _sweep)
    parser.add_argument("datasets", nargs="*", metavar="DATASET", help="default: all that are present")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5), metavar="SEED", help="default: 0 to 4")
    parser.add_argument("--against", metavar="EXPLAINER", help="compare the others with this one (default: if)")
    parser.add_argument("--protocols", action="store_true", help="also run every protocol, into protocols.csv")
    options.add_parameters(parser)
    options.add_output(parser)


def _sweep(arguments: argparse.Namespace) -> None:
    """Measure every metric over several seeds, and compare the explainers seed by seed, into DIR/figures/."""
    import pandas as pd

    from exemplars import datasets, plots
    from exemplars.comparison import against, summary
    from exemplars.experiments.scoring import mean_of_rules
    from exemplars.experiments.sweep import default_variant, protocol_sweep, sweep

    if "seed" in dict(arguments.p):
        raise InputError("A sweep takes its seeds from --seeds, not from -p seed.")
    settings = options.settings(arguments, protocol="authors", backend="closed_form")
    baseline = arguments.against or ("if" if "if" in settings.explainers else settings.explainers[0])
    check_choice(baseline, settings.explainers, "explainer to compare with")
    names, seeds = list(dict.fromkeys(arguments.datasets or datasets.present())), list(dict.fromkeys(arguments.seeds))
    for name in names:
        check_choice(name, datasets.DATASETS, "data set")
    with options.output_folder(arguments.out) as out, TemporaryDirectory() as stage:
        os.environ[OUT_VARIABLE] = stage
        for name in _RESULTS.split() + ["protocols.csv"] * arguments.protocols:
            files.check(out / "figures" / name)
        full = sweep(names, seeds, settings)
        table = default_variant(full)
        compared = against(table, baseline)
        plots.save_table(full.round(5), "sweep_full")
        plots.save_table(table.round(5), "sweep", layout=plots.table1(pd.concat([table, mean_of_rules(table)])))
        plots.save_table(compared, "sweep_comparison")
        plots.save_table(summary(compared), "sweep_summary")
        by_n = [metric for metric in table["metric"].unique() if not metric.startswith(("margin_", "lds"))]
        plots.save_figure(plots.curves(table, *by_n), "sweep_curves")
        if arguments.protocols:
            plots.save_table(protocol_sweep(names, seeds, settings).round(5), "protocols")
        files.write(figures_dir() / "sweep.parameters.json", json.dumps(settings.flat() | {"seed": seeds}, default=str))
        files.replace(out / "figures", "sweep", files.read_all(figures_dir()))
    for _, part in compared.groupby("dataset", sort=False):
        print(summary(part).to_string(index=False), end="\n\n")
    print(f"Mean ± sd over {len(seeds)} seeds, at N = {table['n'].max()}.", end=" ")
    print(f"(+) and (-): above and below {baseline}, by the 95% interval of the paired difference.")
    print(f"Tables: {out / 'figures'}")
