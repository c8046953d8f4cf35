"""Ultralytics, with its analytics, online checks and downloads off."""

import os
import sys
from pathlib import Path
from typing import Any


def offline_yolo() -> Any:
    """Its `YOLO` class. Its settings stay in the peers' own environment."""
    (config := Path(os.environ.get("YOLO_CONFIG_DIR", sys.prefix))).mkdir(parents=True, exist_ok=True)
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(config))
    from ultralytics import YOLO, settings
    from ultralytics.utils import USER_CONFIG_DIR

    settings.update(sync=False)
    (USER_CONFIG_DIR / "Arial.ttf").touch()  # or it fetches this font, for plots that are never drawn
    return YOLO
