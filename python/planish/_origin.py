"""What a model was loaded from, so that a pickle can load the same again."""

import hashlib
import os
import stat
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias, TypedDict

from planish import _native
from planish._errors import FileError

Settings: TypeAlias = list[tuple[str, bytes]]

_SECOND_NS = 10**9


class Recipe(TypedDict):
    """All that a pickle holds. Users store these, so the form must stay readable."""

    source: str | bytes
    """An absolute path, or the model itself."""
    options: Settings
    """As planish_options_set takes them."""
    sha256: list[tuple[str, str]]
    """The last part of the path of each file that was read, and its digest."""


def _absolute(path: str) -> str:
    # Not os.path.abspath, which drops "link/.." although that may lead elsewhere.
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)


@dataclass
class _File:
    """It is hashed only when that is asked for, since hashing takes longer than loading."""

    path: str
    stamp: "_native.Stamp"

    def is_fresh(self) -> bool:
        """Whether the file could change again within the tick of its file system's clock, and so keep its stamp."""
        changed = self.stamp[2]
        tick = _SECOND_NS // 50 if changed % _SECOND_NS else 2 * _SECOND_NS
        return abs(time.time_ns() - changed) < tick

    def _check(self, status: os.stat_result) -> None:
        if not stat.S_ISREG(status.st_mode):
            raise OSError("it is a pipe")
        if (status.st_ino, status.st_size, status.st_ctime_ns) != self.stamp:
            raise OSError("it has changed since the model was loaded")

    @cached_property
    def digest(self) -> str:
        try:
            self._check(os.stat(self.path))  # opening a pipe would wait for a writer
            with open(self.path, "rb", buffering=0) as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
                self._check(os.fstat(file.fileno()))
        except OSError as error:
            raise FileError(f"{self.path}: a pickle needs this file, but {error.strerror or error}") from None
        return digest


@dataclass
class Origin:
    source: str | bytes
    settings: Settings
    files: list[_File]

    def recipe(self) -> Recipe:
        digests = {(os.path.basename(file.path), file.digest) for file in self.files}
        return {"source": self.source, "options": self.settings, "sha256": sorted(digests)}


def open_source(source: str | bytes, settings: Settings) -> tuple[_native.Handle, Origin]:
    """Loads from a path or from bytes."""
    if isinstance(source, bytes):
        handle = _native.load_bytes(source, settings)
    else:
        handle = _native.load_path(os.fsencode(source), settings)
        source = _absolute(source)
    files = [_File(_absolute(path), stamp) for path, stamp in handle.files()]
    for file in filter(_File.is_fresh, files):
        with suppress(FileError):  # pickling raises it again
            _ = file.digest
    anywhere = [
        (key, os.fsencode(_absolute(os.fsdecode(value))) if key == "weights" else value) for key, value in settings
    ]
    return handle, Origin(source, anywhere, files)


def reload(recipe: Recipe) -> tuple[_native.Handle, Origin]:
    handle, origin = open_source(recipe["source"], recipe["options"])
    expected = set(recipe["sha256"])
    for file in origin.files:
        if (os.path.basename(file.path), file.digest) not in expected:
            raise FileError(f"{file.path}: it has changed since the model was pickled")
    return handle, origin
