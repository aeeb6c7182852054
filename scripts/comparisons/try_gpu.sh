#!/usr/bin/env bash
# All that is worth asking of a GPU at hand, the most telling first. It needs a test build, and no network.
#
#   try_gpu.sh RACE PEER MODEL...
#
# RACE is a program that times `weir serve` beside `--peer COMMAND` on a model, and PEER is llama.cpp's Vulkan server.
set -uo pipefail
if (($# < 3)); then
  echo "usage: $0 RACE PEER MODEL..." >&2
  exit 2
fi
race=$1
peer=$2
shift 2
build=$(dirname "$0")/../../build
failed=0

try() {
  echo "=== $*"
  "$@" || failed=1
}

try "$build/weir" devices --check
try "$build/tests/compute/vulkan/vulkan_test" --gtest_brief=1 \
  --gtest_filter='*/Vulkan:Streaming.*:Gpu[A-Z]*:*GpuModel*/gemma_e:*GpuModel*/qwen_experts'
for model in "$@"; do
  try "$race" "$model" --server "$build/weir serve --device vulkan --spec-type none" --peer "$peer -fa on" \
    --want prefill=1.0 decode=1.1 batch=1.2
  try "$build/bench/gpu_profile_bench" "$model" 512
done
exit "$failed"
