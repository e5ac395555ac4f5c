import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def corpus():
    """The folder of real models."""
    folder = os.environ.get("PLANISH_CORPUS")
    if not folder:
        pytest.skip("PLANISH_CORPUS does not name a folder of real models")
    return Path(folder)


@pytest.fixture
def saved(tmp_path):
    """Writes a model, a tensor or an array to a file of the given name, and gives the path."""

    def save(name, content):
        path = tmp_path / name
        if isinstance(content, np.ndarray):
            np.save(path, content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.SerializeToString())
        return path

    return save


def pytest_terminal_summary(terminalreporter):
    """Prints the pass rate of each group that tests put themselves in with a "group" property."""
    passed, total = Counter(), Counter()
    for outcome in ("passed", "failed", "xfailed", "xpassed"):
        for report in terminalreporter.getreports(outcome):
            if group := dict(getattr(report, "user_properties", ())).get("group"):
                total[group] += 1
                passed[group] += outcome == "passed"
    for group, count in sorted(total.items()):
        terminalreporter.write_line(f"{group}: {passed[group]} of {count} pass ({passed[group] / count:.1%})")
