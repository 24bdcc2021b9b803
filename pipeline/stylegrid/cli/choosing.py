"""The commands that help to choose among a root's pictures."""

import contextlib
from typing import TYPE_CHECKING

import click

from stylegrid.cli import terminal
from stylegrid.cli.options import root_argument
from stylegrid.cli.terminal import count, say
from stylegrid.errors import Refused
from stylegrid.io.locations import located

if TYPE_CHECKING:
    from stylegrid_manifests.root import Root


@click.command()
@root_argument
@click.option("--serve", is_flag=True, help="Serve it on this machine, and write no page.")
@click.option("--export", metavar="DIR", help="Write a new folder that is safe to send.")
@click.option("--starred", is_flag=True, help="Export only the starred pictures.")
@click.option("--photos", is_flag=True, help="Export copies of the photos too, with their names.")
@click.option("--merge-stars", metavar="FILE", help="Add the stars that an export's receiver sent.")
def gallery(
    root: "Root",
    serve: bool,
    export: str | None,
    starred: bool,
    photos: bool,
    merge_stars: str | None,
) -> None:
    """Write a page for choosing among an output root's pictures."""
    from stylegrid.choose.gallery import PAGE, write_gallery
    from stylegrid.cli.summaries import PHOTOS_NOTE

    if serve + (export is not None) + (merge_stars is not None) > 1:
        raise click.UsageError("Give only one of --serve, --export and --merge-stars.")
    if (starred or photos) and export is None:
        raise click.UsageError("--starred and --photos go with --export.")
    if serve:
        _serve(root)
    elif export is not None:
        _export(root, located("--export", export), starred, photos)
    elif merge_stars is not None:
        _merge_stars(root, located("--merge-stars", merge_stars))
    else:
        write_gallery(root)
        say(f"Gallery: {root.uri}/{PAGE} {PHOTOS_NOTE}")


def _serve(root: "Root") -> None:
    from stylegrid.choose.serving import gallery_server

    server, address = gallery_server(root)
    say(f"Open {address} and press Ctrl-C when you are done.")
    with server, contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()


def _export(root: "Root", folder: str, starred: bool, photos: bool) -> None:
    from stylegrid.choose.export import export_gallery

    exported, withheld = export_gallery(root, folder, starred, photos)
    say(f"Exported {count(exported, 'picture')}, {'with' if photos else 'without'} the photos.")
    if withheld:
        say(f"Left out {count(withheld, 'picture')} at alpha 0, which would show a photo.")
    say(f"Gallery: {folder}/index.html")


def _merge_stars(root: "Root", file: str) -> None:
    from stylegrid.choose.stars import StarFiles, merge_received

    ids, unknown = merge_received(root, file)
    files = StarFiles(root)
    place = files.in_root if files.all_in_root() else files.in_home
    say(f"The file stars {count(len(ids), 'picture')}. Stars: {place}", terminal.err)
    if unknown:
        say(f"Left out {count(unknown, 'star')} on pictures that this root lacks.", terminal.err)
    for id_ in ids:
        say(id_)


@click.command()
@root_argument
@click.option(
    "--ruined",
    type=click.FloatRange(0, 1),
    is_flag=False,
    flag_value=0.25,
    help="List the pictures whose subject_kept is under this. Without a number: 0.25.",
)
def score(root: "Root", ruined: float | None) -> None:
    """Score each picture for style reached and subject kept."""
    from stylegrid.choose.scores import ruined_pictures, score_root

    with terminal.progress_bar("Scoring") as progress:
        done = score_root(root, progress)
    outcome = f"{count(done, 'picture')} scored" if done else "Nothing new to score"
    say(f"{outcome}. Scores: {root.uri}/scores", terminal.err)
    for path in ruined_pictures(root, ruined) if ruined else ():
        say(path)


@click.command()
@root_argument
@click.option("-n", "number", type=click.IntRange(1), default=12, show_default=True)
@click.option("--per-content", is_flag=True, help="Pick that many for each content.")
@click.option("--spec", default="picks.yaml", show_default=True, help="Its sheet goes beside it.")
def pick(root: "Root", number: int, per_content: bool, spec: str) -> None:
    """Write a print spec and a contact sheet of good pictures that differ from each other."""
    from stylegrid.choose import picks
    from stylegrid.choose.catalogue import Catalogue
    from stylegrid.choose.scores import score_root

    uri = located("--spec", spec)
    sheet = picks.sheet_beside(uri)
    with terminal.progress_bar("Scoring") as progress:
        score_root(root, progress)
    catalogue = Catalogue(root)
    choose = picks.pick_for_each_content if per_content else picks.pick
    if not (chosen := choose(catalogue.entries, number)):
        raise Refused(f"{root.uri} has no pictures to pick from.")
    picks.write_picks(catalogue, chosen, uri)
    total = len(catalogue.entries)
    fewer = " The rest are near-twins of those." if len(chosen) < min(number, total) else ""
    say(f"Picked {len(chosen):,} of {count(total, 'picture')}.{fewer}")
    say(f"Sheet: {sheet}")
    say(f"Spec:  {uri}")


@click.command()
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
@click.option("--model", help="`paper`, or a model's file.")
def components(
    content: str, style: str, output: str | None, edges: tuple[int, ...], model: str | None
) -> None:
    """Draw what each band of a style does, with its share of the variance."""
    from stylegrid.choose.components import write_components

    say(f"Sheet: {write_components(content, style, output, edges, model)}")


COMMANDS = [gallery, score, pick, components]
