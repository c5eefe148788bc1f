#!/usr/bin/env bash
# Unity's own trainer, for the tests and the benchmarks. It needs Python 3.10, which micromamba fetches.
set -euo pipefail
folder="$(cd "$(dirname "$0")/.." && pwd)/.venv-mlagents-learn"

[ -x "$folder/bin/mlagents-learn" ] && exit
echo "Installing mlagents-learn into $folder. This takes a few minutes, once." >&2
micromamba create --quiet --yes --prefix "$folder" --channel conda-forge \
    python=3.10.12 pip 'pytorch-cpu<2.9' numpy=1.23.5 'setuptools<80'
"$folder/bin/python" -m pip install --quiet mlagents==1.1.0
