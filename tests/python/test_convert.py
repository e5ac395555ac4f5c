"""`convert`, `check` and `simplify`, from the command line and from Python."""

import json
import subprocess
from functools import partial

import numpy as np
import onnx
import pytest
from support import DIGITS, command_error, parse_model, relative_error, run_command, run_onnxruntime

import planish
from planish import _native

X = np.linspace(-1, 1, 6, dtype=np.float32).reshape(3, 2)


parse = partial(parse_model, opset=17, ir_version=8, imports=', "custom": 1')
MODEL = parse("""g (float[N,2] x, float[2,2] w = {1, 2, 3, 4}) => (float[N,2] y) <float two = {2}> {
    product = MatMul(x, w)  root = Sqrt(two)  wave = Sin(product)  y = Add(wave, root) }""")
OTHER = parse("""g (float[N,2] x) => (float[N,2] y) <float[2,2] w = {1, 2, 3, 4}, float two = {2}> {
    product = MatMul(x, w)  root = Sqrt(two)  wave = Cos(product)  y = Add(wave, root) }""")
CUSTOM = parse("g (float[2] x) => (float[2] y) { y = custom.Op(x) }")


@pytest.fixture
def source(saved):
    return saved("source.onnx", MODEL)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.onnx"


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def test_the_report(source, out):
    report = planish.convert(source, out)
    assert operators(out) == ["MatMul", "Sin", "Add"]
    assert relative_error(run_onnxruntime(out, {"x": X}), run_onnxruntime(source, {"x": X})) < 1e-6
    assert (report.nodes, report.opset, report.data_path) == ((4, 3), (17, 17), None)
    assert report.bytes == (source.stat().st_size, out.stat().st_size)
    assert report.operators == {"Add": (1, 1), "MatMul": (1, 1), "Sin": (1, 1), "Sqrt": (1, 0)}
    assert report.rules == {"fold-constants": 1, "freeze-weights": 1}
    assert report.verification.verdict == "verified"
    assert report.verification.samples[:2] == ("x float32[2,2]", "x float32[1,2]")
    assert planish.convert(source, out) == report


def test_the_printed_report(source, out):
    lines = run_command("convert", source, out).stdout.splitlines()
    assert lines[:7] == [
        "nodes      4 -> 3",
        "  changed  Sqrt 1 -> 0",
        "  the same Add 1, MatMul 1, Sin 1",
        f"size       {source.stat().st_size} bytes -> {out.stat().st_size} bytes",
        "opset      17",
        "rules      fold-constants 1, freeze-weights 1",
        "verified   the outputs are identical",
    ]


def test_json_says_what_python_does(source, out):
    printed, report = json.loads(run_command("convert", source, out, "--json").stdout), planish.convert(source, out)
    assert printed == {
        **{name: getattr(report, name)._asdict() for name in ("nodes", "bytes", "opset")},
        "operators": {name: change._asdict() for name, change in report.operators.items()},
        "rules": report.rules,
        "data_path": None,
        "state": 0,
        "verification": vars(report.verification) | {"samples": list(report.verification.samples), "layers": []},
    }


def test_unverified_is_written_and_says_why(saved, out):
    custom = saved("custom.onnx", CUSTOM)
    assert "\nunverified the model uses 1 operator" in run_command("convert", custom, out).stdout
    assert operators(out) == ["Op"]
    assert planish.convert(custom, out).verification.verdict == "unverified"
    assert run_command("check", custom, out, status=1).stdout.startswith("unverified ")
    with pytest.warns(UserWarning, match="not verified"):
        planish.simplify(CUSTOM)


def test_a_mismatch_writes_nothing(source, out):
    out.write_bytes(b"old")
    process = run_command("convert", source, out, status=1, program="tests/c/planish_planted")
    assert process.stdout == ""
    assert process.stderr.startswith("planish: nothing was written: tensor 'wave' differs by ")
    assert "rule 'planted'" in process.stderr
    process = run_command("convert", source, out, "--json", status=1, program="tests/c/planish_planted")
    verification = json.loads(process.stdout)["verification"]
    assert [verification[key] for key in ("verdict", "tensor", "rule")] == ["mismatch", "wave", "planted"]
    assert out.read_bytes() == b"old"
    assert sorted(out.parent.iterdir()) == [out, source]


def test_a_mismatch_raises_in_python(source, saved, out, monkeypatch):
    """No rule is wrong here, so the conversion is handed the verdict of a check that fails."""
    mismatch, convert = _native.check(bytes(source), bytes(saved("other.onnx", OTHER)), [], []), _native.convert
    monkeypatch.setattr(_native, "convert", lambda *arguments: (*convert(*arguments)[:5], mismatch, None))
    for call in (lambda: planish.convert(source, out), lambda: planish.simplify(MODEL)):
        with pytest.raises(planish.MismatchError, match="nothing was written: tensor 'wave' differs") as caught:
            call()
        assert caught.value.report.verification.tensor == "wave"


def test_verification_can_be_turned_off(source, out):
    assert run_command("convert", source, out, "--no-verify").stdout.endswith(
        "unverified verification was turned off\n"
    )
    assert not planish.convert(source, out, verify=False).verification


def test_check(source, saved):
    other = saved("other.onnx", OTHER)
    assert run_command("check", source).stdout.startswith("verified ")
    assert run_command("check", source, source).stdout.startswith("verified ")
    assert run_command("check", source, other, status=1).stdout.startswith("mismatch   tensor 'wave' differs by ")
    assert json.loads(run_command("check", source, other, "--json", status=1).stdout)["tensor"] == "wave"
    assert run_command("check", source, other, "--output", "product").stdout.startswith("verified ")
    assert planish.check(source)
    assert not planish.check(source, other)


def test_options_on_the_command_line(source, out, saved):
    options = "--opset", "13", "--shape", "x=3,2", "--output", "wave", "--skip", "freeze-weights"
    printed = run_command("convert", source, out, *options, "-i", saved("x.npy", X)).stdout
    assert printed.endswith("  on       x float32[3,2]\n")
    model = onnx.load(out)
    assert {opset.domain: opset.version for opset in model.opset_import}[""] == 13
    assert [value.name for value in (*model.graph.input, *model.graph.output)] == ["x", "w", "wave"]
    assert [dim.dim_value for dim in model.graph.output[0].type.tensor_type.shape.dim] == [3, 2]
    run_command("convert", source, out, "--input", "wave")
    assert operators(out) == ["Add"]


def test_options_in_python(source, out):
    report = planish.convert(source.read_bytes(), out, 13, None, ["fold-constants"], inputs=["wave"], feeds={"wave": X})
    assert (report.opset.after, report.verification.samples) == (13, ("wave float32[3,2]",))
    assert operators(out) == ["Sqrt", "Add"]


def test_simplify(source, out):
    before = MODEL.SerializeToString()
    planish.convert(source, out)
    assert planish.simplify(MODEL) == onnx.load(out)
    assert MODEL.SerializeToString() == before


def test_onto_itself_and_from_a_pipe(source, out):
    with subprocess.Popen(["cat", source], stdout=subprocess.PIPE) as cat:
        assert "\nverified " in run_command("convert", "/dev/stdin", out, stdin=cat.stdout).stdout
    assert planish.convert(source, source).verification
    assert source.read_bytes() == out.read_bytes()


def test_the_size_of_the_source_includes_external_data(tmp_path, out):
    path = tmp_path / "split.onnx"
    onnx.save(onnx.load(DIGITS), path, save_as_external_data=True, location="weights")
    assert planish.convert(path, out).bytes.before == path.stat().st_size + (tmp_path / "weights").stat().st_size


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ((), 2, "needs a file to write"),
        (("out.onnx", "third"), 2, "one argument too many"),
        (("out.onnx", "--opset", "new"), 2, "opset must be a positive number, not 'new'"),
        (("out.onnx", "--opset", "999"), 1, "999"),
        (("out.onnx", "--skip", "nothing"), 2, "there is no rule 'nothing'"),
        (("out.tflite", "--opset", "13"), 1, "an opset can be chosen only for ONNX"),
        (("out",), 1, "must be .onnx"),
        (("nowhere/out.onnx",), 1, "nowhere/out.onnx: "),
        (("out.onnx", "-i", "z=x.npy"), 1, "the model has no input 'z'"),
        (("out.onnx", "-i", "x.npy"), 1, "input 'x' must be float32[N,2], but is float32[2,3]"),
    ],
)
def test_a_wrong_command_writes_nothing(source, saved, monkeypatch, arguments, status, message):
    monkeypatch.chdir(saved("x.npy", X.T).parent)
    assert message in command_error("convert", source, *arguments, status=status)
    assert sorted(path.name for path in source.parent.iterdir()) == ["source.onnx", "x.npy"]


def test_wrong_calls(source, out):
    for error, call in [
        (planish.FileError, lambda: planish.convert(out, out)),
        (planish.FileError, lambda: planish.check(source, out)),
        (planish.ModelError, lambda: planish.convert(b"", out)),
        (planish.ArgumentError, lambda: planish.convert(source, out, layout="hwc")),
        (planish.ArgumentError, lambda: planish.convert(source, None)),
        (planish.ArgumentError, lambda: planish.convert(MODEL, out)),
        (planish.ArgumentError, lambda: planish.convert(source, out, feeds={"x": X.astype(np.float64)})),
        (planish.ArgumentError, lambda: planish.simplify(source)),
    ]:
        with pytest.raises(error):
            call()
    assert not out.exists()
