"""The commands, their reports and their exit statuses."""

import json
import re
from collections import Counter

import numpy as np
import onnx
import pytest
from odd_names import HOSTILE_NAMES, hostile_bytes
from onnx import helper
from support import (
    DIGITS,
    command_error,
    identity_model,
    make_model,
    one_node_model,
    relative_error,
    run_command,
    run_onnxruntime,
    value_info,
)

import planish

DIGIT = DIGITS.with_name("digit.npy")


def report(*arguments):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(run_command(*arguments, "--json").stdout, parse_constant=refuse)


def test_run_shows_the_demo_digit():
    process = run_command("run", DIGITS, "-i", DIGIT)
    assert process.stdout.startswith("probabilities: float32[1,10]\n")
    assert process.stdout.endswith(" at index 7\n")
    assert process.stderr == ""


@pytest.mark.parametrize("options", [(), ("--backend", "reference"), ("--threads=3",), ("--skip", "fold-constants")])
def test_run_agrees_with_onnxruntime(tmp_path, options):
    run_command("run", *options, "-i", f"image={DIGIT}", "-o", tmp_path / "new" / "folder", "--", DIGITS)
    (file,) = (tmp_path / "new" / "folder").iterdir()
    assert relative_error({file.stem: np.load(file)}, run_onnxruntime(DIGITS, {"image": np.load(DIGIT)})) < 1e-5


def test_run_says_that_it_made_up_inputs_and_repeats_them():
    first, second = run_command("run", DIGITS), run_command("run", DIGITS)
    assert "seeded random values" in first.stderr
    assert "using float32[1,1,8,8]" in first.stderr
    assert first.stdout == second.stdout


def test_a_guessed_shape_that_fails_points_to_the_option(saved):
    x = np.zeros(1, np.float32)
    nodes = [helper.make_node("Reshape", ["x", "shape"], ["y"])]
    model = saved("m.onnx", make_model(nodes, [value_info("x", x, ["N"])], ["y"], {"shape": [2, 3]}))
    assert "give the inputs' shapes with --shape" in run_command("run", model, status=1).stderr
    assert report("run", model, "--shape", "6")["outputs"][0]["shape"] == [2, 3]


def test_json_keeps_every_value(saved):
    feeds = {
        "reals": np.array([0.1, np.nan, -np.inf, 1e-45], np.float32),
        "doubles": np.array([0.1 + 0.2]),
        "longs": np.array([-(2**63), 2**63 - 1]),
        "unsigned": np.array([2**64 - 1], np.uint64),
        "flags": np.array([True, False]),
        "words": np.array(['a"\n', "größe"]),
    }
    files = [word for name, array in feeds.items() for word in ("-i", saved(f"{name}.npy", array))]
    outputs = report("run", saved("m.onnx", identity_model(feeds)), *files)["outputs"]
    for output, (name, array) in zip(outputs, feeds.items(), strict=True):
        assert (output["name"], output["shape"]) == (f"{name}_out", list(array.shape))
        np.testing.assert_array_equal(np.array(output["values"], array.dtype), array)


def test_a_sequence_is_saved_item_by_item(saved, tmp_path):
    x = np.arange(4, dtype=np.int32)
    model, _ = one_node_model("SplitToSequence", [x, np.array([1, 3])], constant=[1])
    run_command("run", saved("m.onnx", model), "-i", saved("x.npy", x), "-o", tmp_path)
    assert [np.load(tmp_path / f"y0.{i}.npy").tolist() for i in range(2)] == [[0], [1, 2, 3]]


def test_cutting_the_graph_in_two_gives_the_same_result(tmp_path):
    middle = "/5/Relu_output_0"
    (half,) = report("run", DIGITS, "-i", DIGIT, "--output", middle, "-o", tmp_path)["outputs"]
    (end,) = report("run", DIGITS, "--input", middle, "-i", half["file"])["outputs"]
    (whole,) = report("run", DIGITS, "-i", DIGIT)["outputs"]
    np.testing.assert_allclose(end["values"], whole["values"], rtol=1e-4)


def test_bench_orders_its_times():
    times = report("bench", DIGITS, "--seconds", 0, "--threads", 2)
    assert 0 < times["min_ms"] <= times["p20_ms"] <= times["median_ms"]
    assert (times["runs"], times["threads"]) == (3, 2)
    assert "steps" not in times


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_profile_speaks_in_the_models_names(backend):
    arguments = ("bench", DIGITS, "--seconds", 0, "--profile", "--shape", "5,1,8,8", "--backend", backend)
    profile = report(*arguments)
    steps = profile["steps"]
    assert {"/0/Conv", "/2/Relu", "/3/Conv", "/9/Gemm"} <= {node for step in steps for node in step["nodes"]}
    assert (steps[-1]["name"], steps[-1]["output"], steps[-1]["calls"]) == ("/10/Softmax", "float32[5,10]", 1)
    for rows in (steps, profile["kernels"]):
        assert sum(row["share"] for row in rows) == pytest.approx(1, abs=1e-4)
    assert re.search(r"% .* float32\[5,10\] +Softmax +/10/Softmax\n", run_command(*arguments).stdout)


def test_inspect_describes_the_model_as_it_was_read():
    described = report("inspect", DIGITS)
    assert (described["format"], described["opset"], described["nodes"]) == ("ONNX", 17, 8)
    assert [(port["name"], port["shape"]) for port in described["inputs"]] == [("image", ["batch", 1, 8, 8])]
    assert described["operators"][0] == {"name": "Conv", "count": 2, "is_supported": True}
    text = run_command("inspect", DIGITS).stdout
    assert "  probabilities: float32[batch,10]\n" in text
    assert "weights   39.7 KB\n" in text


def test_inspect_takes_a_model_that_cannot_run(saved):
    model = saved("m.onnx", one_node_model("Mystery", [np.zeros(2, np.float32)], domain="com.example")[0])
    assert "com.example.Mystery (not supported)" in run_command("inspect", model).stdout
    assert run_command("run", model, status=1).stderr.splitlines() == [
        f"planish: {model}: the model uses 1 operator that Planish does not support:",
        "  Mystery (domain com.example, version 1), first in node 'node'",
    ]


def test_inspect_gives_the_sinks_of_a_tensorflow_graph_that_needs_a_cut(corpus):
    model = corpus / "tf/kws-gru/GRU_S.pb"
    described = report("inspect", model)
    assert [port["name"] for port in described["inputs"] + described["outputs"]] == ["wav_data", "labels_softmax"]
    lacking = {op["name"] for op in described["operators"] if not op["is_supported"]}
    assert lacking == {"DecodeWav", "AudioSpectrogram", "Mfcc"}
    assert described["weight_bytes"] == pytest.approx(model.stat().st_size, rel=0.1)
    assert "Mfcc (node 'Mfcc')" in command_error("run", model)
    assert "(did you mean 'labels_softmax'?)" in command_error("run", model, "--output", "label_softmax")


@pytest.mark.parametrize(
    ("option", "value", "meant"),
    [
        ("--output", "hiden_state", "hidden_state"),
        ("--output", "HIDDEN_STATE", "hidden_state"),
        ("--input", "hidden", "hidden_state"),
        ("--shape", "input_id=2", "input_ids"),
        ("-i", "maks=x.npy", "mask"),
        ("--output", "weights", None),
        ("--output", "z", None),
    ],
)
def test_a_mistyped_tensor_gets_a_suggestion(saved, option, value, meant):
    nodes = [
        helper.make_node("Mul", ["input_ids", "mask"], ["hidden_state"]),
        helper.make_node("Neg", ["hidden_state"], ["y"]),
    ]
    model = saved("m.onnx", make_model(nodes, dict.fromkeys(["input_ids", "mask"], np.zeros(2, np.float32)), ["y"]))
    suggested = re.findall(r"did you mean '(.*?)'", command_error("run", model, option, value))
    assert suggested == ([meant] if meant else [])


@pytest.mark.parametrize("shape", ["3,1,8,8", "3x1x8x8", "[3, 1, 8, 8]", "image=(3, 1, 8, 8)"])
def test_the_ways_to_type_a_shape(shape):
    assert report("run", DIGITS, "--shape", shape)["outputs"][0]["shape"] == [3, 10]


@pytest.mark.parametrize(("name", "kind"), [("M.ONNX", "ONNX"), ("m.TFLite", "TFLite"), ("m.Circle", "Circle")])
def test_extensions_may_have_any_letter_case(saved, tmp_path, name, kind):
    run_command("convert", saved("IN.Onnx", DIGITS.read_bytes()), tmp_path / name)
    assert report("inspect", tmp_path / name)["format"] == kind
    assert "at index 7" in run_command("run", tmp_path / name, "-i", saved("X.NPY", DIGIT.read_bytes())).stdout


def test_inspect_gives_regions_that_cover_the_model_and_match_the_profile():
    described = report("inspect", DIGITS, "--backend", "cpu")
    regions = described["regions"]
    assert {name for region in regions for name in region["nodes"]} == {n.name for n in onnx.load(DIGITS).graph.node}
    assert [region["sources"] for region in regions] == [[], *([i] for i in range(len(regions) - 1))]
    assert (regions[0]["inputs"], regions[-1]["outputs"]) == (["image"], ["probabilities"])
    computed = Counter(op for region in regions for op in region["ops"].split("+"))
    assert computed == +Counter({op: n["after"] for op, n in described["rewriting"]["operators"].items()})
    assert "channels-last" in described["rewriting"]["rules"]
    skipping = report("inspect", DIGITS, "--backend=cpu", "--skip=channels-last")
    assert "channels-last" not in skipping["rewriting"]["rules"]
    steps = report("bench", DIGITS, "--profile", "--seconds=0")["steps"]
    working = [(i, region["ops"]) for i, region in enumerate(regions) if region["backend"]]
    assert [(step["region"], step["ops"]) for step in steps] == working


BRANCHING = """<ir_version: 10, opset_import: ["": 21]> g (float[3,3] x, bool c) => (float y, int64[2,?] at, float[9] z)
    <int64[1] nine = {9}> {
    [det] d = Det(x)  [where] at = NonZero(x)  [flat] z = Reshape(x, nine)
    [if] y = If(c) <then_branch = a () => (float e) { [exp] e = Exp(d) },
                    else_branch = b () => (float n) { [neg] n = Neg(d) }>
}"""


def test_inspect_says_why_a_node_was_not_claimed(saved):
    model = saved("m.onnx", onnx.parser.parse_model(BRANCHING))
    listed = report("inspect", model, "--backend", "cpu")["regions"]
    regions = {region["name"]: region for region in listed}
    assert {name: region["backend"] for name, region in regions.items()} == {
        **dict.fromkeys(["det", "where", "if"], "reference"),
        **{"flat": None, "exp": "cpu", "neg": "cpu"},
    }
    reasons = {"det": "no kernel takes this Det of float32", "where": "depend on data", "if": "control flow"}
    text = run_command("inspect", model, "--backend", "cpu").stdout.partition("not claimed by cpu")[2]
    assert all(reason in regions[name]["reason"] and reason in text for name, reason in reasons.items())
    assert regions["exp"]["reason"] is None
    assert [(listed[regions[name]["parent"]]["name"], regions[name]["body"]) for name in ("exp", "neg")] == [
        ("if", 0),
        ("if", 1),
    ]
    for step in report("bench", model, "--profile", "--seconds=0")["steps"]:
        assert listed[step["region"]]["name"] == step["name"]


def test_every_listed_rule_can_be_skipped():
    names = [rule["name"] for rule in report("rules")["rules"]]
    assert [line.split()[0] for line in run_command("rules").stdout.splitlines()[1:]] == names
    assert len(set(names)) == len(names)
    run_command("run", DIGITS, *(f"--skip={name}" for name in names))


def test_help_and_version():
    assert run_command("--version").stdout == f"planish {planish.__version__}\n"
    overview = run_command("--help").stdout
    assert run_command(status=2).stderr == overview == run_command("help").stdout
    for command in ("run", "convert", "check", "bench", "inspect", "rules"):
        text = run_command(command, "-h").stdout
        assert f"Usage: planish {command}" in text
        assert f"Examples:\n  planish {command}" in text
    assert run_command("help", "run").stdout == run_command("run", DIGITS, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["walk"], "there is no command 'walk'"),
        (["covnert"], "there is no command 'covnert' (did you mean 'convert'?)"),
        (["-version"], "(did you mean '--version'?)"),
        (["run", DIGITS, "--thread=2"], "run has no option '--thread' (did you mean '--threads'?)"),
        (["run", DIGITS, "--JSON"], "(did you mean '--json'?)"),
        (["bench", DIGITS, "--prof"], "(did you mean '--profile'?)"),
        (["run", DIGITS, "--prof"], "run has no option '--prof'; see"),
        (["run", DIGITS, "-x"], "run has no option '-x'; see"),
        (["run", DIGITS, "--skip", "fold_constant"], "rule 'fold_constant' (did you mean 'fold-constants'?)"),
        (["inspect", DIGITS, "--skip", "nothing"], "there is no rule 'nothing'; "),
        (["inspect", DIGITS, "--html", DIGITS], "--html needs a file whose name ends in .html"),
        (["inspect", DIGITS, "-i", DIGIT], "inspect takes -i only with --html"),
        (["rules", "--backend=cpu"], "which is for run, bench and inspect"),
        (["run"], "run needs a model"),
        (["run", DIGITS, DIGITS], "one argument too many"),
        (["run", DIGITS, "--profile"], "run has no option '--profile'"),
        (["run", DIGITS, "-i"], "-i needs a value"),
        (["run", DIGITS, "-o", ""], "-o needs a folder"),
        (["run", DIGITS, "--json=yes"], "--json takes no value"),
        (["run", DIGITS, "--threads", "0"], "threads must be a number from 1 to 1024, not '0'"),
        (["run", DIGITS, "--backend", "gpu"], "backend must be 'cpu'"),
        (["run", DIGITS, "--precision", "f8"], "precision must be 'f32'"),
        (["run", DIGITS, "-i", f"image={DIGIT}", "-i", f"image={DIGIT}"], "input 'image' is given twice"),
        (["bench", DIGITS, "--seconds", "nan"], "--seconds must be a number"),
    ],
)
def test_wrong_usage_exits_with_2(arguments, message):
    assert message in command_error(*arguments, status=2)


@pytest.mark.parametrize("command", ["run", "bench", "inspect"])
def test_a_bad_model_exits_with_1(command, saved, tmp_path):
    for path in (tmp_path / "missing.onnx", tmp_path, saved("cut.onnx", DIGITS.read_bytes()[:9000]), DIGIT):
        assert command_error(command, path).startswith(f"{path}: ")


def test_a_result_that_cannot_be_written_exits_with_1(saved):
    assert "Not a directory" in command_error("run", DIGITS, "-i", DIGIT, "-o", saved("file", b""))
    with open("/dev/full", "w") as full:
        assert "No space left" in run_command("inspect", DIGITS, stdout=full, status=1).stderr


@pytest.fixture
def hostile_model(saved):
    return saved("m.onnx", hostile_bytes())


def test_any_name_gets_a_file_of_its_own_within_the_folder(hostile_model, saved, tmp_path):
    x, folder = saved("x.npy", np.zeros(1, np.int32)), tmp_path / "out"
    outputs = report("run", hostile_model, "-i", x, "-o", folder)["outputs"]
    assert [output["name"] for output in outputs] == [*HOSTILE_NAMES[:-1], "\ufffd" * 3]
    assert [np.load(output["file"])[0] for output in outputs] == list(range(len(HOSTILE_NAMES)))
    assert set(tmp_path.iterdir()) == {hostile_model, x, folder}
    assert {str(file) for file in folder.iterdir()} == {output["file"] for output in outputs}
    assert all(re.fullmatch(r"\w[\w.-]*", file.name) for file in folder.iterdir())
    assert (folder / "größe.npy").exists()


@pytest.mark.parametrize("form", [(), ("--json",)])
@pytest.mark.parametrize(
    "command", [["run"], ["inspect"], ["inspect", "--backend=cpu"], ["bench", "--profile", "--seconds=0"]]
)
def test_names_cannot_steer_the_terminal(hostile_model, command, form):
    text = run_command(*command, hostile_model, *form, encoding=None).stdout.decode()
    assert text.replace("\n", "").isprintable()
    assert "\nlines" not in text
    assert "größe" in text


def test_errors_cannot_steer_the_terminal(hostile_model):
    message = command_error("run", hostile_model, "--output", "\x1b[2J\n")
    assert message.isprintable()
    assert r"'\x1b[2J\x0a'" in message
