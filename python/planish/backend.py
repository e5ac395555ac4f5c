"""Planish behind the standard `onnx.backend` interface. Only this module needs the onnx package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

import planish


class PlanishRep(base.BackendRep):
    def __init__(self, model: planish.Model) -> None:
        self.model = model
        self._output_names = [port.name for port in model.outputs]
        self._outputs = base.namedtupledict("Outputs", self._output_names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict by name, a list in the model's order, or the only input."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) > len(self.model.inputs):
                raise planish.ArgumentError(
                    f"{len(values)} inputs were given, but the model has {len(self.model.inputs)}"
                )
            inputs = {port.name: value for port, value in zip(self.model.inputs, values, strict=False)}
        results = self.model.run(inputs)
        return self._outputs(*(results[name] for name in self._output_names))


class PlanishBackend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PlanishRep:
        """Further arguments are those of `planish.load`."""
        if not cls.supports_device(device):
            raise planish.ArgumentError(f"device must be 'CPU', not {device!r}")
        # ONNX's test runner passes each case's tolerances along with the back end's own arguments.
        options = {key: value for key, value in kwargs.items() if key not in ("rtol", "atol")}
        return PlanishRep(planish.load(model.SerializeToString(), **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node on a list of arrays, one for each input that it names."""
        feeds = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        graph = helper.make_graph(
            [node],
            node.op_type,
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
                for name, array in feeds.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        version = kwargs.pop("opset_version", 1 if node.domain else onnx.defs.onnx_opset_version())
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, version)])
        return cls.prepare(model, device, **kwargs).run(feeds)


is_compatible = PlanishBackend.is_compatible
prepare = PlanishBackend.prepare
run_model = PlanishBackend.run_model
run_node = PlanishBackend.run_node
supports_device = PlanishBackend.supports_device
