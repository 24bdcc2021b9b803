"""The `stylegrid` command. Each subcommand imports what it needs, so light ones start fast."""

import atexit
import gc
import logging
import os
import signal
import sys

import click

from stylegrid import cluster
from stylegrid.cli import choosing, jobs, reports, terminal
from stylegrid.errors import BadInput, Refused, Stopped
from stylegrid_manifests.errors import Incompatible


class Commands(click.Group):
    def invoke(self, context: click.Context) -> None:
        try:
            super().invoke(context)
        except (Refused, Incompatible) as error:
            _leave(2, str(error))
        except (Stopped, BadInput, OSError) as error:
            _leave(1, str(error))
        except KeyboardInterrupt:
            _leave(1, "Interrupted. Run the same command to go on.")


def _leave(status: int, message: str) -> None:
    terminal.say(message, terminal.err, "red")
    sys.exit(status)


@click.group(cls=Commands, commands=[*jobs.COMMANDS, *choosing.COMMANDS, *reports.COMMANDS])
@click.version_option(package_name="stylegrid")
@click.pass_context
def main(context: click.Context) -> None:
    """Bulk neural style transfer.

    Exit status: 0 all done, 1 some pictures are missing, 2 the request is wrong.
    """
    log = logging.getLogger("stylegrid")
    log.handlers, log.propagate = [terminal.Warnings()], False
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # its warnings name no file
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # `ray job stop` is a Ctrl-C
    cluster.use_huge_pages()
    # Importing torch makes a million objects that live to the end, and collecting takes a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if context.invoked_subcommand != "bench":  # whose baseline keeps torch's defaults
        # Torch's threads would spin while they wait, and crawl beside any other busy program.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
