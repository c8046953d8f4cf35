"""The training loop."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np

from earcount.errors import InputError
from earcount_training.backbone import FORMS, freeze, load_imagenet
from earcount_training.checkpoint import Checkpoint, assign, load_checkpoint, save_checkpoint, values
from earcount_training.data import load_training_set
from earcount_training.loss import detection_loss
from earcount_training.network import build_network
from earcount_training.recipe import Recipe
from earcount_training.samples import batch

STATE_FILE = "state.npz"
MODEL_FILE = "model.npz"
SAVE_EVERY_S = 60


@dataclass(frozen=True, slots=True)
class Progress:
    step: int
    loss: float


def learning_rate(recipe: Recipe, step: int) -> float:
    remaining = (recipe.steps - step) / (recipe.steps * recipe.decay_share)
    return recipe.learning_rate * min((step + 1) / recipe.warmup_steps, 1, remaining)


def _compiled(recipe: Recipe) -> keras.Model:
    keras.utils.set_random_seed(recipe.seed)
    network = build_network(recipe.backbone)
    freeze(network, recipe.frozen_stages)
    optimizer = keras.optimizers.AdamW(weight_decay=recipe.weight_decay, global_clipnorm=10, name="adamw")
    undecayed = [
        v for v in network.trainable_variables if len(v.shape) == 1 or v.path.startswith(("blocks", "conv_stem"))
    ]
    optimizer.exclude_from_weight_decay(undecayed)
    network.compile(optimizer, detection_loss, jit_compile=False)  # XLA is five times slower on a CPU
    optimizer.build(network.trainable_variables)
    return network


def _restore(network: keras.Model, recipe: Recipe, state: Path) -> int:
    saved = load_checkpoint(state)
    changed = [key for key, value in recipe if key != "steps" and value != getattr(saved.recipe, key)]
    if changed:
        raise InputError(f"{state} is from a recipe with another {', '.join(changed)}. Train into a new folder.")
    assign(network.weights, saved.weights)
    assign(network.optimizer.variables, saved.optimizer)
    return saved.step


def train(recipe: Recipe, data: Path, run: Path, save_every_s: float = SAVE_EVERY_S) -> Iterator[Progress]:
    """Train into the folder `run`, from where it stopped if it holds a state. Ends by writing the float16 model."""
    training_set = load_training_set(recipe, data)
    network = _compiled(recipe)
    run.mkdir(parents=True, exist_ok=True)
    first = _restore(network, recipe, run / STATE_FILE) if (run / STATE_FILE).exists() else 0
    if not first and recipe.imagenet:
        load_imagenet(network, FORMS[recipe.backbone], recipe.backbone_learning_rate / recipe.learning_rate)
    saved_at = time.monotonic()
    with ThreadPoolExecutor(1) as loader:
        upcoming = loader.submit(batch, training_set, recipe, first)
        for step in range(first, recipe.steps):
            images, targets = upcoming.result()
            upcoming = loader.submit(batch, training_set, recipe, step + 1)
            network.optimizer.learning_rate = learning_rate(recipe, step)
            network.reset_metrics()
            loss = float(network.train_on_batch(images, targets))
            if not np.isfinite(loss):
                raise InputError(f"The loss became {loss} at step {step}. Lower the recipe's learning_rate.")
            if time.monotonic() - saved_at >= save_every_s or step + 1 == recipe.steps:
                state = Checkpoint(recipe, step + 1, values(network.weights), values(network.optimizer.variables))
                save_checkpoint(run / STATE_FILE, state)
                saved_at = time.monotonic()
            yield Progress(step + 1, loss)
    halves = {
        name: value.astype(np.float16) if value.ndim > 1 else value for name, value in values(network.weights).items()
    }
    save_checkpoint(run / MODEL_FILE, Checkpoint(recipe, max(first, recipe.steps), halves, {}))
