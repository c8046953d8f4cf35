"""Counting many photos at once, a core to each."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import get_ident

from earcount.annotate import annotated_jpeg
from earcount.detector.detector import Detector, detector_of
from earcount.cores import usable_cores
from earcount.detector.model_file import read_model
from earcount.errors import InputError
from earcount.photo_count import PhotoCount, count_photo
from earcount.photo_files import read_photo

MAX_WORKERS = 8


@dataclass(frozen=True, slots=True)
class Counted:
    path: Path
    count: PhotoCount
    annotated: bytes | None


def count_photos(
    paths: Sequence[Path], model: Path, min_score: float | None, mm_per_px: float | None, annotate: bool
) -> Iterator[Counted | InputError]:
    """In order. A photo that cannot be read gives its error."""
    model_file = read_model(model)
    workers = max(min(usable_cores(), len(paths), MAX_WORKERS), 1)

    @cache
    def detector(thread: int) -> Detector:
        return detector_of(model_file, usable_cores() // workers).with_min_score(min_score)

    def count(path: Path) -> Counted | InputError:
        try:
            photo = read_photo(path)
        except InputError as error:
            return error
        counted = count_photo(detector(get_ident()), photo, mm_per_px)
        return Counted(path, counted, annotated_jpeg(photo.bgr, counted.ears) if annotate else None)

    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[Counted | InputError]] = deque()
        for path in paths:
            pending.append(pool.submit(count, path))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
