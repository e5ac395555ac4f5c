"""The manual's examples work as printed."""

import re
import runpy
import shlex
import subprocess

import pytest
from support import BUILD, ROOT, run_command


def code_blocks(page, language):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    return blocks


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["cli.md", "convert.md"])
def test_commands(page):
    for block in code_blocks(page, "console"):
        for command, first_line in re.findall(r"^\$ planish (.*)\n(.*)", block, re.MULTILINE):
            assert run_command(*shlex.split(command)).stdout.splitlines()[0] == first_line


@pytest.mark.parametrize("page", ["python.md", "convert.md", "../README.md", "precision.md"])
def test_python(saved, page):
    runpy.run_path(saved("page.py", "".join(code_blocks(page, "python")).encode()))


@pytest.mark.parametrize(("index", "text"), [(0, b"a blank image is a 0 with probability 0."), (1, b"Relu: conv")])
def test_c(index, text):
    program = code_blocks("c.md", "c")[index]
    link = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lplanish"]
    subprocess.run(
        ["cc", "-Wall", "-Werror", f"-I{ROOT}/include", "-xc", "-", *link], input=program.encode(), check=True
    )
    assert text in subprocess.check_output(["./a.out"])
