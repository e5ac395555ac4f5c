"""Writes a framework's cases: models, with inputs and the framework's own outputs. It runs in that framework's
environment, so it needs only NumPy.

NAME/write_cases.py makes a Recorder, adds its cases, and calls finish(). Its arguments are the folder to write, whose
name is "small" or "large", and perhaps a pattern, to write again only the cases whose names match it.
"""

import json
import os
import re
import shutil
import sys
import zlib
from pathlib import Path

import numpy as np

CORPUS = Path(os.environ["PLANISH_CORPUS"]) if os.environ.get("PLANISH_CORPUS") else None


class Case:
    def __init__(self, folder):
        self.folder = folder  # empty, for the model's files
        self.seed = zlib.crc32(folder.name.encode())
        self.random = np.random.default_rng(self.seed)

    def expect(self, model, *runs, tolerance=1e-4, not_in_tflite=None, opset=None, **options):
        """Each run is a pair of dicts, inputs and outputs. A stateful model goes through them in order.

        `not_in_tflite` is a pattern for the refusal, where TFLite cannot express the model. `opset` is for one that the
        usual version of ONNX cannot. The options are those of planish.load.
        """
        arrays = {}
        for i, run in enumerate(runs):
            for side, values in zip(("in", "out"), run):  # noqa: B905
                arrays.update({f"{i}.{side}.{j}": np.asarray(value) for j, value in enumerate(values.values())})
        np.savez(self.folder / "runs.npz", **arrays)
        names = [[list(values) for values in run] for run in runs]
        self._describe(model, options, runs=names, tolerance=tolerance, not_in_tflite=not_in_tflite, opset=opset)

    def expect_error(self, model, pattern, **options):
        """Loading the model must fail with a message that matches."""
        self._describe(model, options, error=pattern)

    def _describe(self, model, options, **facts):
        (self.folder / "case.json").write_text(json.dumps({"model": str(model), "options": options, **facts}))


class Recorder:
    def __init__(self):
        self.folder = Path(sys.argv[1]).resolve()
        self.is_large = self.folder.name == "large"
        self.pattern = sys.argv[2] if len(sys.argv) > 2 else ""
        self.names = set()
        if not self.pattern:
            shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True, exist_ok=True)

    def case(self, name):
        """A new case, or None if the pattern leaves it out."""
        assert name not in self.names, f"two cases are named {name}"
        self.names.add(name)
        if not re.search(self.pattern, name):
            return None
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir()
        return Case(self.folder / name)

    def finish(self):
        (self.folder / "written").touch()
