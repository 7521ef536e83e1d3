"""The `raiffa` command. Each subcommand is the function of its name in the module of its name."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from cyclopts import App, CycloptsError, MissingArgumentError, Parameter

from raiffa import __version__
from raiffa.errors import RaiffaError

COMMANDS = (
    "experiment",
    "fit",
    "compare",
    "test",
    "trial",
    "update",
    "merge",
    "show",
    "derive",
    "models",
)

BAD_INPUT = 2
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    from raiffa.cli.outputs import ARGUMENTS
    from raiffa.cli.progress import progress

    ARGUMENTS.set(sys.argv[1:] if arguments is None else arguments)
    try:
        application = _application()
        with progress():
            application(arguments)
        sys.stdout.flush()
    except (RaiffaError, CycloptsError) as error:
        from raiffa.display.formatting import printable

        print(f"raiffa: {printable(_message(error))}", file=sys.stderr)
        return BAD_INPUT
    except BrokenPipeError:
        # The reader has all that it wants. Python would complain on flushing the rest at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def _message(error: Exception) -> str:
    """What went wrong, in the user's terms."""
    if isinstance(error, MissingArgumentError) and error.argument:
        command = " ".join(["raiffa", *(error.command_chain or ())])
        return f"{error.argument.name} is required, with a value. See `{command} --help`"
    return str(error)


def _application() -> App:
    """The parser of all the commands. It leaves errors and exit statuses to `main`."""
    application = App(
        name="raiffa",
        version=__version__,
        help="Exact Bayesian inference from a table. Run `raiffa COMMAND --help` for each command.",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    for position, name in enumerate(COMMANDS):
        application.command(getattr(import_module(f"raiffa.cli.{name}"), name), sort_key=position)
    return application
