"""Builds small TFLite and Circle models, and runs them in LiteRT."""

from dataclasses import dataclass, field
from importlib import import_module

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

TYPES = {name.lower(): code for name, code in vars(schema.TensorType).items() if name.isupper()}


class _Circle:
    """Circle's schema under one name, as TFLite's is: the package has a module for each table."""

    def __getattr__(self, name):
        try:
            return getattr(import_module(f"circle_schema.v0_10.circle.{name.removesuffix('T')}"), name)
        except ImportError:
            raise AttributeError(name) from None


circle = _Circle()


@dataclass
class Tensor:
    """An input if it has data, unless it is constant. `fields` go into the file's table as they are."""

    data: np.ndarray | None = None
    dtype: str | None = None
    shape: tuple | None = None
    is_constant: bool = False
    scale: object = None
    zero: object = 0
    axis: int = 0
    fields: dict = field(default_factory=dict)


def const(data, dtype=None, **options):
    """Python's numbers become int32 and float32."""
    if not isinstance(data, np.ndarray | np.generic):
        data = np.asarray(data)
        data = data.astype({"i": np.int32, "f": np.float32}.get(data.dtype.kind, data.dtype))
    return Tensor(np.asarray(data), dtype, is_constant=True, **options)


def result(dtype="float32", shape=(), **options):
    return Tensor(dtype=dtype, shape=shape, **options)


def variable(*shape, dtype="float32", **options):
    return result(dtype, shape, fields={"isVariable": True}, **options)


def table(kind, module=schema, **fields):
    made = getattr(module, kind + "T")()
    for name, value in fields.items():
        assert hasattr(made, name), name
        setattr(made, name, value)
    return made


class Subgraph:
    def __init__(self, model):
        self.model, self.index, self.feeds = model, len(model.root.subgraphs), {}
        self.root = table("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        model.root.subgraphs.append(self.root)

    def tensor(self, spec, name=None):
        """Gives the index of an array, which is an input, or of a Tensor. An index is itself, and None is omitted."""
        if spec is None or isinstance(spec, int):
            return -1 if spec is None else spec
        spec = spec if isinstance(spec, Tensor) else Tensor(np.asarray(spec))
        index = len(self.root.tensors)
        name = name or f"t{index}"
        shape = spec.data.shape if spec.shape is None else spec.shape
        made = table(
            "Tensor", name=name, shape=list(shape), type=TYPES[spec.dtype or spec.data.dtype.name], **spec.fields
        )
        if spec.scale is not None:
            scale = np.atleast_1d(np.float32(spec.scale))
            zero = np.broadcast_to(np.int64(spec.zero), scale.shape).copy()
            made.quantization = table(
                "QuantizationParameters", scale=scale, zeroPoint=zero, quantizedDimension=spec.axis
            )
        if spec.is_constant:
            made.buffer = self.model.buffer(spec.data.tobytes())
        elif spec.data is not None:
            self.root.inputs.append(index)
            self.feeds[name] = spec.data
        self.root.tensors.append(made)
        return index

    def op(self, name, inputs, outputs=None, options=None, custom=None):
        """Adds an operator, and gives its outputs' indices: one float32 by default. `options` is a table."""
        is_one = not isinstance(outputs, list)
        made = table(
            "Operator", opcodeIndex=len(self.model.root.operatorCodes), inputs=[self.tensor(x) for x in inputs]
        )
        made.outputs = [self.tensor(y) for y in ([result() if outputs is None else outputs] if is_one else outputs)]
        module = self.model.module
        if options is not None:
            kind = type(options).__name__[:-1]
            if hasattr(module.BuiltinOptions, kind):
                made.builtinOptionsType, made.builtinOptions = getattr(module.BuiltinOptions, kind), options
            else:
                made.builtinOptions2Type, made.builtinOptions2 = getattr(module.BuiltinOptions2, kind), options
        made.customOptions = custom and np.frombuffer(custom, np.uint8)
        code = getattr(module.BuiltinOperator, name, module.BuiltinOperator.CUSTOM)
        custom_code = name if code == module.BuiltinOperator.CUSTOM else None
        self.model.root.operatorCodes.append(
            table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127), customCode=custom_code)
        )
        self.model.root.operatorCodes[-1].version = 2 if name == "BROADCAST_TO" else 1  # it never had a first
        self.root.operators.append(made)
        return made.outputs[0] if is_one else made.outputs

    def returns(self, *outputs):
        self.root.outputs = list(outputs)
        return self


class Model:
    """A Circle model if it is given the module of that schema."""

    def __init__(self, module=schema):
        self.module = module
        self.root = table("Model", version=3, subgraphs=[], operatorCodes=[], buffers=[table("Buffer")])
        self.main = Subgraph(self)

    def buffer(self, data):
        self.root.buffers.append(table("Buffer", data=np.frombuffer(data, np.uint8)))
        return len(self.root.buffers) - 1

    def __bytes__(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.root.Pack(builder), b"TFL3" if self.module is schema else b"CIR0")
        return bytes(builder.Output())


def one_operator(name, inputs, outputs=None, options=None, custom=None, module=schema):
    model = Model(module)
    made = model.main.op(name, inputs, outputs, options, custom)
    model.main.returns(*np.atleast_1d(made).tolist())
    return model


class LiteRT:
    """Runs the first subgraph, by the names of its tensors. Without XNNPACK unless that is asked for."""

    def __init__(self, content, xnnpack=False):
        kernels = OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        self.interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
        self.interpreter.allocate_tensors()

    def run(self, feeds):
        for port in self.interpreter.get_input_details():
            self.interpreter.set_tensor(port["index"], feeds[port["name"]])
        self.interpreter.invoke()
        outputs = self.interpreter.get_output_details()
        return {port["name"]: np.asarray(self.interpreter.get_tensor(port["index"])) for port in outputs}
