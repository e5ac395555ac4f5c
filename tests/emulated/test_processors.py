"""Under qemu-user, other processors pass the C tests and agree with this one. See make/emulated.mk."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
import traps
from onnx import TensorProto, helper, numpy_helper
from onnx_cases import load_cases
from support import BUILD, DIGITS, ROOT, assert_same_results, make_model, relative_error

from bench.corpus import cases


@dataclass(frozen=True)
class Processor:
    emulator: tuple
    build: Path
    isas: str = ""

    def start(self, program, *arguments, **variables):
        command = [*self.emulator, self.build / program, *arguments]
        return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, cwd=ROOT)

    def run(self, model, feeds, folder, *options):
        folder = folder / (self.isas or "here")
        folder.mkdir(exist_ok=True)
        if isinstance(model, onnx.ModelProto):
            onnx.save(model, folder / "model.onnx")
            model = folder / "model.onnx"
        for i, (name, array) in enumerate(feeds.items()):
            onnx.save_tensor(numpy_helper.from_array(array), folder / f"{i}.pb")
            options += ("-i", f"{name}={folder}/{i}.pb")
        process = self.start("planish", "run", model, "-o", folder, "--threads", "2", *options)
        assert process.returncode == 0, process.stderr
        return {path.name: np.load(path) for path in sorted(folder.glob("*.npy"))}


HERE = Processor((), BUILD)
# The Cortex-A53 has nothing beyond ARMv8.0, and 64 KiB is the largest page that Linux uses on Arm.
ARM = Processor(
    ("qemu-aarch64", "-cpu", "cortex-a53", "-p", "65536", "-L", "/usr/aarch64-linux-gnu"),
    ROOT / "build" / "arm",
    "neon",
)
PROCESSORS = {
    "arm": ARM,
    "sse2": Processor(("qemu-x86_64", "-cpu", "qemu64,-sse3"), BUILD, "portable"),
    "avx2": Processor(("qemu-x86_64", "-cpu", "Haswell,check=off"), BUILD, "avx2, portable"),
}
each_processor = pytest.mark.parametrize("processor", PROCESSORS.values(), ids=PROCESSORS)


def case_of(*values, name, is_quick):
    return pytest.param(*values, id=name, marks=() if is_quick else pytest.mark.slow)


# It is about the paired products, which NEON lacks.
SLOW_ON_ARM = {"test_serving", "test_kernels_scaling"}
# These instruction sets run natively too, so a few tests suffice to show that no newer instruction strays in.
QUICK_ON_X86 = {"test_numeric", "test_kernels_integers", "test_kernels_passes"}


def c_tests():
    programs = sorted(path.stem for path in (ROOT / "tests" / "c").glob("test_*.c"))
    for name, processor in PROCESSORS.items():
        for program in programs:
            is_quick = program not in SLOW_ON_ARM if processor is ARM else program in QUICK_ON_X86
            yield case_of(processor, program, name=f"{name}-{program}", is_quick=is_quick)


@pytest.mark.parametrize(("processor", "program"), list(c_tests()))
def test_c(processor, program):
    process = processor.start(f"tests/c/{program}", PLANISH_TEST_EMULATED=processor.isas)
    assert process.returncode == 0, process.stdout + process.stderr


@each_processor
def test_the_digit_is_read(processor):
    process = processor.start("planish", "run", DIGITS, "-i", DIGITS.with_name("digit.npy"))
    assert process.stdout.endswith("at index 7\n"), process.stderr


@each_processor
def test_a_missing_instruction_set_is_an_error(processor):
    process = processor.start("planish", "run", DIGITS, PLANISH_ISA="avx512")
    assert process.returncode != 0
    assert process.stderr.endswith(f"this processor runs only: {processor.isas}\n")


QUICK_MODELS = {"silero-vad", "pizza-int8", "mnist-cntk", "vww-int8.tflite", "dtln-1-quant.tflite", "mtcnn-pnet.json"}
CORPUS = [case for suffix in (".onnx", ".tflite", ".pdmodel", "det1-symbol.json") for case in cases(suffix)]


@each_processor
@pytest.mark.skipif(not CORPUS, reason="PLANISH_CORPUS does not name a folder of real models")
@pytest.mark.parametrize("case", [case_of(c, name=c.name, is_quick=c.name in QUICK_MODELS) for c in CORPUS])
def test_corpus(processor, case, tmp_path):
    feeds = case.feeds(0)
    expected = HERE.run(case.path, feeds, tmp_path)
    assert expected
    assert relative_error(processor.run(case.path, feeds, tmp_path), expected) <= case.error_bound


@pytest.mark.parametrize("suffix", [".onnx", ".tflite"])
def test_arm_writes_the_same_file(suffix, tmp_path):
    paths = [tmp_path / (name + suffix) for name in ("here", "arm")]
    for processor, path in zip((HERE, ARM), paths, strict=True):
        process = processor.start("planish", "convert", DIGITS, path)
        assert process.returncode == 0, process.stderr
    assert paths[0].read_bytes() == paths[1].read_bytes()


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_arm_treats_extreme_numbers_alike(backend, tmp_path):
    """The two differ in what their instructions make of NaN, and of a float that no integer holds."""
    sizes = np.float32([0, 0.5, 1.5, 2.5, 127.5, 300, 4e4, 3e9, 5e9, 1e19, 2e19, 3e38, np.inf, np.nan])
    feeds = {"x": np.concatenate([sizes, -sizes]), "y": np.concatenate([sizes[::-1], sizes])}
    unary = ["Relu", "Round", "Floor", "Sign", "Exp", "Log", "Sqrt", "Sigmoid", "Tanh", "Erf", "Softplus", "ArgMax"]
    integers = [getattr(TensorProto, f"{sign}INT{bits}") for sign in ("", "U") for bits in (8, 16, 32, 64)]
    nodes = [
        *(helper.make_node(op, ["x"], [op]) for op in (*unary, "ReduceMax", "ReduceMin", "HardSigmoid")),
        *(helper.make_node(op, ["x", "y"], [op]) for op in ("Min", "Max", "Less", "PRelu")),
        *(helper.make_node("Cast", ["x"], [f"as{to}"], to=to) for to in (*integers, TensorProto.FLOAT16)),
        *(helper.make_node("QuantizeLinear", ["x", "one", zero], [f"to_{zero}"]) for zero in ("u8", "i8", "i16")),
    ]
    constants = {"one": np.float32(1), "u8": np.uint8(100), "i8": np.int8(3), "i16": np.int16(3)}
    model = make_model(nodes, feeds, [node.output[0] for node in nodes], constants)
    actual, expected = (processor.run(model, feeds, tmp_path, "--backend", backend) for processor in (ARM, HERE))
    assert len(expected) == len(nodes)
    assert_same_results(actual, expected)


@each_processor
def test_only_kernels_flush_denormals(processor, tmp_path):
    feeds = {"x": np.full(100_000, 1e-20, np.float32)}
    model = make_model([helper.make_node("Mul", ["x", "x"], ["y"])], feeds, ["y"])
    assert not processor.run(model, feeds, tmp_path)["y.npy"].any()
    assert processor.run(model, feeds, tmp_path, "--backend", "reference")["y.npy"].all()


@pytest.mark.slow
@pytest.mark.parametrize("trap", traps.CASES.values(), ids=traps.CASES)
def test_traps_on_arm(trap, tmp_path):
    model, all_feeds = trap.build()
    for feeds in all_feeds:
        assert_same_results(ARM.run(model, feeds, tmp_path), HERE.run(model, feeds, tmp_path))


def is_numpy_number(array):
    return array.dtype.kind in "biuf" and array.dtype.type.__module__ == "numpy"


@pytest.mark.slow
def test_onnx_node_suite_on_arm(tmp_path_factory, subtests):
    """The cases whose outputs a .npy file can hold, and which run on this processor."""
    compared = 0
    for case in load_cases("node"):
        inputs, outputs = case.data_sets[0]
        if not case.is_plain or not all(map(is_numpy_number, outputs)):
            continue
        model = onnx.load_from_string(case.model)
        feeds = {value.name: array for value, array in zip(model.graph.input, inputs, strict=True)}
        arguments = model, feeds, tmp_path_factory.mktemp("case")
        try:
            expected = HERE.run(*arguments)
        except AssertionError:
            continue
        compared += 1
        with subtests.test(case.name):
            assert_same_results(ARM.run(*arguments), expected)
    assert compared > 1000
