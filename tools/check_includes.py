"""Checks that includes point one way: down the layers of docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ("api", "convert", "runtime", "backend", "formats", "rewrite", "ops", "ir", "base")  # the highest first
CLIENTS = ("cli", "python", "examples")  # these see only the public header
PUBLIC_HEADER = Path("include/planish.h")
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def objection(source: Path, header: Path) -> str | None:
    """Why the source may not include the header. Both are relative to the project's folder."""
    if header.parent == source.parent:
        return None
    if source.parts[0] != "src":
        return None if header == PUBLIC_HEADER else "an interface uses only the public header"
    layer = source.parts[1]
    if header.parts[0] != "src":
        return None if header == PUBLIC_HEADER and layer == "api" else "only src/api knows the public header"
    other = header.parts[1]
    if layer not in LAYERS or other not in LAYERS:
        return "a folder in src must be one of the layers"
    if LAYERS.index(other) < LAYERS.index(layer):
        return f"{layer} lies below {other}"
    if layer == other == "formats" and len(source.parts) > 3 and len(header.parts) > 3:
        shared = (source.parts[2], "wire", "foreign")
        return None if header.parts[2] in shared else "formats never include each other"
    return None


def violations(root: Path) -> Iterator[str]:
    for folder in ("include", "src", *CLIENTS):
        for source in sorted(path for suffix in ("c", "h", "def") for path in (root / folder).rglob(f"*.{suffix}")):
            for number, line in enumerate(source.read_text().splitlines(), start=1):
                if not (match := INCLUDE.match(line)):
                    continue
                places = (place / match[1] for place in (source.parent, root / "src", root / "include"))
                header = next((place.resolve() for place in places if place.is_file()), None)
                if header and (reason := objection(source.relative_to(root), header.relative_to(root))):
                    yield f"{source.relative_to(root)}:{number}: includes {match[1]}, but {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).resolve().parents[1])) or None)
