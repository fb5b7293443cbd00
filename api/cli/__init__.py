"""The command line: each command parses, calls and prints."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Callable

import typer

from eartune.cli import (
    adapting,
    aligning,
    caching,
    corpora,
    evaluating,
    experiments,
    explaining,
    exporting,
    importing,
    predicting,
    registry,
    reporting,
    serving,
    studies,
)
from eartune.cli.console import printable
from eartune.data_io.errors import EartuneError, InputError
from eartune.search.messages.failures import explained

COMMANDS: list[Callable[..., None]] = [
    studies.demo,
    corpora.init,
    importing.import_,
    aligning.align,
    corpora.check,
    studies.extract,
    studies.search,
    studies.trials,
    studies.ui,
    registry.models,
    registry.promote,
    registry.pull,
    exporting.export,
    evaluating.evaluate,
    evaluating.compare,
    explaining.explain,
    adapting.adapt,
    predicting.predict,
    serving.serve,
    experiments.experiment,
    reporting.report,
    reporting.rerun,
    caching.cache,
]

app = typer.Typer(
    help="Experiment-tracked hyperparameter search for speech classification.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in COMMANDS:
    app.command(command.__name__.rstrip("_"))(command)


def main() -> None:
    # A job scheduler's stop is handled like Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Python's last collection would spend half a second walking MLflow and TensorFlow.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a Windows pipe cannot take every label
    try:
        with explained():
            app(prog_name="eartune")
    except (EartuneError, OSError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
