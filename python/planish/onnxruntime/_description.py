"""How ONNX Runtime describes a model and its inputs and outputs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from planish import Model
from planish._values import dtype_name

if TYPE_CHECKING:
    from planish._native import PortFields

# The other types have the same names in ONNX, less the underscores.
_ONNX_NAMES = {"float32": "float", "float64": "double", "object": "string", "float8_e8m0fnu": "float8e8m0"}
_NO_VERSION = 2**63 - 1


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass
class ModelMetadata:
    producer_name: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def tensor_type(code: int) -> str:
    name = dtype_name(code) if code else "undefined"
    return f"tensor({_ONNX_NAMES.get(name) or name.replace('_', '')})"


def node_arg(port: "PortFields") -> NodeArg:
    name, code, shape, is_sequence, is_optional, _ = port
    kind = f"seq({tensor_type(code)})" if is_sequence else tensor_type(code)
    return NodeArg(name, f"optional({kind})" if is_optional else kind, [] if is_sequence else list(shape or ()))


def model_metadata(model: Model) -> ModelMetadata:
    producer, domain, description, graph, graph_description, version = model._handle.header()
    version = _NO_VERSION if version == -1 else version
    return ModelMetadata(producer, domain, description, graph, graph_description, version, dict(model.metadata))
