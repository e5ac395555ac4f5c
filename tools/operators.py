"""Writes docs/operators.md from the operators' definitions: `python tools/operators.py build/release`."""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

PAGE = Path(__file__).resolve().parents[1] / "docs/operators.md"
# The reader turns these into other operators.
READ_AS = {"Constant": "a constant", "Scatter": "ScatterElements", "Upsample": "Resize"}
GROUPS = {
    "floats": {"f16", "bf16", "f32", "f64"},
    "integers": {"i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"},
    "signed": {"i8", "i16", "i32", "i64"},
    "float8": {"f8e4m3fn", "f8e4m3fnuz", "f8e5m2", "f8e5m2fnuz"},
    "narrow": {"i2", "u2", "i4", "u4"},
}
INTRODUCTION = """\
# Operators

`python tools/operators.py build/release` writes this page. [onnx.md](onnx.md) says how models are read.

A signature lists inputs, an arrow and outputs, in the operator's newest form; the reader brings older forms to it.

| In a signature | Means |
|---|---|
| `T`, `U`, `V` | a tensor of one of the types listed for the letter, or of any type if none are |
| `I` | an i32 or i64 tensor |
| `_` | anything that the operator's specification allows, sequences and optionals included |
| `?`, `*` after it | it is optional; it repeats |
"""


@dataclass(frozen=True)
class Parameter:
    types: frozenset[str]  # as shorthands
    is_optional: bool
    repeats: bool


@dataclass(frozen=True)
class Operator:
    name: str
    domain: str
    signature: str
    variables: dict[str, frozenset[str]]
    inputs: list[Parameter]
    outputs: list[Parameter]
    attributes: dict[str, str]  # the letter of each one's kind, or "g" for a graph, then "!" if it is required


@dataclass(frozen=True)
class Definitions:
    shorthands: list[str]  # of the element types, by ONNX's numbers
    operators: list[Operator]  # without the private ones
    changes: list[dict[str, Any]]
    additions: list[dict[str, Any]]


def _operator(fields: dict[str, Any], shorthands: list[str]) -> Operator:
    everything = frozenset(shorthands[1:])
    variables = {
        letter: frozenset(name for bit, name in enumerate(shorthands) if name and bits >> bit & 1)
        for letter, bits in zip("TUV", fields["types"], strict=True)
        if bits
    }
    sets = dict.fromkeys("TUV_", everything) | {"I": frozenset({"i32", "i64"})} | variables

    def parameter(word: str) -> Parameter:
        name = word.rstrip("?*")
        return Parameter(sets.get(name, frozenset({name})), word.endswith(("?", "_*")), word.endswith("*"))

    inputs, outputs = ([parameter(word) for word in side.split()] for side in fields["signature"].split("->"))
    attributes = dict(entry.split(":") for entry in fields["attributes"].split())
    attributes |= dict.fromkeys(fields["bodies"].split(), "g!")
    return Operator(fields["name"], fields["domain"], fields["signature"], variables, inputs, outputs, attributes)


def read_definitions(build: Path) -> Definitions:
    printed = json.loads(subprocess.check_output([build / "tests/c/print_operators"]))
    operators = [
        _operator(fields, printed["shorthands"]) for fields in printed["operators"] if not fields["is_private"]
    ]
    return Definitions(printed["shorthands"], operators, printed["changes"], printed["additions"])


def _type_list(types: frozenset[str], shorthands: list[str]) -> str:
    rest, groups = set(types), []
    for group, members in GROUPS.items():
        if members <= rest:
            groups.append(group)
            rest -= members
    return ", ".join([*groups, *sorted(rest, key=shorthands.index)])


def _table(definitions: Definitions, domain: str) -> Iterator[str]:
    yield "| Operator | Signature | Types |\n|---|---|---|"
    for op in sorted(definitions.operators, key=lambda op: op.name):
        if op.domain == domain:
            lists = (f"{letter}: {_type_list(types, definitions.shorthands)}" for letter, types in op.variables.items())
            yield f"| {op.name} | `{op.signature}` | {'; '.join(lists)} |"


def missing_operators(definitions: Definitions) -> list[str]:
    """Those of ONNX's default domain that Planish does not read."""
    known = {op.name for op in definitions.operators if not op.domain} | READ_AS.keys()
    return sorted({schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain} - known)


def page(definitions: Definitions) -> str:
    lines = [INTRODUCTION, "| Group of types | Members |\n|---|---|"]
    lines += (
        f"| {group} | {', '.join(sorted(members, key=definitions.shorthands.index))} |"
        for group, members in GROUPS.items()
    )
    lines += [
        f"\n## ONNX, up to opset {onnx.defs.onnx_opset_version()}\n",
        f"Not supported: {', '.join(missing_operators(definitions))}.\n",
        *(f"- {name} is read as {result}." for name, result in READ_AS.items()),
        "- ONNX Runtime keeps SimplifiedLayerNormalization in this domain, and DynamicSlice, which is read as Slice.",
        "- FlexAttention, of `ai.onnx.preview`, is inlined with its graphs.\n",
        *_table(definitions, ""),
        "\n## com.microsoft\n",
        "Each is decomposed into the operators above. A form with no decomposition is refused at load.\n",
        *_table(definitions, "com.microsoft"),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    PAGE.write_text(page(read_definitions(Path(sys.argv[1]))))
