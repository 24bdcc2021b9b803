"""The commands that plan, run and check jobs."""

import itertools
import sys
import tempfile
from typing import TYPE_CHECKING, Any

import click

from stylegrid.cli import terminal
from stylegrid.cli.options import (
    FORMATS,
    QUALITIES,
    replace_option,
    root_argument,
    spec_of,
    spec_options,
)
from stylegrid.cli.terminal import count, say
from stylegrid.errors import Refused, Stopped
from stylegrid.io.locations import located, refusing
from stylegrid_manifests import storage

if TYPE_CHECKING:
    from stylegrid.config.load import AnySpec
    from stylegrid_manifests.root import Root


@click.command()
@spec_options
@replace_option
@click.option(
    "--allow-failures", is_flag=True, help="Exit 0 if the run ends, though some pictures failed."
)
def run(spec_file: str | None, replace: bool, allow_failures: bool, **options: Any) -> None:
    """Render what a spec still lacks, or train a model. Options override the spec."""
    _run(spec_of(spec_file, options), replace, allow_failures)


def _run(spec: "AnySpec", replace: bool = False, allow_failures: bool = False) -> None:
    from stylegrid import running
    from stylegrid.cli.summaries import describe_result
    from stylegrid.config.train import Recipe

    if isinstance(spec, Recipe):
        from stylegrid.train.driver import train

        say(f"Trained: {train(spec)}")
        return
    with terminal.progress_bar() as progress:
        result = running.run(spec, replace, progress)
    describe_result(result)
    sys.exit(1 if (result.failed or result.uncopied) and not allow_failures else 0)


@click.command()
@click.argument("root")
@click.argument("ids", nargs=-1)
@click.option("--output", required=True, help="A folder, or a store's URI.")
@click.option("--size", help="The short side, or `original` for the content's own.")
@click.option("--width", help="The width on paper, like 60cm or 24in.")
@click.option("--dpi", help="Written into the file. With --width the default is 300.")
@click.option("--quality", type=QUALITIES)
@click.option("--format", type=FORMATS)
@click.option(
    "--like-preview/--unlike-preview", default=True, help="Start from the stored picture."
)
@click.option("--edition", help="`latest` paints a picture of an earlier look in the current one.")
@click.option("--content", multiple=True, help="Other photos, or with --all your copies of them.")
@click.option("--all", is_flag=True, help="Make the whole root from your copies of its inputs.")
@click.option("--style", multiple=True, help="With --all, your copies of the styles.")
@click.option("--mask", multiple=True, help="With --all, your copies of the masks.")
def again(**options: Any) -> None:
    """Print pictures by id, give their look to other photos, or make a whole root again."""
    _run(spec_of(None, {"kind": "again", **options}))


@click.command()
@spec_options
@replace_option
@click.option("--time", "timed", is_flag=True, help="Estimate the cost from a short pilot.")
def plan(spec_file: str | None, replace: bool, timed: bool, **options: Any) -> None:
    """Show what a spec would do, or why it would be refused. Writes nothing to the output."""
    from stylegrid.cli.summaries import describe_spec

    describe_spec(spec_of(spec_file, options), replace, timed)


@click.command()
@root_argument
def status(root: "Root") -> None:
    """Show what an output root holds, its runs, and its failures by cause."""
    from stylegrid.cli.summaries import describe_root

    describe_root(root)


@click.command()
@root_argument
@click.option(
    "--repair", is_flag=True, help="Render lost pictures; set altered and stray files aside."
)
def verify(root: "Root", repair: bool) -> None:
    """Check every file of an output root against its manifest."""
    from stylegrid.execute import verify as checks
    from stylegrid.execute.records import unfinished

    findings = checks.verify(root)
    for kind in ("missing", "altered", "outdated"):
        terminal.list_some(kind, sorted(getattr(findings, kind).values()))
    terminal.list_some("stray", findings.stray)
    if repair and not findings.clean:
        with terminal.progress_bar() as progress:
            checks.repair(root, findings, progress)
        if findings.altered or findings.stray:
            say(f"Altered and stray files are now in {root.uri}/set-aside")
        if not (findings := checks.verify(root)).clean:
            raise Stopped(
                "Some pictures cannot be restored, because their inputs or their model have moved "
                "or changed. Run their spec from the new place, with --replace if they changed."
            )
    if findings.outdated:
        raise Stopped(
            "Run the outdated files' spec, with --replace if it asks. --repair mends the rest."
        )
    if not findings.clean:
        raise Stopped("Pass --repair to mend this.")
    so_far = f"{count(findings.pictures, 'picture')} so far, and none damaged."
    for run, record in unfinished(root).items():
        raise Stopped(
            f"{so_far} The run {run} has not finished; it plans {record['planned']:,}. Run its "
            f"spec again. If you have given it up, delete runs/{run}.json."
        )
    if failed := len(root.failures()["id"].drop_null()):
        raise Stopped(f"{so_far} {failed:,} more failed to render. `stylegrid status` says why.")
    if not findings.pictures:
        raise Stopped("No picture has been finished. Run the spec again.")
    say(f"{count(findings.pictures, 'picture')}, all whole.")


@click.command()
@root_argument
@click.argument("file")
def export(root: "Root", file: str) -> None:
    """Write the manifest as one new Parquet file without maps, for pandas or datasets."""
    import pyarrow.parquet as pq

    from stylegrid_manifests.flat import flat_tables

    uri, tables = located("file", file), flat_tables(root.manifest)
    if not uri.endswith(".parquet"):
        raise Refused(f"file: {uri} must end in .parquet.")
    with refusing("file", uri), tempfile.TemporaryFile() as scratch:
        first = next(tables)
        with pq.ParquetWriter(scratch, first.schema, compression="zstd") as writer:
            for table in itertools.chain([first], tables):
                if table:  # datasets cannot read an empty row group
                    writer.write_table(table.select(first.column_names))
        if not storage.upload(uri, scratch, uri.rpartition("/")[0]):
            raise Refused(f"file: {uri} is already there. Name a new file.")
    say(f"Written: {uri}")


COMMANDS = [run, again, plan, status, verify, export]
