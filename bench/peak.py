"""The machine's f32 peak, taken as the faster peer's rate on one large plain product."""

from pathlib import Path

import numpy as np

from bench import cache, engines, timing
from bench.engines import F32_PEERS

_ROWS, _DEPTH, _COLUMNS = 1536, 768, 1536
DESCRIPTION = f"the faster peer's rate on a plain product of {_ROWS}x{_DEPTH} by {_DEPTH}x{_COLUMNS}"


def gflop_per_second(threads: int, seconds: float) -> float:
    path = cache.folder() / f"product-{_ROWS}x{_DEPTH}x{_COLUMNS}.onnx"
    if not path.exists():
        _write_product(path)
    feeds = {"a": np.random.default_rng(0).standard_normal((_ROWS, _DEPTH), np.float32)}
    runners = {peer: engines.loader(peer)(path, threads) for peer in F32_PEERS}
    return 2e-6 * _ROWS * _DEPTH * _COLUMNS / min(timing.steady_ms(runners, [feeds], seconds, least_runs=2).values())


def _write_product(path: Path) -> None:
    import onnx  # needed only until the model is in the cache

    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        product (float[{_ROWS}, {_DEPTH}] a) => (float[{_ROWS}, {_COLUMNS}] c) {{ c = MatMul(a, b) }}""")
    weights = np.random.default_rng(1).standard_normal((_DEPTH, _COLUMNS), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "b"))
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
