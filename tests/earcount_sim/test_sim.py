from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earcount_sim.flight import Flight
from earcount_sim.view import View
from rig import earcount

ANGLES = st.floats(-0.3, 0.3)


@given(st.floats(-4, 4), ANGLES, ANGLES, st.floats(-0.3, 0.3), st.floats(-0.03, 0.03))
def test_projection_there_and_back(yaw, roll, pitch, rise_m, readout_m):
    view = View(3, -2, yaw, 1.8, 3600, (1920, 1080), 0, roll, pitch, (0, readout_m))
    assert view.to_pixels(view.to_ground(view.corners_px, rise_m), np.full(4, rise_m)) == pytest.approx(
        view.corners_px, abs=0.3
    )


def test_the_standard_flight_is_as_documented():
    flight = Flight(yaw_deg=0)
    assert flight.footprint().area == pytest.approx(0.96 * (0.54 + 299 / 30))
    first, second = flight.views()[:2]
    assert first.to_pixels(np.array([[second.east_m, second.north_m]]), np.zeros(1))[0] == pytest.approx(
        [960, 540 - 200 / 3]
    )


def test_the_demo_counts_truly_over_mqtt(tmp_path):
    done = earcount("demo", "--plots", 2, "--json")
    assert "http://127.0.0.1:" in done.err
    assert "A2" in (tmp_path / "demo-report.html").read_text()
    assert done.last["ears"] == pytest.approx(done.last["true_ears"], rel=0.05)
    assert (done.last["results_over_mqtt"], done.last["flags"]) == (2, [])
    assert "simulated" in done.err


@pytest.mark.parametrize("camera", [(), ("--camera", "imx296-25mm", "--height", 5)])
def test_simulate_prints_the_command_that_counts_its_flight(data, tmp_path, camera):
    said = earcount(
        "simulate", tmp_path / "a.mp4", "--photos", data / "gwhd/val", "--seconds", 0.5, *camera
    ).out.splitlines()
    assert earcount(*said[-1].split()[1:], "--json").last["ears"] == pytest.approx(int(said[0].split()[1]), rel=0.15)


@pytest.mark.parametrize(("part", "size"), [("kills", 8), ("backlog", 2000), ("fuzz", 8)])
def test_a_short_soak(mosquitto, part, size):
    assert earcount("soak", part, "--size", size, "--mqtt", mosquitto.url).last["passed"]


def test_bench_times_every_stage(strip, tmp_path):
    found = earcount("bench", strip.video, "--runs", 3, "--chart", tmp_path / "a.svg", "--json").last
    assert found["agent"]["frames"] == 45
    assert list(found["agent"]["stage_ms"]) == ["decoding", "motion", "network", "looks and map"]
    assert 0 < found["agent"]["delay_ms"]["median"] <= found["agent"]["delay_ms"]["p99"]
    assert found["detector"][0]["backend"] == "LiteRT on the CPU"
    assert len(ElementTree.parse(tmp_path / "a.svg").findall("{*}rect")) > 6
