"""Each limit of docs/limits.md from both sides, under a cap on memory and on processor time.

`make test-limits` sets PLANISH_FULL_LIMITS. That adds the models which need gigabytes to stay just below a limit, and
allows a refusal only one second.
"""

import os
import resource
from dataclasses import dataclass
from functools import partial

import limit_models as models
import pytest
from support import run_command

IS_FULL = bool(os.environ.get("PLANISH_FULL_LIMITS"))
IS_SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")  # it reserves terabytes of addresses
MIB, GIB = 2**20, 2**30
PATIENT_SECONDS = 120
REFUSAL_SECONDS = 1 if IS_FULL else PATIENT_SECONDS


@dataclass
class Limit:
    build: object
    below: object
    above: object
    refusal: str
    memory_below: int = 128 * MIB


IMPLIED = "pass the limit of 1024 MiB"
LIMITS = {
    "rank": Limit(models.onnx_rank, 12, 13, "rank 13, but the limit is 12"),
    "tensor": Limit(models.onnx_tensor_bytes, GIB, 2**50, "larger than this machine's memory", 2 * GIB),
    "onnx-if": Limit(partial(models.onnx_nested, "If"), 32, 33, "nested deeper than the limit of 32"),
    "onnx-loop": Limit(partial(models.onnx_nested, "Loop"), 32, 33, "nested deeper than the limit of 32"),
    "onnx-scan": Limit(partial(models.onnx_nested, "Scan"), 32, 33, "nested deeper than the limit of 32"),
    "onnx-calls": Limit(models.onnx_functions, [1] * 63, [1] * 64, "nested deeper than the limit of 64"),
    "onnx-nodes": Limit(models.onnx_functions, [999, 500], [1000, 500], "limit of 1000000 nodes", 2 * GIB),
    "onnx-doubling": Limit(models.onnx_functions, [2] * 10, [2] * 60, "limit of 1000000 nodes"),
    "onnx-bytes": Limit(partial(models.onnx_functions, padding=MIB), [1023], [1024], "nodes or 1024 MiB"),
    "onnx-sparse": Limit(models.onnx_sparse, GIB, GIB + 4, IMPLIED, 3 * GIB),
    "tflite-calls": Limit(models.tflite_subgraphs, [1] * 31, [1] * 32, "nest over 32 deep"),
    "tflite-items": Limit(models.tflite_subgraphs, [900, 920], [900, 940], "limit of 4194304 tensors", 6 * GIB),
    "tflite-doubling": Limit(models.tflite_subgraphs, [2] * 10, [2] * 30, "limit of 4194304 tensors"),
    "tflite-variable": Limit(models.tflite_variable, GIB, GIB + 4, IMPLIED, 3 * GIB),
    "tensorflow-calls": Limit(models.tensorflow_functions, [1] * 31, [1] * 32, "nested more than 32 deep"),
    "tensorflow-loops": Limit(models.tensorflow_loops, 32, 33, "nested more than 32 deep"),
    "tensorflow-switches": Limit(models.tensorflow_switches, 32, 33, "nested more than 32 deep"),
    "tensorflow-conditions": Limit(partial(models.tensorflow_loops, within="cond"), 5, 30, "limit of 256 conversions"),
    "tensorflow-nodes": Limit(models.tensorflow_functions, [1000, 1000], [1000, 1050], "limit of 2097152", 6 * GIB),
    "tensorflow-doubling": Limit(models.tensorflow_functions, [2] * 10, [2] * 30, "limit of 2097152 nodes"),
    "tensorflow-repeated": Limit(models.tensorflow_repeated, GIB, GIB + 4, IMPLIED, 3 * GIB),
    "paddle-blocks": Limit(models.paddle_blocks, 33, 34, "nested more than 32 deep"),
    "paddle-lists": Limit(lambda sums: models.paddle_list(1024, sums=sums), 1024, 1025, "limit of 1048576 tensors"),
    "tensorflow-outputs": Limit(models.tensorflow_outputs, 2**15 - 16, 2**15 - 15, "limit of 32 MiB", 512 * MIB),
    "json": Limit(models.mxnet_json_depth, 256, 257, "nested deeper than the limit of 256"),
}


def run_capped(*arguments, memory, seconds=PATIENT_SECONDS, status=0):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        if not IS_SANITIZED:
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))

    return run_command(*arguments, "--threads", 1, status=status, preexec_fn=cap)


@pytest.mark.parametrize("name", [name for name, limit in LIMITS.items() if IS_FULL or limit.memory_below < GIB])
def test_just_below_a_limit_runs(name, saved):
    limit = LIMITS[name]
    assert run_capped("run", saved("model", limit.build(limit.below)), memory=limit.memory_below).stdout


@pytest.mark.parametrize("name", LIMITS)
def test_past_a_limit_is_refused_at_once(name, saved):
    limit = LIMITS[name]
    path = saved("model", limit.build(limit.above))
    assert limit.refusal in run_capped("run", path, memory=128 * MIB, seconds=REFUSAL_SECONDS, status=1).stderr


@pytest.mark.parametrize("size", [MIB, 2 * GIB - 1] if IS_FULL else [MIB])
def test_json_below_2_gib_runs(size, tmp_path):
    path, text = tmp_path / "model", models.mxnet_json_depth(2)
    try:
        with path.open("wb") as file:
            file.write(text[:-1])
            for left in range(size - len(text), 0, -MIB):
                file.write(b" " * min(left, MIB))
            file.write(text[-1:])
        assert run_capped("run", path, memory=size + 128 * MIB).stdout
    finally:
        path.unlink()


@pytest.mark.parametrize("count", [2**21, 2**21 + 1] if IS_FULL else [2**10])
def test_mxnet_nodes_up_to_the_limit_run(count, saved):
    """Nothing is inlined, so only a large file reaches the limit."""
    process = run_capped("run", saved("model", models.mxnet_chain(count)), memory=6 * GIB, status=int(count > 2**21))
    assert "limit of 2097152 nodes" in process.stderr if count > 2**21 else process.stdout


def test_json_of_2_gib_is_refused_at_once(saved):
    path = saved("model", models.mxnet_json_depth(2))
    os.truncate(path, 2 * GIB)
    process = run_capped("run", path, memory=2 * GIB + 128 * MIB, seconds=REFUSAL_SECONDS, status=1)
    assert "JSON of 2 GiB or more" in process.stderr


@pytest.mark.parametrize("content", [partial(models.doubling_constant, 34), partial(models.many_filled_constants, 200)])
def test_folding_stops_and_the_model_still_runs(content, saved, tmp_path):
    path = saved("model", content())
    assert run_capped("run", path, memory=768 * MIB).stdout
    run_capped("convert", path, tmp_path / "out.onnx", "--no-verify", memory=128 * MIB)
    assert (tmp_path / "out.onnx").stat().st_size < 64_000


@pytest.mark.parametrize(
    ("build", "count"),
    [
        (models.many_unread_captures, 40_000),
        (models.many_omitted_outputs, 100_000),
        (models.old_scan_with_many_captures, 20_000),
        (lambda count: models.paddle_list(count, slices=count), 20_000),
    ],
)
def test_a_wide_node_costs_no_more_than_its_width(build, count, saved, tmp_path):
    path, seconds = saved("model", build(count)), PATIENT_SECONDS if IS_SANITIZED else 5
    run_capped("convert", path, tmp_path / "out.onnx", "--no-verify", memory=768 * MIB, seconds=seconds)
