import os
import subprocess

from rig import ROOT, program


def test_installing_twice_keeps_the_configuration_and_gives_a_sound_unit(tmp_path):
    """It also shows that the plain install works outside the checkout, without the extra."""
    env, config = os.environ | {"DESTDIR": str(tmp_path)}, tmp_path / "etc/earcount/earcount.toml"
    subprocess.run([ROOT / "systemd/install.sh"], env=env, check=True)
    config.write_text(mine := config.read_text() + "hfov = 30\n")
    subprocess.run([ROOT / "systemd/install.sh"], env=env, check=True)
    assert config.read_text() == mine

    unit = tmp_path / "etc/systemd/system/earcount.service"
    unit.write_text(unit.read_text().replace("/opt/", f"{tmp_path}/opt/"))
    verdict = subprocess.run([program("systemd-analyze"), "verify", "--recursive-errors=no", unit], capture_output=True)
    assert verdict.returncode == 0, verdict.stderr

    def installed(*arguments):
        return subprocess.run(
            [tmp_path / "opt/earcount/bin/earcount", *arguments], cwd=tmp_path, capture_output=True, text=True
        )

    assert "Simulated field: counted" in installed("demo", "--plots", "1").stdout
    assert "[train]" in installed("train", "--data", ".").stderr
