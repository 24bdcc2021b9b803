"""A few lines on what a spec would do, on what a run did, and on what a root holds."""

from collections import Counter
from datetime import timedelta

import pyarrow.compute as pc
from rich.filesize import decimal

from stylegrid import running
from stylegrid.cli import estimate, terminal
from stylegrid.cli.terminal import count, say
from stylegrid.config.load import AnySpec
from stylegrid.config.train import Recipe
from stylegrid.execute import records
from stylegrid.execute.driver import Result, checked_diff
from stylegrid_manifests.root import Root
from stylegrid_manifests.schema import shards_in

RUNS_SHOWN = 5
PHOTOS_NOTE = "(it includes copies of the photos)"


def describe_spec(spec: AnySpec, replace: bool, timed: bool) -> None:
    if isinstance(spec, Recipe):
        steps = f"{count(spec.steps, 'step')} of {count(spec.batch, 'pair')}"
        say(f"Train for {' and '.join(dict.fromkeys(spec.method))}: {steps}")
        say(f"Output: {spec.output}/decoder.safetensors")
        return
    for plan in running.plans_of(spec):
        diff = checked_diff(plan, replace)
        size = estimate.rough_bytes(plan, diff)
        say(
            f"{count(diff.planned, 'picture')}: {diff.done:,} already done, "
            f"{diff.to_make:,} to render{f', roughly {decimal(round(size))}' if size else ''}"
        )
        if plan.shards:
            say(f"{count(len(diff.shards), 'shard')} to write. Large ones are counted by size.")
        terminal.list_some("outdated, and to be deleted", sorted(diff.outdated.paths))
        terminal.list_causes(plan.unfound)
        _describe_other_files(len(plan.copies), plan.passed_over)
        if timed and diff.to_make and (cost := estimate.pilot(plan, diff)):
            say(cost)
    say(f"Output: {spec.output}")


def _describe_other_files(copied: int, passed_over: Counter[str]) -> None:
    if copied:
        say(f"Copied unchanged: {count(copied, 'file')}")
    if passed_over:
        kinds = (
            f"{number:,} {f'.{suffix}' if suffix else 'without a suffix'}"
            for suffix, number in passed_over.most_common(6)
        )
        say(f"Left behind, as no images: {count(passed_over.total(), 'file')} ({', '.join(kinds)})")


def describe_result(result: Result) -> None:
    say(
        f"{count(result.planned, 'picture')}: {result.made:,} made, "
        f"{result.already_done:,} already done, {result.failed:,} failed, in {result.seconds:.1f} s"
    )
    _describe_other_files(result.copied, result.passed_over)
    terminal.list_causes(result.causes)
    say(f"Pictures: {result.output}/images")
    if result.gallery:
        say(f"Gallery:  {result.gallery} {PHOTOS_NOTE}")
    if result.sheets:
        say(f"Sheets:   {result.sheets}")


def describe_root(root: Root) -> None:
    pictures, size, contents, styles = 0, 0, set(), set()
    in_shards: dict[str, int] = {}
    for rows in root.manifest.tables(["content", "styles", "bytes"]):
        pictures, size = pictures + len(rows), size + (pc.sum(rows["bytes"]).as_py() or 0)
        styles.update(pc.list_flatten(rows["styles"]).unique().to_pylist())
        if shards := shards_in(rows.schema):
            # Each tree of a mirror has the same contents.
            in_shards |= {x.source + x.source_stamp: x.pictures for x in shards}
        else:
            contents.update(rows["content"].unique().to_pylist())
    failures, content_count = root.failures(), len(contents) + sum(in_shards.values())
    say(
        f"{count(pictures, 'picture')} ({decimal(size)}) of "
        f"{count(content_count, 'content')} in {count(len(styles), 'style')}"
        + (f", in {count(len(root.manifest.shards), 'shard')}" if in_shards else "")
    )
    if runs := root.runs():
        say(f"{count(len(runs), 'run')}, recorded in runs/")
    for run, record in list(runs.items())[-RUNS_SHOWN:]:
        say(f"  {run}: {_outcome(record)}")
    passed_over = failures["id"].null_count
    say(
        f"{len(failures) - passed_over:,} failed"
        + (f", {count(passed_over, 'broken style')} passed over" if passed_over else "")
    )
    causes = failures.select(["path", "reason"]).to_pylist()
    terminal.list_causes({row["path"]: row["reason"] for row in causes})


def _outcome(record: records.Record) -> str:
    if "planned" not in record:  # before 0.4.0
        return "no details"
    if not (result := record.get("result")):
        return f"not finished, {record['planned']:,} planned"
    stages = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in result["stages"].items())
    hardware = f" on {' and '.join(result['devices'])}" if result["devices"] else ""
    took = timedelta(seconds=round(result["seconds"]))
    return f"{result['made']:,} made, {result['failed']:,} failed, in {took}{hardware} ({stages})"
