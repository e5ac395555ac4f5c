"""Each step appends a few nodes that read x, and gives their result, or None if x does not suit it."""

from random_graphs.steps import arithmetic, control, formulas, layers, movement, quantized, rare

__all__ = ["arithmetic", "control", "formulas", "layers", "movement", "quantized", "rare"]
