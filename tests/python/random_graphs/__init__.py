"""Seeded random models that lean toward near misses of rules and fusions. docs/random-graphs.md describes them."""

from random_graphs import steps as steps
from random_graphs.drawing import draw_case as draw_case
