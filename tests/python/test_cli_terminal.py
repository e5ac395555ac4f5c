"""What the command does only on a terminal: progress and colours."""

import os
import pty
import re
import select
import subprocess
from contextlib import contextmanager, suppress

import pytest
from support import BUILD, DIGITS, run_command


@contextmanager
def on_a_terminal(*arguments, stdout=None, **variables):
    """Starts the command, and gives it with the terminal's other end."""
    screen, device = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    streams = {"stdin": subprocess.PIPE, "stdout": stdout or device, "stderr": device}
    with subprocess.Popen([BUILD / "planish", *arguments], env=environment, **streams) as process:
        os.close(device)
        yield process, screen
    os.close(screen)


def read_to_the_end(screen):
    text = b""
    with suppress(OSError):
        while piece := os.read(screen, 4096):
            text += piece
    return text.decode()


def visible_lines(text):
    """What remains on the screen, where a carriage return goes back over its line."""
    lines = []
    for written in text.split("\r\n"):
        line = ""
        for piece in written.split("\r"):
            line = piece + line[len(piece) :]
        lines.append(line.rstrip())
    return lines


def test_long_work_shows_progress_and_leaves_no_trace():
    with on_a_terminal("run", "/dev/stdin", NO_COLOR="1") as (process, screen):
        assert select.select([screen], [], [], 120)[0]
        progress = os.read(screen, 4096).decode()
        process.stdin.write(DIGITS.read_bytes())
        process.stdin.close()
        rest = read_to_the_end(screen)
    assert re.match(r"loading\.\.\. [1-9]\d* s", progress)
    piped = run_command("run", DIGITS)
    assert visible_lines(progress + rest) == (piped.stderr + piped.stdout).split("\n")


def test_a_pipe_gets_no_progress():
    process = run_command("bench", DIGITS, "-i", DIGITS.with_name("digit.npy"), "--threads=1", "--seconds=0.9")
    assert process.stderr == ""
    assert process.stdout.startswith("threads")


@pytest.mark.parametrize("arguments", [("inspect", DIGITS), ("check", DIGITS), ("walk",)])
@pytest.mark.parametrize("variables", [{}, {"NO_COLOR": "1"}, {"TERM": "dumb"}])
def test_colours_can_be_refused(arguments, variables):
    with on_a_terminal(*arguments, **variables) as (_, screen):
        assert ("\x1b[" in read_to_the_end(screen)) == (not variables)


def test_a_redirected_result_has_no_colours():
    with on_a_terminal("inspect", DIGITS, stdout=subprocess.PIPE) as (process, _):
        assert process.stdout.read().decode() == run_command("inspect", DIGITS).stdout
