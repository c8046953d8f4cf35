from dataclasses import replace

import pytest

from earcount.detector.model_file import read_model
from earcount_convert.conversion import Conversion
from earcount_training.scoring import Scores
from rig import ROOT, earcount

CHECKPOINT = ROOT / "training/checkpoints/detector.npz"


def test_the_shipped_checkpoint_converts_to_a_model_that_stands_alone(data, tmp_path):
    header, *rows = (data / "gwhd/val/labels.csv").read_text().splitlines()
    (tmp_path / "labels.csv").write_text("\n".join([header, *(f"{data}/gwhd/val/{row}" for row in rows[:10])]))
    options = ("--data", data, "--val", tmp_path, "--out", model := tmp_path / "m.tflite", "--calibration-crops", 30)
    in_float, in_int8 = earcount("convert", CHECKPOINT, *options, "--max-drop", 0.03, "--json").lines
    assert in_int8["ap50"] == pytest.approx(in_float["ap50"], abs=0.015)
    assert 0.2 < read_model(model).card.min_score < 0.6
    assert earcount("evaluate", tmp_path, "--model", model, "--json").last | {"site": 0, "form": 0} == in_int8 | {
        "site": 0,
        "form": 0,
    }


@pytest.mark.parametrize("measure", ["ap50", "count_accuracy"])
def test_a_drop_past_the_limit_is_a_fault(measure):
    good = Scores(1, 1, 1, 0.9, 0.9, 0.1, 0.9, 0, 0, None, 0)
    conversion = Conversion(b"", 0.4, good, replace(good, **{measure: 0.88}))
    assert measure in conversion.fault(0.015)
    assert conversion.fault(0.03) is None


def test_what_is_not_a_checkpoint(tmp_path):
    (tmp_path / "a.npz").write_text("hello")
    assert (
        "not a whole checkpoint" in earcount("convert", tmp_path / "a.npz", "--data", ".", "--val", ".", status=1).err
    )
