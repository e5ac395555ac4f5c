"""Our tables of TFLite's and Circle's numbers against those formats' own packages."""

import functools
import inspect
import re

from ai_edge_litert import schema_py_generated as tflite
from circle_schema.v0_6.circle.SubGraph import SubGraph as OldSubGraph
from support import ROOT
from tflite_models import circle

FOLDER = ROOT / "src" / "formats" / "tflite"
HEADERS = (FOLDER / "schema.h").read_text() + (FOLDER / "options.h").read_text()
TYPES = {"Bool": "U8", "UOffsetTRelative": "TABLE", "Float32": "F32"}


def our_type(name):
    return TYPES.get(name) or name[0] + re.sub(r"\D", "", name)


def find(name):
    """A table or an enum, which Circle adds if TFLite lacks it."""
    modules = (circle,) if name.startswith("Circle") else (tflite, circle)
    names = name.removeprefix("Circle"), name + "Options", name + "FunctionType"
    return next(getattr(module, name) for module in modules for name in names if hasattr(module, name))


source_of = functools.cache(inspect.getsource)


def test_fields():
    fields = re.findall(r"(\w+?)_(\w+) = FLAT_(FIELD|VECTOR)\((\d+), (\w+)(?:, (\d+))?\)", HEADERS)
    assert len(fields) == HEADERS.count("= FLAT_")
    for owner, field, kind, slot, dtype, default in fields:
        table = OldSubGraph if owner == "CircleSubGraph" else find(owner)  # later schemas dropped its field
        (name,) = (name for name in vars(table) if name.lower() == field.replace("_", ""))
        source = source_of(inspect.getmodule(table))
        adder = source[source.index(f"def {table.__name__}Add{name}(") :][:400]
        theirs, their_slot, their_default = re.search(r"Prepend(\w+)Slot\((\d+), .*, (\S+)\)", adder).groups()
        assert (their_slot, float(their_default)) == (slot, float(default or 0)), (owner, field)
        getter = inspect.getsource(getattr(table, name))
        assert (kind == "VECTOR") == ("Vector(" in getter or "String(" in getter), (owner, field)
        if kind == "VECTOR":
            item = re.search(r"\.Get\(flatbuffers\.number_types\.(\w+)Flags", getter)
            theirs = item[1] if item else "Uint8" if "String(" in getter else theirs
        assert our_type(theirs) == dtype, (owner, field)


def test_enums():
    values = re.findall(r"\b([A-Z][a-z]\w*?|RoPEMode)_(\w+) = (-?\d+)", HEADERS)
    assert len(values) > 35
    for owner, name, value in values:
        enum = find("Circle" + owner if name.startswith("CIRCLE_") else owner)
        assert getattr(enum, name.removeprefix("CIRCLE_")) == int(value), (owner, name)


def test_builtins():
    rows = re.findall(r"^BUILTIN\((\w+), (-?\d+), (\d+)\)", (FOLDER / "builtins.def").read_text(), re.MULTILINE)
    assert len(rows) > 200
    for name, code, options in rows:
        prefix = "Circle" if int(code) < 0 else ""
        assert getattr(find(prefix + "BuiltinOperator"), name) == int(code)
        assert int(options) in vars(find(prefix + "BuiltinOptions")).values()
