#!/usr/bin/env bash
# Install the plain package for aarch64 on Python 3.10, and count under qemu-user: benchmarks/aarch64.sh FOLDER PHOTO...
# It needs micromamba, and Debian's qemu-user-static, libc6-arm64-cross and libstdc++6-arm64-cross.
set -euo pipefail
root=$(dirname "$0")/.. folder=$1
shift
[ -d "$folder/py" ] ||
    CONDA_OVERRIDE_GLIBC=2.35 micromamba create -qy -p "$folder/py" --platform linux-aarch64 -c conda-forge python=3.10
"$root/.venv/bin/uv" pip install --quiet --python-version 3.10 --python-platform aarch64-manylinux_2_35 \
    --target "$folder/site" --reinstall-package earcount "$root"
# XNNPACK reads the processors from /proc, where qemu shows the host's.
mkdir -p "$folder/root/proc"
ln -sfn /usr/aarch64-linux-gnu/lib "$folder/root/lib"
for core in $(seq 0 $(($(nproc --all) - 1))); do
    printf 'processor : %d\nFeatures : fp asimd fphp asimdhp asimdrdm asimddp\nCPU implementer : 0x41\n' "$core"
    printf 'CPU architecture: 8\nCPU variant : 0x4\nCPU part : 0xd0b\nCPU revision : 1\n\n'
done >"$folder/root/proc/cpuinfo"
PYTHONPATH=$folder/site LD_LIBRARY_PATH=$folder/py/lib \
    qemu-aarch64-static -cpu cortex-a76 -L "$folder/root" "$folder/py/bin/python3.10" -m earcount count --json "$@"
