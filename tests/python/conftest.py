import os
from collections import Counter
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpus():
    """The folder of real models."""
    folder = os.environ.get("PLANISH_CORPUS")
    if not folder:
        pytest.skip("PLANISH_CORPUS does not name a folder of real models")
    return Path(folder)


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
