"""`exemplars sweep`."""

import argparse
import json
import os
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from exemplars.cli import options
from exemplars.errors import InputError, check_choice
from exemplars.paths import OUT_VARIABLE, figures_dir
from exemplars.support import files

if TYPE_CHECKING:  # the functions import what they use, so that the command line starts without torch
    import pandas as pd

    from exemplars.experiments.settings import Settings

_RESULTS = ["sweep_full.csv", "sweep.csv", "sweep_comparison.csv", "sweep_summary.csv", "sweep_curves.png"]


def add_to(commands: options.Commands) -> None:
    """Add the command and its flags."""
    parser = options.command(commands, "sweep", _sweep)
    parser.add_argument("datasets", nargs="*", metavar="DATASET", help="default: all that are present")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5), metavar="SEED", help="default: 0 to 4")
    parser.add_argument(
        "--vary",
        nargs="+",
        action="append",
        metavar=("NAME", "VALUE"),
        help="compare these values of an explainer's option, each as a row of its own",
    )
    parser.add_argument("--against", metavar="EXPLAINER", help="compare the others with this one (default: if)")
    parser.add_argument("--protocols", action="store_true", help="also run every protocol, into protocols.csv")
    options.add_parameters(parser)
    options.add_output(parser)


def _sweep(arguments: argparse.Namespace) -> None:
    """Measure every metric over several seeds, and compare the explainers seed by seed, into DIR/figures/."""
    from exemplars import datasets
    from exemplars.comparison import against
    from exemplars.experiments.sweep import default_variant, protocol_sweep, sweep

    settings = _settings(arguments)
    if arguments.against:
        check_choice(arguments.against, settings.explainers, "explainer to compare with")
    names = list(dict.fromkeys(arguments.datasets or datasets.present()))
    for name in names:
        check_choice(name, datasets.DATASETS, "data set")
    seeds = list(dict.fromkeys(arguments.seeds))
    results = _RESULTS + ["protocols.csv"] * arguments.protocols + ["sweep_vary.png"] * bool(arguments.vary)

    with options.output_folder(arguments.out) as out, TemporaryDirectory() as stage:
        os.environ[OUT_VARIABLE] = stage
        for name in results:
            files.check(out / "figures" / name)
        full = sweep(names, seeds, settings)
        table = default_variant(full)
        measured = list(table["explainer"].unique())  # a registered model may have left some out
        baseline = arguments.against or ("if" if "if" in measured else measured[0])
        compared = against(table, baseline)

        tables = {"sweep_full": full.round(5), "sweep": table.round(5), "sweep_comparison": compared}
        if arguments.protocols:
            tables["protocols"] = protocol_sweep(names, seeds, settings).round(5)
        _save_tables(tables, {name: settings.flat()[name] for name, _ in arguments.p})
        _save_figures(table, with_bars=bool(arguments.vary))
        files.write(figures_dir() / "sweep.parameters.json", json.dumps(settings.flat() | {"seed": seeds}, default=str))
        files.replace(out / "figures", "sweep", files.read_all(figures_dir()))
    _print_summary(compared, baseline, len(seeds))
    print(f"Tables: {out / 'figures'}")


def _settings(arguments: argparse.Namespace) -> "Settings":
    """The settings of -p, with an explainer for each value of --vary."""
    from exemplars.experiments.sweep import varying

    given = dict(arguments.p)
    if "seed" in given:
        raise InputError("A sweep takes its seeds from --seeds, not from -p seed.")
    settings = options.settings(arguments, protocol="authors", backend="closed_form")
    if not arguments.vary:
        return settings
    if len(arguments.vary) > 1:
        raise InputError("A sweep can vary one option. Give --vary once.")
    option, *values = arguments.vary[0]
    if not values:
        raise InputError(f"--vary takes an option and its values, as in --vary {option} 1 2 3.")
    if option in given:
        raise InputError(f"{option} is both set with -p and varied with --vary. Leave one out.")
    return varying(settings, option, values)


def _save_tables(tables: "dict[str, pd.DataFrame]", given: dict[str, object]) -> None:
    """Save each table, and the summary, with a column for each parameter that the sweep was given."""
    import pandas as pd

    from exemplars import plots
    from exemplars.comparison import summary
    from exemplars.experiments.scoring import mean_of_rules

    texts = {name: str(list(value) if isinstance(value, tuple) else value) for name, value in given.items()}
    for name, table in (tables | {"sweep_summary": summary(tables["sweep_comparison"])}).items():
        layout = plots.table1(pd.concat([table, mean_of_rules(table)])) if name == "sweep" else None
        columns = {parameter: text for parameter, text in texts.items() if parameter not in table}
        plots.save_table(table.assign(**columns), name, layout=layout)


def _save_figures(table: "pd.DataFrame", with_bars: bool) -> None:
    from exemplars import plots

    metrics = list(table["metric"].unique())
    by_n = [metric for metric in metrics if not metric.startswith(("margin_", "lds"))]
    plots.save_figure(plots.curves(table, *by_n), "sweep_curves")
    if with_bars:
        explainers = table[table["explainer"] != "model"]
        largest_n = explainers[explainers["n"].isin([0, table["n"].max()])]
        plots.save_figure(plots.bars(largest_n, *largest_n["metric"].unique()), "sweep_vary")


def _print_summary(compared: "pd.DataFrame", baseline: str, seeds: int) -> None:
    from exemplars.comparison import summary

    for _, part in compared.groupby("dataset", sort=False):
        print(summary(part).to_string(index=False), end="\n\n")
    print(f"Mean ± sd over {seeds} seeds, at N = {compared['n'].max()}.", end=" ")
    print(f"(+) and (-): above and below {baseline}, by the 95% interval of the paired difference.")
