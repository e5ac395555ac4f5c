"""Damaged TensorFlow files give errors, and idioms come out in their plain form."""

import shutil
from collections import Counter

import numpy as np
import onnx
import pytest
from support import CACHE

import planish

CASES = CACHE / "frameworks/tensorflow/small"
GRAPHS = ["tf1-nested-loops", "tf2-scans", "tf1-array-ragged", "strided-slice", "deconv", "dilation", "gather", "case"]


def damaged(whole, seed, count):
    random = np.random.default_rng(seed)
    for _ in range(count):
        data = bytearray(whole)
        for position in random.integers(len(data), size=random.integers(1, 4)):
            data[position] = random.choice([0, 1, 2, 9, 255, data[position] ^ 1, random.integers(256)])
        yield bytes(data)


def count_refusals(sources, **options):
    refused = 0
    for source in sources:
        try:
            planish.load(source, threads=1, **options)
        except planish.Error as error:
            assert str(error)
            refused += 1
    return refused


@pytest.mark.parametrize("name", GRAPHS)
def test_a_damaged_graph_loads_or_is_refused(name):
    assert count_refusals(damaged((CASES / name / "model.pb").read_bytes(), 0, 200))


def test_a_cut_file_says_so():
    for path in (CASES / "conv/model.pb", CASES / "state/model/saved_model.pb"):
        whole = path.read_bytes()
        for size in (100, len(whole) // 2, len(whole) - 1):
            with pytest.raises(planish.ModelError, match="cut short"):
                planish.load(whole[:size])


@pytest.mark.parametrize("part", ["saved_model.pb", "variables/variables.index"])
def test_a_damaged_saved_model_loads_or_is_refused(part, tmp_path):
    folder = shutil.copytree(CASES / "state/model", tmp_path / "model")

    def versions():
        for data in damaged((folder / part).read_bytes(), 1, 200):
            (folder / part).write_bytes(data)
            yield folder

    assert count_refusals(versions(), signature="accumulate")


def test_cut_weights_are_named(tmp_path):
    folder = shutil.copytree(CASES / "state/model", tmp_path / "model")
    (folder / "variables/variables.data-00000-of-00001").write_bytes(bytes(8))
    with pytest.raises(planish.ModelError, match="data-00000-of-00001: it is cut short"):
        planish.load(folder, signature="look_up")


def operators(model, tmp_path):
    def count(graph):
        bodies = (attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g"))
        return sum(map(count, bodies), Counter(node.op_type for node in graph.node))

    assert planish.convert(model, tmp_path / "model.onnx").verification
    return count(onnx.load(tmp_path / "model.onnx").graph)


def test_blocks_around_a_convolution_become_dilation(tmp_path):
    found = operators(CASES / "dilation/model.pb", tmp_path)
    assert found["Conv"] == 4
    assert set(found) == {"Conv", "Transpose"}


@pytest.mark.parametrize("version", [2, 3])
def test_recurrent_layers_are_raised(version, tmp_path):
    found = operators(CASES / f"keras{version}-recurrent/model", tmp_path)
    assert [found[name] for name in ("LSTM", "GRU", "RNN", "Loop")] == [1, 1, 1, 0]


@pytest.mark.parametrize("generation", ["tf1", "tf2"])
def test_a_list_that_is_filled_in_order_is_stacked(generation, tmp_path):
    found = operators(CASES / f"{generation}-scans-free/model.pb", tmp_path)
    assert found["ScatterND"] == 4, "two for each scan, which writes its first item before the loop; none for the map"
