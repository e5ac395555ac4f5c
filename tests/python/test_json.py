"""Our reader of JSON beside Python's, through the names in an MXNet model."""

import json

import numpy as np
import pytest

import planish


def model(name='"x"', note="0"):
    nodes = f'[{{"op": "null", "name": {name}, "inputs": []}}, {{"op": "relu", "name": "y", "inputs": [[0, 0]]}}]'
    return f'{{"nodes": {nodes}, "arg_nodes": [0], "heads": [[1, 0]], "note": {note}}}'.encode()


@pytest.mark.parametrize("ensure_ascii", [False, True])
def test_texts_keep_their_characters(ensure_ascii):
    random = np.random.default_rng(0)
    characters = list('a/"\\\b\f\n\r\t\x01 {],:\x7f\x80é\u07ff\u0800\ud7ff\ue000模\uffff\U00010000😀\U0010ffff')
    for _ in range(50):
        name = "".join(random.choice(characters, random.integers(1, 60)))
        text = json.dumps(name, ensure_ascii=ensure_ascii).replace("/", "\\/")
        assert planish.load(model(text), threads=1).inputs[0].name == name


def test_every_kind_of_value_is_taken():
    values = [None, True, False, -0.0, 1e-320, 2**70, -(2**63), np.nan, np.inf, -np.inf, {}, [], "", {"": [{}]}]
    assert planish.load(model(note=json.dumps(values))).inputs[0].name == "x"


@pytest.mark.parametrize(
    "note", ["", "[1 2]", "[1,]", "[,1]", "[1}", "{1: 2}", '{"a" 1}', "nul", "1x", r'"\q"', r'"\u12g4"', r'"\ud800a"']
)
def test_damage_is_located(note):
    with pytest.raises(planish.ModelError, match=r"the JSON is damaged at byte 1\d\d: .* was expected"):
        planish.load(model(note=note))


def test_a_cut_at_any_point_says_so():
    whole = model(note=r'[true, -1.5e3, "\ud83d\ude00\n", {"a": null}]')
    for size in range(whole.index(b"note"), len(whole)):
        with pytest.raises(planish.ModelError, match="cut short"):
            planish.load(whole[:size])


@pytest.mark.parametrize("rest", [b"}", b"\n{}", b" x", b"\0"])
def test_only_white_space_may_follow(rest):
    assert planish.load(model() + b" \t\r\n").inputs[0].name == "x"
    with pytest.raises(planish.ModelError, match="the end of the file was expected"):
        planish.load(model() + rest)
