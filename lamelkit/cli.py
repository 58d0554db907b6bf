"""The ``lamelkit`` command. Each subcommand imports what it needs, so that ``--help`` is quick."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import lamelkit as lk
from lamelkit.outputs import check_output


def _book(options: Namespace) -> None:
    try:
        from lamelkit.book import build
    except ModuleNotFoundError as error:
        raise ValueError(f'The book needs {error.name}. On Python 3.11: pip install ".[book]"') from None
    build(options.chapters, options.out, options.strict)


def _fit(options: Namespace) -> None:
    check_output(options.output, [options.shots, options.support])
    reading = {"skip_bad": options.skip_bad, "temperature": options.temperature}
    shots = lk.read_shots(options.shots, options.target, options.unit, smiles_column=options.smiles_column, **reading)
    layout = options.task_column, options.value_column, options.drop
    support = lk.read_support(options.support, *layout, smiles_column=options.support_smiles_column, **reading)
    fit = lk.fit_model(shots, support, options.method)
    fit.model.save(options.output)
    print(*fit.notes, f"Fitted {fit.model.target} in {fit.model.unit}, by {options.method}.", sep="\n")
    if len(fit.task_weights):
        print(f"It leans most on {', '.join(fit.task_weights.index[:3])}.")
    if len(fit.errors):
        print(f"\n{fit.comparison().to_string(float_format='{:.3g}'.format)}\n")
    print(fit.verdict)


def _predict(options: Namespace) -> None:
    if options.output:
        check_output(options.output, [options.model])
    summary = lk.predict_file(lk.load_model(options.model), options.molecules, options.output, options.smiles_column)
    print(summary, file=sys.stderr)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="lamelkit", description="Predict a molecular property from a few measurements.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    fit = commands.add_parser("fit", help="fit a model to your measurements, and validate it")
    fit.set_defaults(run=_fit)
    fit.add_argument("shots", metavar="SHOTS", help="your measurements: CSV, TSV, xlsx, .smi or SDF")
    fit.add_argument("--support", required=True, help="bigsoldb, boobier, qm9 (the recomputed subset) or a file")
    fit.add_argument("-o", "--output", required=True, type=Path, metavar="MODEL", help="the model file to write")
    fit.add_argument("--target", metavar="COLUMN", help="the column to learn, if several hold numbers")
    fit.add_argument("--method", choices=["bayesian", "lamel", "ridge"], default="bayesian")
    fit.add_argument("--unit", help="a concentration to convert from, such as mg/mL, mol/L or uM; log; or other")
    fit.add_argument("--temperature", nargs=2, type=float, metavar=("LOW", "HIGH"), help="the range to keep; °C or K")
    fit.add_argument("--drop", action="append", default=[], metavar="TASK", help="leave a support task out; repeatable")
    fit.add_argument("--skip-bad", action="store_true", help="list bad rows and go on without them")
    for part in ("task", "value"):
        fit.add_argument(f"--{part}-column", metavar="COLUMN", help="of a support with one row a measurement")
    fit.add_argument("--support-smiles-column", metavar="COLUMN", help="the support's molecules, if unclear")

    predict = commands.add_parser("predict", help="add predictions and 90%% intervals to a table")
    predict.set_defaults(run=_predict)
    predict.add_argument("model", type=Path, metavar="MODEL")
    predict.add_argument("molecules", type=Path, metavar="MOLECULES", help="CSV, TSV, xlsx, .smi or SDF")
    predict.add_argument("-o", "--output", type=Path, metavar="OUT.csv", help="default: standard output")
    for command in (fit, predict):
        command.add_argument("--smiles-column", metavar="COLUMN", help="the molecules' heading, if unclear")

    book = commands.add_parser("book", help="execute the chapters and build the book")
    book.set_defaults(run=_book)
    book.add_argument("chapters", nargs="*", metavar="CHAPTER", help="execute only these")
    book.add_argument("--out", type=Path, default="_build", metavar="DIR", help="default: _build")
    book.add_argument("--strict", action="store_true", help="fail if data cannot be downloaded")
    return parser


def main(arguments: list[str] | None = None) -> int:
    """Run one command and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        options.run(options)
    except (KeyboardInterrupt, BrokenPipeError):
        return 130
    except (ValueError, OSError) as error:
        print(f"lamelkit: {error}", file=sys.stderr)
        return 1
    return 0
