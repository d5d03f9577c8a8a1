#!/usr/bin/env bash
# All that needs a real GPU, without a network: the tests, the benchmark beside plain lax and PyTorch,
# and each lowering in each role. Each step has a time limit, so that the whole stays under 10 minutes.
cd "$(dirname "$0")/.."
export JAX_PLATFORMS=${JAX_PLATFORMS:-cuda,cpu} XLA_PYTHON_CLIENT_PREALLOCATE=false PYTHONUNBUFFERED=1
python -c "import jax; print(jax.devices())" || exit

status=0
within() { timeout --kill-after=5 "$@" || { status=$?; echo "Failed or out of time: ${*:2}"; }; }

layers=(--name "resnet 3x3 64" "convnext depthwise" resnext mamba "dcgan 256" "vit patch" "volo fold"
    "resnet max" poolformer "fmp overlapping")
# Of the thorough tests, those of rare dtypes, and of whether results keep to their own windows.
tests="not thorough or nan_a or narrow_dtypes or (test_locality and (test_convolutions or average))"
within 240 python -m pytest -q --thorough -k "$tests"
within 180 python -m benchmarks.gpu "${layers[@]}"
within 150 python -m benchmarks.lowerings --scale 16 --layout last --name convnext mamba "vit patchify"
exit $status
