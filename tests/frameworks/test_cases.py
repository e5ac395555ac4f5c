"""Every case that a framework wrote gives that framework's results: here, as ONNX, and as TFLite."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import CACHE, relative_error, run_onnxruntime

import planish

FRAMEWORKS = sorted(path.parent.name for path in Path(__file__).parent.glob("*/requirements.txt"))


class Case:
    def __init__(self, path):
        self.folder = path.parent
        self.id = "-".join(self.folder.parts[-3:])
        self.facts = json.loads(path.read_text())
        self.model, self.options = self.facts["model"], self.facts["options"]

    def runs(self):
        with np.load(self.folder / "runs.npz") as arrays:
            for i, run in enumerate(self.facts["runs"]):
                yield [
                    {name: arrays[f"{i}.{side}.{j}"] for j, name in enumerate(names)}
                    for side, names in zip(("in", "out"), run, strict=True)
                ]

    def check(self, run):
        for inputs, expected in self.runs():
            actual = run(inputs)
            assert sorted(actual) == sorted(expected)
            for name, array in expected.items():
                assert (actual[name].dtype, actual[name].shape) == (array.dtype, array.shape), name
                tolerance = self.facts["tolerance"] if array.dtype.kind == "f" else 0
                assert relative_error(actual[name], array) <= tolerance, name

    def convert(self, destination, **options):
        planish.convert(self.model, destination, verify=False, **options, **self.options)
        return destination


CASES = [Case(path) for name in FRAMEWORKS for path in sorted((CACHE / "frameworks" / name).glob("[sl]*/*/case.json"))]


def for_cases_with(fact):
    return pytest.mark.parametrize("case", [case for case in CASES if fact in case.facts], ids=lambda case: case.id)


@pytest.mark.parametrize("framework", FRAMEWORKS)
@pytest.mark.parametrize("size", ["small", "large"])
def test_the_cases_are_written(framework, size):
    assert any(case.id.startswith(f"{framework}-{size}-") for case in CASES), "the Makefile's targets write them"


@for_cases_with("error")
def test_is_refused(case):
    with pytest.raises(planish.Error, match=case.facts["error"]):
        planish.load(case.model, **case.options)


@for_cases_with("runs")
def test_runs(case):
    case.check(planish.load(case.model, threads=1, **case.options).run)


@for_cases_with("runs")
def test_as_onnx(case, tmp_path):
    path = case.convert(tmp_path / "model.onnx", opset=case.facts.get("opset"))
    onnx.checker.check_model(path)
    graph = onnx.load(path, load_external_data=False).graph
    # State comes last on both sides, and its inputs have defaults.
    defaults = {tensor.name for tensor in graph.initializer}
    state_names = [value.name for value in graph.input if value.name in defaults]
    state = {}

    def run(inputs):
        outputs = run_onnxruntime(path, inputs | state)
        state.update({name: outputs.popitem()[1] for name in reversed(state_names)})
        return outputs

    case.check(run)


@for_cases_with("runs")
def test_as_tflite(case, tmp_path):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    if refusal := case.facts["not_in_tflite"]:
        with pytest.raises(planish.Error, match=refusal):
            case.convert(tmp_path / "model.tflite")
        return
    path = case.convert(tmp_path / "model.tflite")
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    runner = Interpreter(str(path), num_threads=1, experimental_op_resolver_type=resolver).get_signature_runner()
    case.check(lambda inputs: runner(**inputs))
