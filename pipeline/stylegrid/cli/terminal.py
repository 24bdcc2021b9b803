"""What the commands print. File names are shown as text, never as markup or control codes."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from rich import progress as bars
from rich.console import Console

if TYPE_CHECKING:
    from stylegrid.execute.driver import Progress

EXAMPLES = 3
LOG_LINE_SECONDS = 10

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def say(text: str, console: Console = out, style: str | None = None) -> None:
    console.print("".join(c if c.isprintable() else ascii(c)[1:-1] for c in text), style=style)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), err, "yellow")


def list_some(heading: str, names: Sequence[str]) -> None:
    if names:
        say(f"{heading}: {count(len(names), 'file')}")
        for name in names[:EXAMPLES]:
            say(f"  {name}")
        if len(names) > EXAMPLES:
            say(f"  and {len(names) - EXAMPLES:,} more")


def list_causes(causes: Mapping[str, str]) -> None:
    files = defaultdict(list)
    for uri, reason in sorted(causes.items()):
        files[reason].append(uri)
    for reason, uris in sorted(files.items(), key=lambda cause: -len(cause[1])):
        list_some(reason, uris)


def table(rows: Sequence[Mapping[str, str]]) -> None:
    """In Markdown, ready for a report."""
    widths = {name: max(len(name), *(len(row[name]) for row in rows)) for name in rows[0]}
    for row in ({n: n for n in widths}, {n: "-" * w for n, w in widths.items()}, *rows):
        say("| " + " | ".join(row[name].ljust(width) for name, width in widths.items()) + " |")


@contextmanager
def progress_bar(verb: str = "Rendering") -> Iterator["Progress"]:
    """A live bar on a terminal. A log gets a line every few seconds, with the time and the rate."""
    bar = bars.Progress(
        "{task.description}",
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
        console=err,
        transient=True,
    )
    task, last_line = bar.add_task("", visible=False), 0.0

    def show(settled: float, total: int) -> None:
        nonlocal last_line
        stage = verb if settled else "Starting "
        bar.update(task, description=stage, completed=settled, total=total, visible=True)
        if not err.is_terminal and time.monotonic() - last_line > LOG_LINE_SECONDS:
            last_line, (state,) = time.monotonic(), bar.tasks
            line = f"{stage} {int(settled):,}/{total:,} ({settled / total:.0%})"
            if state.speed and (left := state.time_remaining) is not None:
                line += f", {state.speed:.3g} a second, {timedelta(seconds=left)} left"
            say(f"{datetime.now():%F %T} {line}", err)

    with bar if err.is_terminal else nullcontext():
        yield show
