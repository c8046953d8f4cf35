"""A camera that films on whether or not anyone watches, for the system's Python: PORT FPS FOLDER FIRST_FRAME."""

import sys
import time
from functools import cache
from pathlib import Path

import gi

gi.require_versions({"Gst": "1.0", "GstRtspServer": "1.0"})
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

port, fps, folder, first = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4])


@cache
def began_s():
    print(now_s := time.monotonic() + 1 / fps, flush=True)
    return now_s


def take_picture(source, _length):
    index = int((time.monotonic() - began_s()) * fps + 1)
    time.sleep(max(began_s() + index / fps - time.monotonic(), 0))
    if (path := folder / f"{first + index}.jpg").exists():
        source.emit("push-buffer", Gst.Buffer.new_wrapped(path.read_bytes()))
    else:
        source.emit("end-of-stream")


Gst.init(None)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(
    f"( appsrc name=sensor is-live=true format=time do-timestamp=true caps=image/jpeg,framerate={fps}/1"
    " ! jpegdec ! jpegenc ! rtpjpegpay name=pay0 )"
)
factory.set_shared(True)
factory.connect(
    "media-configure", lambda _, media: media.get_element().get_by_name("sensor").connect("need-data", take_picture)
)
server.get_mount_points().add_factory("/camera", factory)
server.attach()
GLib.MainLoop().run()
