"""What is installed: the wheel, and the C libraries."""

import os
import re
import subprocess
import sys

import pytest
from support import BUILD, DIGITS, ROOT


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def exported_symbols(*arguments):
    symbols = output_of("nm", "--extern-only", "--defined-only", "--format=just-symbols", *arguments).split()
    return {symbol for symbol in symbols if not symbol.startswith("__odr_asan")}


def test_the_libraries_export_the_header_and_nothing_else():
    declared = set(re.findall(r"^\w.*\b(planish_\w+)\(", (ROOT / "include" / "planish.h").read_text(), re.MULTILINE))
    assert exported_symbols("--dynamic", BUILD / "libplanish.so") == declared
    assert exported_symbols(BUILD / "libplanish.a") == declared
    assert exported_symbols("--dynamic", BUILD / "python" / "planish" / "_native.abi3.so") == {"PyInit__native"}


def test_cmake_installs_the_command_the_header_and_the_libraries(tmp_path):
    output_of("cmake", "--install", BUILD, "--prefix", tmp_path)
    names = {path.name for path in tmp_path.rglob("*") if path.is_file()}
    assert {"planish", "planish.h", "libplanish.a", "libplanish.so"} <= names
    assert all("planish" in name for name in names)


@pytest.mark.slow
def test_pip_installs_the_module_and_the_native_command(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    python, command = tmp_path / "bin" / "python", tmp_path / "bin" / "planish"
    output_of(sys.executable, "-m", "venv", tmp_path)
    output_of(python, "-m", "pip", "install", "--quiet", "--no-compile", ROOT, env=environment)

    digit = DIGITS.with_name("digit.npy")
    assert command.read_bytes().startswith(b"\x7fELF")
    assert output_of(command, "run", DIGITS, "-i", digit, env={}).endswith("at index 7\n")
    script = """if True:
        import sys, numpy, planish
        assert planish.__file__.startswith(sys.prefix)
        print(planish.load(sys.argv[1]).run({"image": numpy.load(sys.argv[2])})["probabilities"].argmax())"""
    assert output_of(python, "-c", script, DIGITS, digit, env=environment, cwd=tmp_path) == "7\n"
