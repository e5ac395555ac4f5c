"""LiteRT, the runtime that TFLite files are written for."""

from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from bench.case import Array, Tensors
from bench.engines import Runner


def load(path: Path, threads: int = 1, delegates: bool = True) -> Runner:
    """Runs a file on inputs of any size that it allows, by default with XNNPACK. Names are the tensors' own."""
    resolver = OpResolverType.AUTO if delegates else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(str(path), num_threads=threads, experimental_op_resolver_type=resolver)
    inputs = {tensor["name"]: tensor["index"] for tensor in interpreter.get_input_details()}
    outputs = {tensor["name"]: tensor["index"] for tensor in interpreter.get_output_details()}
    is_allocated = False

    def output(index: int) -> Array:
        try:
            return np.asarray(interpreter.get_tensor(index))
        except ValueError:  # it hands out no empty tensor
            details = next(tensor for tensor in interpreter.get_output_details() if tensor["index"] == index)
            return np.empty(0, details["dtype"]).reshape(details["shape"])

    def resize_and_set(feeds: Tensors) -> None:
        for name, array in feeds.items():
            interpreter.resize_tensor_input(inputs[name], array.shape, strict=True)
        interpreter.allocate_tensors()
        for name, array in feeds.items():
            if array.size:
                interpreter.set_tensor(inputs[name], array)

    def run(feeds: Tensors) -> Tensors:
        # Shapes are looked at only after LiteRT has refused one, so that a timed run holds nothing but its own calls.
        nonlocal is_allocated
        try:
            for name, array in feeds.items():
                interpreter.set_tensor(inputs[name], array)
        except ValueError:
            is_allocated = False
        if not is_allocated:
            resize_and_set(feeds)
            is_allocated = True
        interpreter.invoke()
        try:
            return {name: interpreter.get_tensor(index) for name, index in outputs.items()}
        except ValueError:
            return {name: output(index) for name, index in outputs.items()}

    return run
