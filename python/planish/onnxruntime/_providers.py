"""Execution providers: Planish has only the CPU's."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from planish import ArgumentError, UnsupportedError
from planish.onnxruntime._options import SessionOptions

CPU = "CPUExecutionProvider"

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[Any, Any]]] | None
ProviderOptions: TypeAlias = Sequence[Mapping[Any, Any]] | None


def get_available_providers() -> list[str]:
    return [CPU]


def get_all_providers() -> list[str]:
    return [CPU]


def get_device() -> str:
    return "CPU"


def check_providers(providers: Providers, provider_options: ProviderOptions, options: SessionOptions) -> None:
    """Warns the caller's caller of those that are lacking, as ONNX Runtime does before it falls back on the CPU."""
    if providers is None:
        return
    if isinstance(providers, str):
        raise ArgumentError(f"providers must be a list, as in [{providers!r}]")
    if provider_options is not None and len(provider_options) != len(providers):
        raise ArgumentError("providers and provider_options must have the same length")
    names = [provider[0] if isinstance(provider, tuple) else provider for provider in providers]
    if lacking := ", ".join(repr(name) for name in names if name != CPU):
        if options._entries.get("session.disable_cpu_ep_fallback") == "1":
            raise UnsupportedError(f"Planish lacks {lacking}, and falling back on the CPU is turned off")
        warnings.warn(f"Planish lacks {lacking}, so the model runs on {CPU!r}", stacklevel=3)
