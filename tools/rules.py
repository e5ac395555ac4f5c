"""Writes the table in docs/rules.md from the rules themselves: `python tools/rules.py build/release`."""

import json
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/rules.md"
TABLE_HEAD = "| Rule | Floats | What it does |\n|---|---|---|\n"


def page(build: Path) -> str:
    """The page as it is up to its table, which ends it, and then the table as it should be."""
    listing = subprocess.run([build / "planish", "rules", "--json"], check=True, capture_output=True).stdout
    rows = (
        f"| `{rule['name']}` | {'rounds' if rule['rounds'] else 'exact'} | {rule['summary']} |\n"
        for rule in json.loads(listing)["rules"]
    )
    return PAGE.read_text().split(TABLE_HEAD)[0] + TABLE_HEAD + "".join(rows).replace("*", r"\*")


if __name__ == "__main__":
    PAGE.write_text(page(Path(sys.argv[1])))
