"""The files that the jobs need, by name."""

from pathlib import Path

from bench import cache

EXPORTERS = ("torchscript", "dynamo")


def location(name: str) -> Path:
    return cache.folder() / "models" / name


def require(name: str) -> Path:
    """The file, which is downloaded or exported unless the cache has it."""
    if not location(name).exists():
        cache.build("bench.models.build", [name])
    return location(name)
