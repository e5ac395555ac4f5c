"""The manual's examples work as printed."""

import re
import runpy
import shlex
import subprocess
import sys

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


@pytest.mark.parametrize("page", ["cli.md", "convert.md", "coming-from.md"])
def test_commands(page):
    for block in code_blocks(page, "console"):
        for command, first_line in re.findall(r"^\$ planish (.*)\n(.*)", block, re.MULTILINE):
            assert run_command(*shlex.split(command)).stdout.splitlines()[0] == first_line


@pytest.mark.parametrize("page", ["python.md", "convert.md", "../README.md", "precision.md", "coming-from.md"])
def test_python(saved, page):
    runpy.run_path(saved("page.py", "".join(code_blocks(page, "python")).encode()))


# The workers import the script too, so this holds in every process.
LOOPBACK_ONLY = """
import sys

def refuse_other_hosts(event, arguments):
    if event in ("socket.bind", "socket.connect") and isinstance(arguments[1], tuple):
        if arguments[1][0] not in ("127.0.0.1", "::1"):
            print("refused", event, arguments[1], flush=True)
            raise PermissionError(arguments[1])

sys.addaudithook(refuse_other_hosts)
"""


@pytest.mark.slow
def test_dask(saved):
    (example,) = (block for block in code_blocks("python.md", "python") if "LocalCluster" in block)
    script = saved("batches.py", (LOOPBACK_ONLY + example).encode())
    assert subprocess.check_output([sys.executable, script], text=True) == "1000 images, showing [7]\n"


@pytest.mark.parametrize(("index", "text"), [(0, b"a blank image is a 0 with probability 0."), (1, b"Relu: conv")])
def test_c(index, text):
    program = code_blocks("c.md", "c")[index]
    link = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lplanish"]
    subprocess.run(
        ["cc", "-Wall", "-Werror", f"-I{ROOT}/include", "-xc", "-", *link], input=program.encode(), check=True
    )
    assert text in subprocess.check_output(["./a.out"])
