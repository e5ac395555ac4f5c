"""Planish and its peers behind one interface. Each is imported only on request, to be measured alone."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from bench.case import Tensors

Runner = Callable[[Tensors], Tensors]
Loader = Callable[[Path, int], Runner]  # takes a model and a thread count

PLANISH = "Planish"
ONNX_RUNTIME = "ONNX Runtime"
LITERT = "LiteRT"
OPENVINO = "OpenVINO"
OPENVINO_BF16 = "OV bf16"
F32_PEERS = (ONNX_RUNTIME, OPENVINO)
ENGINES = (PLANISH, *F32_PEERS)

F32, FAST, BF16 = "f32", "fast", "bf16"  # Planish's precisions


class Mode(NamedTuple):
    """Planish's options."""

    precision: str = F32
    backend: str = "cpu"


DEFAULT_MODE = Mode()


def native_to(path: Path) -> str:
    """The format's own runtime, which gives the expected outputs."""
    return LITERT if path.suffix == ".tflite" else ONNX_RUNTIME


def contenders(precision: str = F32, native: str = ONNX_RUNTIME) -> tuple[str, ...]:
    """The engines to measure. OpenVINO's own way of giving up accuracy joins them where the CPU has it."""
    usual = (PLANISH, native, OPENVINO)
    return (*usual, OPENVINO_BF16) if precision != F32 and has_bf16() else usual


def has_bf16() -> bool:
    return "BF16" in _openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def loader(engine: str, mode: Mode = DEFAULT_MODE) -> Loader:
    """Import an engine. That is kept apart from loading a model so that load times leave it out."""
    importers: dict[str, Callable[[], Loader]] = {
        PLANISH: partial(_import_planish, mode),
        ONNX_RUNTIME: _import_onnx_runtime,
        LITERT: _import_litert,
        OPENVINO: partial(_import_openvino, "f32"),
        OPENVINO_BF16: partial(_import_openvino, "bf16"),
    }
    return importers[engine]()


def _import_planish(mode: Mode) -> Loader:
    import planish

    def load(path: Path, threads: int) -> Runner:
        run: Runner = planish.load(str(path), threads=threads, precision=mode.precision, backend=mode.backend).run
        return run

    return load


def _import_onnx_runtime() -> Loader:
    import onnxruntime

    def load(path: Path, threads: int) -> Runner:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3  # errors only: old models draw a warning for every weight
        session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        names = [output.name for output in session.get_outputs()]
        return lambda feeds: dict(zip(names, session.run(names, feeds), strict=True))

    return load


def _import_litert() -> Loader:
    from bench import litert

    return litert.load


def _openvino() -> Any:
    # OpenVINO imports this optional converter if it can, and the converter sends telemetry.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    import openvino

    return openvino


def _import_openvino(precision: str) -> Loader:
    openvino = _openvino()

    def load(path: Path, threads: int) -> Runner:
        settings = {
            "INFERENCE_PRECISION_HINT": precision,  # the default is bf16 where the CPU has it
            "INFERENCE_NUM_THREADS": threads,
            "PERFORMANCE_HINT": "LATENCY",
            "ENABLE_HYPER_THREADING": True,  # or it may quietly use fewer threads than the others
        }
        model = openvino.Core().compile_model(str(path), "CPU", settings)
        request = model.create_infer_request()
        # A tensor can have several names here; only its result node keeps the one that the file gave the output.
        names = [output.node.friendly_name.removesuffix("/sink_port_0") for output in model.outputs]
        return lambda feeds: dict(zip(names, request.infer(feeds, share_inputs=True).values(), strict=True))

    return load
