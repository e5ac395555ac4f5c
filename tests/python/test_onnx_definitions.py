"""Planish's own tables, held against those of the onnx package."""

import re
from collections import defaultdict
from itertools import pairwise

import onnx
import pytest
from onnx import AttributeProto, TensorProto, defs
from support import BUILD, ROOT

from tools import operators

Option = defs.OpSchema.FormalParameterOption
KINDS = {"INT": "i", "FLOAT": "f", "STRING": "s", "TENSOR": "t", "TYPE_PROTO": "y", "GRAPH": "g"}
KINDS |= {"INTS": "I", "FLOATS": "F", "STRINGS": "S"}
LEFT_OUT = ["ImageDecoder"]
HISTORY = defaultdict(list)
for version in sorted(defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version):
    if not version.domain and version.name not in (*LEFT_OUT, "Constant"):
        HISTORY[version.name].append(version)
CORE = sorted(HISTORY.keys() - operators.READ_AS.keys())


@pytest.fixture(scope="module")
def definitions():
    return operators.read_definitions(BUILD)


@pytest.fixture(scope="module")
def ours(definitions):
    return {op.name: op for op in definitions.operators if not op.domain}


def test_every_operator_is_read_and_none_is_made_up(definitions, ours):
    assert operators.missing_operators(definitions) == LEFT_OUT
    assert ours.keys() - CORE == {"SimplifiedLayerNormalization"}


def test_the_page_of_operators_is_current(definitions):
    assert operators.PAGE.read_text() == operators.page(definitions), "run tools/operators.py"


def test_attributes_are_those_of_the_newest_form(ours):
    for name in CORE:
        theirs = HISTORY[name][-1].attributes
        kinds = {key: KINDS[attribute.type.name] for key, attribute in theirs.items()}
        assert {key: kind[0] for key, kind in ours[name].attributes.items()} == kinds, name
        assert all(theirs[key].required for key, kind in ours[name].attributes.items() if "!" in kind), name


def element_types(schema, parameter, shorthands):
    constraints = {constraint.type_param_str: constraint.allowed_type_strs for constraint in schema.type_constraints}
    names = re.findall(r"tensor\((\w+)\)", " ".join(constraints.get(parameter.type_str, [parameter.type_str])))
    return {shorthands[TensorProto.DataType.Value(name.upper())] for name in names}


def objections(schema, role, parameters, shorthands):
    for i, theirs in enumerate(getattr(schema, role)):
        where = f"{schema.name}-{schema.since_version} {role}[{i}]"
        if i >= len(parameters) and not parameters[-1].repeats:
            yield f"{where} is not taken"
            continue
        own = parameters[min(i, len(parameters) - 1)]
        if theirs.option == Option.Optional and not own.is_optional:
            yield f"{where} must be optional"
        if theirs.option == Option.Variadic and not own.repeats:
            yield f"{where} must repeat"
        if lacking := element_types(schema, theirs, shorthands) - own.types:
            yield f"{where} lacks {sorted(lacking)}"


@pytest.mark.parametrize("role", ["inputs", "outputs"])
def test_signatures_cover_the_newest_form(definitions, ours, role):
    found = [
        objection
        for name in CORE
        for objection in objections(HISTORY[name][-1], role, getattr(ours[name], role), definitions.shorthands)
    ]
    # Col2Im adds up its elements, which its definition overlooks.
    assert found == [f"Col2Im-18 {role}[0] lacks ['c128', 'c64', 'string']"]


def differences(old, new):
    """The names of the attributes that came, went or changed, and the positions of new inputs and outputs."""

    def attributes(schema):
        return {(key, a.type.name, a.default_value.SerializeToString()) for key, a in schema.attributes.items()}

    yield from (key for key, *_ in attributes(old) ^ attributes(new))
    yield from range(len(old.inputs), len(new.inputs))
    yield from range(len(old.outputs), len(new.outputs))


def test_the_table_of_opsets_has_every_change(definitions):
    unlisted = set()
    for name, versions in HISTORY.items():
        for old, new in pairwise(versions):
            listed = [
                change
                for change in definitions.changes
                if not change["ops"] or (change["since"] == new.since_version and name in change["ops"].split())
            ]
            if not any(change["is_reworked"] for change in listed):
                covered = {change[key] for change in listed for key in ("attribute", "name", "index")}
                unlisted |= {(name, new.since_version, what) for what in differences(old, new) if what not in covered}
    # These only wrote down, or spelled right, a default that was meant all along.
    assert unlisted == {("Clip", 6, "min"), ("Clip", 6, "max"), ("GRU", 3, "direction"), ("Split", 2, "axis")}


def test_the_table_of_opsets_has_only_real_versions(definitions):
    for change in definitions.changes:
        for name in set(change["ops"].split()) & HISTORY.keys():
            assert change["since"] in [schema.since_version for schema in HISTORY[name]], change


def test_the_writer_knows_when_each_operator_came(definitions):
    rows = (row for row in definitions.additions if not row["types"] and not row["is_of_containers"])
    ours = {name: row["since"] for row in rows for name in row["ops"].split()}
    theirs = {name: HISTORY[name][0].since_version for name in CORE}
    differing = {name for name in CORE if ours.get(name, 1) != theirs[name]}
    # The first was withdrawn and came again, and the others have ancestors.
    assert differing == {"GroupNormalization", "Resize", "ScatterElements"}


def test_the_writer_knows_when_each_element_type_came(definitions):
    shorthands = definitions.shorthands

    def types(schema):
        return set().union(
            *(element_types(schema, value, shorthands) for value in (*schema.inputs[:1], *schema.outputs))
        )

    def listed(name, opset):
        rows = (row for row in definitions.additions if row["since"] >= opset and name in (row["ops"] or name).split())
        return {shorthand for row in rows for bit, shorthand in enumerate(shorthands) if row["types"] >> bit & 1}

    unlisted = {
        (name, new.since_version, *sorted(lacking))
        for name in CORE
        for old, new in pairwise(HISTORY[name])
        if new.since_version > 11 and (lacking := types(new) - types(old) - listed(name, new.since_version))
    }
    assert not unlisted


MESSAGES = {
    "MODEL": onnx.ModelProto,
    "OPSET": onnx.OperatorSetIdProto,
    "ENTRY": onnx.StringStringEntryProto,
    "GRAPH": onnx.GraphProto,
    "FUNCTION": onnx.FunctionProto,
    "NODE": onnx.NodeProto,
    "ATTRIBUTE": AttributeProto,
    "TENSOR": TensorProto,
    "SPARSE": onnx.SparseTensorProto,
    "INFO": onnx.ValueInfoProto,
    "TYPE": onnx.TypeProto,
    "ARRAY": onnx.TypeProto.Tensor,
    "SEQUENCE": onnx.TypeProto.Sequence,
    "OPTIONAL": onnx.TypeProto.Optional,
    "SHAPE": onnx.TensorShapeProto,
    "DIMENSION": onnx.TensorShapeProto.Dimension,
}
ENUMS = {"HOLDS": AttributeProto.AttributeType, "LOCATION": TensorProto.DataLocation}


def test_field_numbers_are_onnxs():
    declared = re.findall(r"\b([A-Z]+)_(\w+) = (\d+)", (ROOT / "src/formats/onnx/fields.h").read_text())
    assert len(declared) > 80
    for prefix, name, number in declared:
        if prefix in ENUMS:
            assert ENUMS[prefix].Value(name) == int(number), name
        else:
            assert MESSAGES[prefix].DESCRIPTOR.fields_by_name[name.lower()].number == int(number), name
