"""The `stylegrid` command. Each subcommand imports what it needs, so light ones start fast."""

import contextlib
import json
import logging
import os
import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from stylegrid.cli import terminal
from stylegrid.cli.terminal import count, say
from stylegrid.errors import BadInput, Refused, Stopped

if TYPE_CHECKING:
    from stylegrid.config.load import AnySpec

METHODS = click.Choice(["cwft", "projection", "adain"])
QUALITIES = click.Choice(["exact", "full", "draft"])
FORMATS = click.Choice(["png", "jpeg", "webp"])


class Commands(click.Group):
    def invoke(self, context: click.Context) -> None:
        from stylegrid_manifests.schema import Incompatible

        try:
            super().invoke(context)
        except (Refused, Incompatible) as error:
            _leave(2, str(error))
        except (Stopped, BadInput, OSError) as error:
            _leave(1, str(error))
        except KeyboardInterrupt:
            _leave(1, "Interrupted. Run the same command to go on.")


def _leave(status: int, message: str) -> None:
    say(message, terminal.err, "red")
    sys.exit(status)


@click.group(cls=Commands)
@click.version_option(package_name="stylegrid")
@click.pass_context
def main(context: click.Context) -> None:
    """Bulk neural style transfer.

    Exit status: 0 all done, 1 some pictures are missing, 2 the request is wrong.
    """
    log = logging.getLogger("stylegrid")
    log.handlers, log.propagate = [terminal.Warnings()], False
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # `ray job stop` is a Ctrl-C
    if context.invoked_subcommand != "bench":  # whose baseline keeps torch's defaults
        # Torch's threads would spin while they wait, and crawl beside any other busy program.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def spec_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed((
        click.argument("spec_file", metavar="[SPEC]", required=False),
        click.option("--content", multiple=True, help="A file, folder, pattern or s3:// URI."),
        click.option("--style", multiple=True, help="The same."),
        click.option("--output", help="A folder or s3:// URI."),
        click.option("--method", type=METHODS),
        click.option("--alpha", multiple=True, help="From 0 to 1. Repeat it for a grid."),
        click.option("--size", help="The output's short side."),
        click.option("--quality", type=QUALITIES),
        click.option("--format", type=FORMATS),
        click.option("--model", help="A decoder's file."),
        click.option("--workers", help="Omitted: fit the cluster."),
        click.option("--set", "settings", multiple=True, help="Any key, like grid.stroke=[1,2]."),
    )):  # fmt: skip
        command = option(command)
    return command


def _spec(spec_file: str | None, options: dict[str, Any]) -> "AnySpec":
    from stylegrid.config import load as specs
    from stylegrid.io.sources import located

    given = {name: value for name, value in options.items() if value not in (None, ())}
    # Paths typed here start at this folder, not at the spec's.
    for name in given.keys() & {"output", "model", "root"}:
        given[name] = located(f"--{name}", given[name])
    for name in given.keys() & {"content", "style"}:
        given[name] = [located(f"--{name}", text) for text in given[name]]
    if "alpha" in given:
        given["grid.alpha"] = given.pop("alpha")
    given.update([specs.setting(text) for text in given.pop("settings", ())])
    if spec_file:
        return specs.load(spec_file, given)
    if not given:
        raise Refused("Name a spec, or give --content, --style and --output.")
    return specs.parse(specs.overridden({}, given), os.getcwd(), "Command line")


@main.command()
@spec_options
@click.option("--replace", is_flag=True, help="Delete pictures that changed inputs have outdated.")
def run(spec_file: str | None, replace: bool, **options: Any) -> None:
    """Render what a spec still lacks, or train a decoder. Options override the spec."""
    _run(_spec(spec_file, options), replace)


def _run(spec: "AnySpec", replace: bool = False) -> None:
    from stylegrid import running
    from stylegrid.config.train import Recipe

    if isinstance(spec, Recipe):
        from stylegrid.train.driver import train

        say(f"Trained: {train(spec)}")
        return
    with terminal.progress_bar() as progress:
        result = running.run(spec, replace, progress)
    say(
        f"{count(result.planned, 'picture')}: {result.made:,} made, "
        f"{result.already_done:,} already done, {result.failed:,} failed, in {result.seconds:.1f} s"
    )
    terminal.list_causes(result.causes)
    say(f"Pictures: {result.output}/images")
    if result.gallery:
        say(f"Gallery:  {result.gallery}")
    if result.sheets:
        say(f"Sheets:   {result.sheets}")
    sys.exit(1 if result.failed else 0)


@main.command()
@click.argument("root")
@click.argument("ids", nargs=-1, required=True)
@click.option("--output", required=True, help="A folder or s3:// URI.")
@click.option("--size", help="The short side, or `original` for the content's own.")
@click.option("--quality", type=QUALITIES)
@click.option("--format", type=FORMATS)
@click.option(
    "--like-preview/--unlike-preview", default=True, help="Keep the smaller picture's look."
)
def again(**options: Any) -> None:
    """Render pictures again by id, at another size or quality."""
    _run(_spec(None, {"kind": "again", **options}))


@main.command()
@spec_options
def plan(spec_file: str | None, **options: Any) -> None:
    """Show what a spec would do. Writes nothing."""
    from stylegrid.cli.summaries import describe_spec

    describe_spec(_spec(spec_file, options))


@main.command()
@click.argument("root")
def status(root: str) -> None:
    """Show what an output root holds, and its failures by cause."""
    from stylegrid.cli.summaries import describe_root
    from stylegrid.io.sources import existing_root

    describe_root(existing_root(root))


@main.command()
@click.argument("root")
@click.option(
    "--repair", is_flag=True, help="Render lost pictures; set altered and stray files aside."
)
def verify(root: str, repair: bool) -> None:
    """Check every file of an output root against its manifest."""
    from stylegrid.execute import verify as audit
    from stylegrid.io.sources import existing_root

    checked = existing_root(root)
    findings = audit.audit(checked)
    for kind in ("missing", "altered", "outdated"):
        terminal.list_some(kind, sorted(getattr(findings, kind).values()))
    terminal.list_some("stray", findings.stray)
    if repair and not findings.clean:
        with terminal.progress_bar() as progress:
            audit.repair(checked, findings, progress)
        if findings.altered or findings.stray:
            say(f"Altered and stray files are now in {checked.uri}/set-aside")
        before, findings = findings.pictures, audit.audit(checked)
        if findings.pictures < before or not findings.clean:
            raise Stopped(
                "Some pictures' inputs or decoder have changed. Run their spec with --replace."
            )
    if findings.outdated:
        raise Stopped("Run the outdated pictures' spec with --replace. --repair mends the rest.")
    if not findings.clean:
        raise Stopped("Pass --repair to mend this.")
    say(f"{count(findings.pictures, 'picture')}, all whole.")
    if failed := len(checked.failures()["id"].drop_null()):
        raise Stopped(f"{failed:,} more failed to render. `stylegrid status` says why.")


@main.command()
@click.argument("root")
@click.option(
    "--serve", is_flag=True, help="Then serve it on this machine, as a private S3 root needs."
)
def gallery(root: str, serve: bool) -> None:
    """Write a page for choosing among an output root's pictures."""
    from stylegrid.io.sources import existing_root
    from stylegrid.report.gallery import PAGE, write_gallery
    from stylegrid.report.serving import gallery_server

    shown = existing_root(root)
    write_gallery(shown)
    say(f"Gallery: {shown.uri}/{PAGE}")
    if serve:
        server, address = gallery_server(shown.uri)
        say(f"Open {address} and press Ctrl-C when you are done.")
        with server, contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()


@main.command()
@click.argument("content")
@click.argument("style")
@click.option("--output", help="A new PNG file. Omitted: named after the two.")
@click.option(
    "--edge",
    "edges",
    type=click.IntRange(1, 255),
    multiple=True,
    help="Where a band ends. Repeat it.",
)
@click.option("--model", help="A decoder's file.")
def components(
    content: str, style: str, output: str | None, edges: tuple[int, ...], model: str | None
) -> None:
    """Draw what each band of a style does, with its share of the variance."""
    from stylegrid.report.components import write_components

    say(f"Sheet: {write_components(content, style, output, edges, model)}")


@main.command("eval")
@click.argument("decoders", nargs=-1)
@click.option(
    "--content", required=True, help="Held-out photos, paired in name order with the styles."
)
@click.option("--style", required=True, help="Held-out paintings.")
@click.option(
    "--method", "methods", type=METHODS, multiple=True, help="Omitted: each decoder's own."
)
@click.option(
    "--size", type=click.IntRange(32, 2048), help="Short side. Omitted: as the files are."
)
@click.option("--encoder", help="A safetensors file of the VGG's weights.")
def evaluate(**options: Any) -> None:
    """Score decoders on held-out pairs. With none named, the shipped ones."""
    from stylegrid.report.evaluation import evaluate

    terminal.table(evaluate(**options))


@main.command()
@click.option(
    "--suite",
    type=click.Choice(["speed", "sizes", "print", "scale"]),
    default="speed",
    show_default=True,
)
@click.option("--method", type=METHODS, default="cwft", show_default=True)
@click.option("--quality", "qualities", type=QUALITIES, multiple=True, help="Omitted: all three.")
@click.option(
    "--output", help="Where scratch files go, such as an s3:// URI. Omitted: a temporary folder."
)
@click.option("--pictures", type=click.IntRange(1000), default=100_000, help="For the scale suite.")
@click.option("--rounds", type=click.IntRange(1, 10), default=3, help="For the speed suite.")
def bench(suite: str, **options: Any) -> None:
    """Measure speed against the plain per-picture loop, cost by size, or the driver at scale."""
    from stylegrid.bench import run_suite

    run_suite(suite, **options)


@main.command()
def schema() -> None:
    """Print the JSON Schema of specs, for editors."""
    from stylegrid.config import load as specs

    click.echo(json.dumps(specs.json_schema(), indent=1))
