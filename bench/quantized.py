"""Zoo models as ONNX Runtime's tools quantize them. `python -m bench.quantized NAME...` replaces cached files."""

import sys
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from bench import cache, zoo
from bench.case import Case, select

# One code that rounds the other way changes many in the next layer, so engines drift apart. The bounds are about as
# large as the models' own error against their float originals: up to 0.04 for the static ones, and 0.4 for the others.
_STATIC_BOUND, _DYNAMIC_BOUND = 0.05, 0.3
_CALIBRATION_INPUTS = 8
_FORMS = {
    "resnet50-qdq": "resnet50",
    "mobilenet-v2-qdq": "mobilenet-v2",
    "mobilenet-v2-qlinear": "mobilenet-v2",
    "minilm-128-dynamic": "minilm-128",
    "bert-base-128-dynamic": "bert-base-128",
}


def cases() -> list[Case]:
    """Every quantized model, built or not: see `build_missing`."""
    return [_case(name) for name in _FORMS]


def build_missing(wanted: Iterable[Case]) -> None:
    """Quantize the models that are not in the cache yet."""
    names = [case.name for case in wanted if case.name in _FORMS and not case.path.exists()]
    zoo.build_missing(map(_original, names))
    cache.build("bench.quantized", names)


def _case(name: str) -> Case:
    bound = _DYNAMIC_BOUND if name.endswith("dynamic") else _STATIC_BOUND
    return replace(_original(name), name=name, path=cache.folder() / "quantized" / f"{name}.onnx", error_bound=bound)


def _original(name: str) -> Case:
    return next(case for case in zoo.cases() if case.name == _FORMS[name])


def _quantize(case: Case, target: Path) -> None:
    from onnxruntime import quantization  # only the child process that builds needs it

    source = _original(case.name).path
    if case.name.endswith("dynamic"):
        quantization.quantize_dynamic(source, target)
        return
    feeds = map(case.feeds, range(_CALIBRATION_INPUTS))
    is_qdq = case.name.endswith("qdq")
    quantization.quant_pre_process(source, target, skip_symbolic_shape=True)
    quantization.quantize_static(
        target,
        target,
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        quant_format=quantization.QuantFormat.QDQ if is_qdq else quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QInt8 if is_qdq else quantization.QuantType.QUInt8,
        per_channel=True,
    )


def main() -> None:
    for case in select(cases(), sys.argv[1:]):
        print(f"building {case.path}", file=sys.stderr)
        case.path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=case.path.parent) as folder:
            unfinished = Path(folder, case.path.name)
            _quantize(case, unfinished)
            unfinished.replace(case.path)


if __name__ == "__main__":
    main()
