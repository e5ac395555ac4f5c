"""InferenceSession, over planish.Model."""

import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

import planish
from planish.onnxruntime._binding import IOBinding, OrtValue
from planish.onnxruntime._description import ModelMetadata, NodeArg, model_metadata, node_arg
from planish.onnxruntime._options import RunOptions, SessionOptions
from planish.onnxruntime._providers import CPU, ProviderOptions, Providers, check_providers


def _overridden_shapes(model: planish.Model, sizes: Mapping[str, int]) -> dict[str, list[int | str | None]]:
    return {
        port.name: [sizes.get(dim, dim) if isinstance(dim, str) else dim for dim in port.shape]
        for port in model.inputs
        if port.shape and any(dim in sizes for dim in port.shape)
    }


def _load(source: str | os.PathLike[str] | bytes, options: SessionOptions) -> planish.Model:
    threads = options.intra_op_num_threads if options.intra_op_num_threads > 0 else None
    model = planish.load(source, threads)
    # Only a loaded model tells which inputs have the named dimensions.
    shapes = _overridden_shapes(model, options._sizes) if options._sizes else {}
    if options.optimized_model_filepath:
        planish.convert(source, options.optimized_model_filepath, shapes=shapes)
    return planish.load(source, threads, shapes=shapes) if shapes else model


class InferenceSession:
    """A compiled model. It takes every format that `planish.load` does, and may be pickled like its result."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: ProviderOptions = None,
        **kwargs: object,
    ) -> None:
        """The further keywords steer ONNX Runtime's optimisers and its fallback, and have no effect."""
        self._sess_options = sess_options or SessionOptions()
        check_providers(providers, provider_options, self._sess_options)
        if self._sess_options.enable_profiling:
            warnings.warn("no profile will be written; `planish bench MODEL --profile` gives one", stacklevel=2)
        self._model = _load(path_or_bytes, self._sess_options)
        # Private in ONNX Runtime too, but clients read it.
        self._model_path = os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None

    @cached_property
    def _inputs_meta(self) -> list[NodeArg]:
        return [node_arg(port) for port in self._model._handle.inputs() if not port[-1]]

    @cached_property
    def _outputs_meta(self) -> list[NodeArg]:
        return [node_arg(port) for port in self._model._handle.outputs()]

    @cached_property
    def _output_names(self) -> list[str]:
        return [output.name for output in self._outputs_meta]

    @cached_property
    def _model_meta(self) -> ModelMetadata:
        return model_metadata(self._model)

    @cached_property
    def _dtypes(self) -> dict[str, np.dtype[Any] | None]:
        ports = (*self._model.inputs, *self._model.overridable_inputs)
        return {port.name: port.dtype for port in ports if not port.is_sequence}

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [node_arg(port) for port in self._model._handle.inputs() if port[-1]]

    def get_modelmeta(self) -> ModelMetadata:
        return self._model_meta

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU: {}}

    def set_providers(self, providers: Providers = None, provider_options: ProviderOptions = None) -> None:
        check_providers(providers, provider_options, self._sess_options)

    def enable_fallback(self) -> None:
        """There is no other provider to fall back on when a run fails."""

    def disable_fallback(self) -> None:
        """There is no other provider to fall back on when a run fails."""

    def end_profiling(self) -> str:
        """The name of the profile's file: empty, as none is written."""
        return ""

    def _as_array(self, name: str, value: object) -> object:
        """Nested lists have no type of their own, so they take the input's."""
        if isinstance(value, OrtValue):
            return value._value
        if not isinstance(value, list) or name not in self._dtypes:
            return value
        try:
            return np.array(value, self._dtypes[name])
        except (ValueError, TypeError, OverflowError) as error:
            raise planish.ArgumentError(f"input {name!r} must hold {self._dtypes[name]}: {error}") from None

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        """Gives the named outputs or, if none is named, all."""
        for value in input_feed.values():
            if type(value) is not np.ndarray:
                input_feed = {name: self._as_array(name, value) for name, value in input_feed.items()}
                break
        if run_options is None:
            results = self._model._handle.run(input_feed)
        else:
            run_options._poll()
            results = self._model._handle.run_polled(input_feed, run_options._poll)
        try:
            return [results[name] for name in output_names or self._output_names]
        except KeyError as error:
            raise planish.ArgumentError(f"the model has no output {error}; it has {self._output_names}") from None

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(value) for value in self.run(output_names, input_dict_ort_values, run_options)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on a new thread, which calls back with the outputs, `user_data`, and the error's text or ""."""
        feeds = dict(input_feed)

        def work() -> None:
            try:
                results, message = self.run(output_names, feeds, run_options), ""
            except planish.Error as error:
                results, message = [], str(error)
            callback(results, user_data, message)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        names = list(iobinding._buffers)
        if not names:
            raise planish.ArgumentError("no output is bound")
        iobinding._deliver(dict(zip(names, self.run(names, iobinding._inputs, run_options), strict=True)))
