"""`earcount train` and `earcount evaluate`."""

import logging
import statistics
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from earcount.cli.options import Json, MinScore, Model
from earcount.cli.output import needs_extra, print_json, print_table, tracked
from earcount.detector.model_file import SHIPPED_MODEL

if TYPE_CHECKING:
    from earcount_training.scoring import Scores

log = logging.getLogger("earcount")

Data = Annotated[Path, typer.Option(help="The folder under which the recipe's sources lie.")]
STEPS_PER_REPORT = 50


def print_scores(key: str, rows: Sequence[tuple[str | None, "Scores"]], json: bool) -> None:
    if json:
        for name, scores in rows:
            print_json({key: name, **asdict(scores)})
        return
    print_table(
        {key: "", "photos": "d", "labelled": "d", "counted": "d", "AP50": ".3f", "P": ".1%", "O": ".1%"}
        | {"accuracy": ".3f", "MAE": ".2f", "RMSE": ".2f", "R²": ".3f", "bias": "+.2f"},
        [(name or "all", *asdict(scores).values()) for name, scores in rows],
    )


def train(
    data: Data,
    recipe: Annotated[str, typer.Argument(help="A TOML file, or a shipped recipe: lite0 or b0.")] = "lite0",
    out: Annotated[Path, typer.Option(help="The run's folder. A run that was stopped goes on.")] = Path(
        "runs/detector"
    ),
    steps: Annotated[int | None, typer.Option(min=1, help="In place of the recipe's.")] = None,
    json: Json = False,
) -> None:
    """Train the detector."""
    with needs_extra("train"):
        from earcount_training.recipe import find_recipe, read_recipe

        settings = read_recipe(find_recipe(recipe))
        from earcount_training import train as training

    settings = settings.model_copy(update={"steps": steps or settings.steps})
    losses = []
    for progress in tracked(training.train(settings, data, out), "Training", settings.steps, lambda done: done.step):
        losses.append(progress.loss)
        if progress.step % STEPS_PER_REPORT == 0 or progress.step == settings.steps:
            log.info("step %d of %d, loss %.3f", progress.step, settings.steps, statistics.fmean(losses))
            if json:
                print_json({"step": progress.step, "steps": settings.steps, "loss": statistics.fmean(losses)})
            losses.clear()
    log.info("Wrote %s. Next: earcount convert.", out / training.MODEL_FILE)


def evaluate(
    folder: Annotated[Path, typer.Argument(help="Photos with a labels.csv.")],
    model: Model = SHIPPED_MODEL,
    min_score: MinScore = None,
    json: Json = False,
) -> None:
    """Score a model or a checkpoint on labelled photos, per site and overall."""
    from earcount.labels.formats import read_labels
    from earcount_training.evaluate import load_any_detector, match_photos
    from earcount_training.scoring import Matched, score_photos

    photos = read_labels(folder)
    with needs_extra("train"):
        detector = load_any_detector(model).with_min_score(min_score)
    matched = match_photos(detector, tracked(photos, "Scoring", len(photos)))
    by_site: dict[str | None, list[Matched]] = {site: [] for site in sorted({photo.site for photo in photos})}
    for photo, one in zip(photos, matched, strict=True):
        by_site[photo.site].append(one)
    by_site[None] = matched
    print_scores(
        "site", [(site, score_photos(group, detector.card.min_score)) for site, group in by_site.items()], json
    )
