"""The folder outside git in which models are kept once they are built."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from bench import PROJECT


def folder() -> Path:
    return Path(os.environ.get("PLANISH_CACHE") or "~/.cache/planish").expanduser().resolve()


def build(module: str, names: Sequence[str]) -> None:
    """Run a module that fills the cache. A child process keeps PyTorch's threads and memory away from measurements."""
    if names:
        environment = os.environ | {"PLANISH_CACHE": str(folder())}
        subprocess.run([sys.executable, "-m", module, *names], cwd=PROJECT, env=environment, check=True)
