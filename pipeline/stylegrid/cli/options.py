"""The options that several commands share, and the spec that they make."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, get_args

import click

from stylegrid.choices import Format, MethodName, Quality
from stylegrid.errors import Refused
from stylegrid.io.locations import located

if TYPE_CHECKING:
    from stylegrid.config.load import AnySpec
    from stylegrid_manifests.root import Root

METHODS, QUALITIES, FORMATS = (click.Choice(get_args(x)) for x in (MethodName, Quality, Format))


def _existing_root(context: click.Context, parameter: click.Parameter, text: str) -> "Root":
    from stylegrid.plan.roots import existing_root

    return existing_root(text)


root_argument = click.argument("root", callback=_existing_root)
replace_option = click.option(
    "--replace", is_flag=True, help="Delete pictures that changed inputs have outdated."
)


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
        click.option("--model", help="A model's file, or `paper` for the paper's own network."),
        click.option("--workers", help="Omitted: fit the cluster."),
        click.option("--set", "settings", multiple=True, help="Any key, like grid.stroke=[1,2]."),
    )):  # fmt: skip
        command = option(command)
    return command


def spec_of(spec_file: str | None, options: dict[str, Any]) -> "AnySpec":
    from stylegrid.config import load as specs

    given = {name: value for name, value in options.items() if value not in (None, ())}
    # Paths typed here start at this folder, not at the spec's.
    for name in given.keys() & {"output", "model", "root"}:
        if (name, given[name]) != ("model", "paper"):
            given[name] = located(f"--{name}", given[name])
    for name in given.keys() & {"content", "style", "mask"}:
        given[name] = [located(f"--{name}", text) for text in given[name]]
    if "alpha" in given:
        given["grid.alpha"] = given.pop("alpha")
    given.update([specs.setting(text) for text in given.pop("settings", ())])
    if spec_file:
        return specs.load(spec_file, given)
    if not given:
        raise Refused("Name a spec, or give --content, --style and --output.")
    return specs.parse(specs.overridden({}, given), os.getcwd(), "Command line")
