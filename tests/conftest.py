import os

import numpy as np
import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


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
