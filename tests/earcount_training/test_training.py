from itertools import islice

import cv2
import numpy as np
import pytest

from earcount.errors import InputError
from earcount_training.backbone import FORMS, load_imagenet
from earcount_training.checkpoint import load_checkpoint
from earcount_training.data import Example, TrainingSet, boxes_from_mask
from earcount_training.loss import detection_loss
from earcount_training.network import build_network
from earcount_training.recipe import RECIPES, Recipe, read_recipe
from earcount_training.samples import EAR, UNSURE, sample
from earcount_training.train import MODEL_FILE, train

TINY = Recipe(
    imagenet=False, steps=4, batch=2, crop_px=128, warmup_steps=1, sources=[{"kind": "drawn", "photos": 1, "share": 1}]
)


def test_boxes_follow_their_ears_through_every_crop_and_turn(monkeypatch):
    for name in ("relit", "degraded"):
        monkeypatch.setattr(f"earcount_training.samples.{name}", lambda image, _: image)
    photo, xyxy = (
        np.zeros((600, 800, 3), np.uint8),
        np.array([[x, y, x + 70, y + 40] for x in range(9, 700, 130) for y in range(9, 550, 90)]),
    )
    for x1, y1, x2, y2 in xyxy:
        photo[y1:y2, x1:x2] = 255
    photos, rng = TrainingSet([Example(lambda: photo, "a", 53, xyxy)], np.ones(1)), np.random.default_rng(0)
    for _ in range(40):
        image, targets = sample(photos, TINY, rng)
        boxed = np.zeros(image.shape[:2], bool)
        for x1, y1, x2, y2, _ in targets.round().astype(int):
            boxed[y1:y2, x1:x2] = True
        assert (boxed != (image[..., 0] > 140)).mean() < 0.03


def test_a_clump_in_a_mask_is_not_one_ear():
    mask = np.zeros((300, 300), np.uint8)
    for centre, angle in (((50, 50), 0), ((200, 200), 45), ((200, 200), -45)):
        cv2.ellipse(mask, centre, (40, 9), angle, 0, 360, 255, -1)
    single, unsure = boxes_from_mask(mask)
    assert (single.tolist(), len(unsure)) == ([[10, 41, 91, 60]], 1)


def test_the_loss_prefers_the_truth_and_ignores_what_is_unsure():
    def loss(kind, logit, off_px=0):
        outputs = np.zeros((1, 16, 16, 5), np.float32)
        outputs[..., 0] = -12
        for row, column in np.ndindex(2, 2):
            x, y = 44 + 8 * column + off_px, 44 + 8 * row
            outputs[0, 5 + row, 5 + column] = logit, *np.log(np.array([x - 30, y - 30, 70 - x, 70 - y]) / 8)
        return float(detection_loss(np.array([[[30, 30, 70, 70, kind]]], np.float32), outputs))

    assert loss(EAR, 6) < 0.05 < min(loss(EAR, -6), loss(EAR, 6, off_px=9), loss(0, 6))
    assert loss(UNSURE, 6) == pytest.approx(loss(UNSURE, -12), abs=1e-4)


@pytest.mark.parametrize("name", ["lite0", "b0"])
def test_shipped_recipes_build_with_five_cbam_blocks_and_imagenet_weights(canopy, name):
    import keras

    recipe = read_recipe(RECIPES / f"{name}.toml")
    network = build_network(recipe.backbone)
    load_imagenet(network, FORMS[recipe.backbone], 0.1)
    assert sum(layer.name.endswith("_places") for layer in network.layers) == 5
    deepest = keras.Model(network.input, network.get_layer("p5_conv").input)(
        canopy[0][None, :256, :256].astype(np.float32)
    )
    assert 1 < np.std(deepest) < 20  # misplaced tensors blow it up or wipe it out


def test_a_stopped_run_resumes_to_the_same_weights(tmp_path):
    losses = [progress.loss for progress in train(TINY, tmp_path, tmp_path / "whole")]
    list(islice(train(TINY, tmp_path, tmp_path / "cut", save_every_s=0), 2))
    assert [progress.loss for progress in train(TINY, tmp_path, tmp_path / "cut")] == pytest.approx(
        losses[2:], rel=1e-3
    )
    whole, cut = (load_checkpoint(tmp_path / run / MODEL_FILE).weights["score/kernel"] for run in ("whole", "cut"))
    assert cut == pytest.approx(whole, abs=1e-3)
    with pytest.raises(InputError, match="another seed"):
        next(train(TINY.model_copy(update={"seed": 1}), tmp_path, tmp_path / "cut"))


def test_a_misspelt_recipe_is_refused(tmp_path):
    (path := tmp_path / "a.toml").write_text((RECIPES / "lite0.toml").read_text().replace("steps", "stpes"))
    with pytest.raises(InputError, match="Did you mean `steps`"):
        read_recipe(path)
