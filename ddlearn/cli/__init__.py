"""The command line. Results go to stdout; progress and messages go to stderr."""

import errno
import io
import os
import sys

import typer

from ddlearn._version import __version__
from ddlearn.cli import (
    answering,
    data,
    demo,
    exploring,
    learning,
    recordings,
    reviewing,
    searching,
    watching,
)
from ddlearn.cli.help import CommandsByJob, FlagsByPurpose
from ddlearn.cli.options import with_groups_spread
from ddlearn.errors import DdlearnError

app = typer.Typer(
    cls=CommandsByJob,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    answering.predict,
    answering.scan,
    data.distances,
    data.features,
    data.info,
    data.ingest,
    demo.demo,
    exploring.explore,
    exploring.label,
    exploring.suggest,
    learning.compare,
    learning.evaluate,
    learning.fit,
    learning.neighbors,
    learning.reproduce,
    recordings.index,
    reviewing.review,
    searching.search,
    watching.watch,
):
    app.command(cls=FlagsByPurpose)(with_groups_spread(_command))
app.command("compile", cls=FlagsByPurpose)(with_groups_spread(data.compile_clips))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"ddlearn {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Classify clips, and find events in recordings and live feeds. Start with: ddlearn demo."""


def main() -> None:
    """Run a command, and turn what the user can cure into a message."""
    sys.path.append("")  # module:object descriptors may lie in the current folder
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack "×", or a label's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            app(prog_name="ddlearn")
        finally:
            if sys.stdout is not None:
                sys.stdout.flush()
    except DdlearnError as error:
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(
            f"Error: This needs the module {error.name}, which is not installed. If this is the "
            "small install, add it, or install all of ddlearn with: pip install ."
        )
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EPIPE):
            raise
        # Python flushes once more as it exits, and would report the same failure.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        message = f"Error: Cannot write {error.filename or 'the output'}: {error.strerror}."
        sys.exit(1 if error.errno == errno.EPIPE else message)
