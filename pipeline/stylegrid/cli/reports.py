"""The commands that report on models and machines."""

import json
import sys
from typing import Any

import click

from stylegrid.cli import terminal
from stylegrid.cli.options import METHODS, QUALITIES, spec_of, spec_options
from stylegrid.cli.terminal import say

SUITES = ("peer", "speed", "calls", "sizes", "print", "scale", "shards")


@click.command("eval")
@click.argument("models", nargs=-1)
@click.option(
    "--content", required=True, help="Held-out photos, paired in name order with the styles."
)
@click.option("--style", required=True, help="Held-out paintings. A shorter list is repeated.")
@click.option("--method", "methods", type=METHODS, multiple=True, help="Omitted: each model's own.")
@click.option("--quality", type=QUALITIES, help="Omitted: full, or draft for a distilled model.")
@click.option("--abstraction", type=click.FloatRange(0, 1), default=0.0, show_default=True)
@click.option(
    "--size", type=click.IntRange(32, 2048), help="Short side. Omitted: as the files are."
)
@click.option("--encoder", help="A safetensors file of the VGG's weights.")
def evaluate(**options: Any) -> None:
    """Score models on held-out pairs. Each is a file, `paper`, or the default `shipped`."""
    from stylegrid.train.evaluation import evaluate

    terminal.table(evaluate(**options))


@click.command()
@spec_options
def doctor(spec_file: str | None, **options: Any) -> None:
    """Check this machine's devices, the weights, and a spec's stores."""
    from stylegrid.doctor import examine

    has_spec, sound = spec_file or any(options.values()), True
    for finding in examine(spec_of(spec_file, options) if has_spec else None):
        sound &= finding.sound
        verdict, style = ("ok   ", None) if finding.sound else ("WRONG", "red")
        say(f"{verdict} {finding.text}", style=style)
    sys.exit(0 if sound else 1)


@click.command()
@click.option("--suite", type=click.Choice(SUITES), default="speed", show_default=True)
@click.option("--method", type=METHODS, default="cwft", show_default=True)
@click.option("--quality", "qualities", type=QUALITIES, multiple=True, help="Omitted: full, draft.")
@click.option(
    "--output", help="Where scratch files go, such as an s3:// URI. Omitted: a temporary folder."
)
@click.option(
    "--pictures", type=click.IntRange(1000), default=100_000, help="For scale and shards."
)
@click.option("--rounds", type=click.IntRange(1, 10), default=3, help="For the speed suite.")
def bench(suite: str, **options: Any) -> None:
    """Measure speed against the peer or the plain loop, each call, each size, or the driver."""
    from stylegrid.bench.suites import run_suite

    for part in run_suite(suite, **options):
        say(part) if isinstance(part, str) else terminal.table(part)


@click.command()
def schema() -> None:
    """Print the JSON Schema of specs, for editors."""
    from stylegrid.config import load as specs

    click.echo(json.dumps(specs.json_schema(), indent=1))


COMMANDS = [evaluate, doctor, bench, schema]
