"""`earcount run`."""

import logging
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from threading import Event
from typing import TYPE_CHECKING, Any

import typer

from earcount.cli.config import Config, spread
from earcount.cli.options import Json
from earcount.cli.output import print_json, print_table
from earcount.settings import Settings

if TYPE_CHECKING:
    from earcount.agent import Summary

log = logging.getLogger(__name__)

PLOT_COLUMNS = {"plot": "", "ears": "d", "area m²": ".2f", "seen": ".0%", "ears/m²": ".0f", "95%": "", "flags": ""}


def plot_cells(plot: Mapping[str, Any]) -> list[Any]:
    interval = plot["ci95"] and "{}-{}".format(*plot["ci95"])
    return [
        plot["plot_id"],
        plot["ears"],
        plot["area_m2"],
        plot["share_seen"],
        plot["ears_per_m2"],
        interval,
        " ".join(plot["flags"]),
    ]


def print_plots(plots: Iterable[Mapping[str, Any]]) -> None:
    print_table(PLOT_COLUMNS, map(plot_cells, plots))


def describe(counts: Mapping[str, Any]) -> str:
    text = "nothing counted" if counts["ears"] is None else f"{counts['ears']} ears"
    if counts["ears_per_m2"] is not None:
        text += f" on {counts['area_m2']:.2f} m², {counts['ears_per_m2']:.0f} ears/m²"
    if counts["fps"] is not None:
        text += f", {counts['fps']:.0f} FPS"
    return text + "".join(f" [{flag}]" for flag in counts["flags"])


@contextmanager
def live_line(every_s: float, prefix: str = "") -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """One line that is written over in a terminal, and a line now and then in a log."""
    shown_s, terminal = time.monotonic(), sys.stderr.isatty()

    def show(live: Mapping[str, Any]) -> None:
        nonlocal shown_s
        if terminal:
            print(f"\x1b[K{prefix}{describe(live)}"[:120], end="\r", file=sys.stderr, flush=True)
        elif time.monotonic() - shown_s >= every_s:
            shown_s = time.monotonic()
            log.info("%s%s", prefix, describe(live))

    yield show
    clear_line()


def clear_line() -> None:
    if sys.stderr.isatty():
        print("\x1b[K", end="", file=sys.stderr, flush=True)


@contextmanager
def stop_on_signals() -> Iterator[Event]:
    """The first signal finishes the work in hand; a second one ends the process."""
    stop, numbers = Event(), (signal.SIGINT, signal.SIGTERM)

    def handle(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    previous = [signal.signal(number, handle) for number in numbers]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)


def _print_summary(summary: "Summary") -> None:
    line = summary.as_json()
    clear_line()
    if line["plots"]:
        print_plots(line["plots"])
    print(
        f"{line['frames']} frames: {describe(line)}" + (f" ({line['why_null']})" if line["why_null"] else ""),
        flush=True,
    )


@spread
def run(settings: Settings, config: Config = None, json: Json = False) -> None:
    """Count from a camera, a stream, a video or drone photos, each ear once."""
    from earcount.agent import run_agent

    with stop_on_signals() as stop, live_line(every_s=10) as show:
        summary = run_agent(
            settings, stop, show, (lambda summary: print_json(summary.as_json())) if json else _print_summary
        )
    if "video_cut_short" in summary.total.flags:
        log.error("Error: %s ends early or is damaged. Only what could be read is counted.", settings.source)
    if not summary.complete:
        raise typer.Exit(1)
