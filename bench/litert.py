"""LiteRT, the runtime that TFLite files are written for."""

from pathlib import Path

from ai_edge_litert.interpreter import Interpreter, OpResolverType

from bench.case import Tensors
from bench.engines import Runner


def load(path: Path, threads: int = 1, xnnpack: bool = True) -> Runner:
    """Runs the file's signature, on inputs of any size that it allows."""
    kernels = OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(str(path), num_threads=threads, experimental_op_resolver_type=kernels)
    signature = interpreter.get_signature_runner()

    def run(feeds: Tensors) -> Tensors:
        return dict(signature(**feeds))

    return run
