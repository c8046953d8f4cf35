import numpy as np
import pytest

from earcount.boxes import Detections
from earcount.errors import InputError
from earcount.labels.formats import read_labels
from earcount_training.scoring import match, score_photos, unbiased_min_score

A, B, C = [0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]


def matched(found, labels):
    return match(
        Detections(np.array([box for box, _ in found]).reshape(-1, 4), np.array([score for _, score in found])),
        np.array(labels).reshape(-1, 4),
    )


def test_scores_worked_out_by_hand():
    photos = [
        matched([(A, 0.9), ([1, 0, 11, 10], 0.8), (B, 0.7), (C, 0.2)], [A, B]),
        matched([], [A, B, C, [60, 0, 70, 10]]),
    ]
    scores = score_photos(photos, 0.5)
    assert scores.ap50 == pytest.approx((1 + 2 / 3) / 6)
    assert (scores.p, scores.o, scores.count_accuracy) == pytest.approx((2 / 6, 1 / 3, 1 - 5 / 6))
    assert (scores.mae, scores.rmse, scores.r2, scores.bias) == pytest.approx((2.5, 8.5**0.5, 1 - 8.5, -1.5))
    assert unbiased_min_score(photos[:1]) == 0.8


def test_what_cannot_be_known_is_none():
    scores = score_photos([matched([], [])], 0.5)
    assert (scores.ap50, scores.p, scores.o, scores.count_accuracy, scores.r2, scores.mae) == (None,) * 5 + (0,)


@pytest.mark.parametrize(
    "text",
    [
        "image_name,BoxesString,domain\na.jpg,1 2 3 4;5 6 7 8,x\n",
        '\ufeffMy labels\r\n\r\nIMAGE_NAME;boxesstring;Domain\r\n;;\r\na.jpg;"1 2 3 4;5 6 7 8;"; x\r\n',
        "domain\timage name\tBoxesString\nx\ta.jpg\t1.0 2 3 4; 5 6 7 8",
    ],
)
def test_labels_as_people_save_them(tmp_path, text):
    (tmp_path / "a.jpg").touch()
    (tmp_path / "labels.csv").write_text(text)
    (photo,) = read_labels(tmp_path)
    assert (photo.xyxy.tolist(), photo.site) == ([[1, 2, 3, 4], [5, 6, 7, 8]], "x")


@pytest.mark.parametrize("row", ["a.jpg,1 2 3,x", "a.jpg,5 5 1 1,x", "a.jpg,,x", "b.jpg,no_box,x", "a.jpg,1,2,3,4,x"])
def test_bad_labels_are_named_by_line(tmp_path, row):
    (tmp_path / "a.jpg").touch()
    (tmp_path / "labels.csv").write_text(f"image_name,BoxesString,domain\n{row}\n")
    with pytest.raises(InputError, match="line 2"):
        read_labels(tmp_path)
