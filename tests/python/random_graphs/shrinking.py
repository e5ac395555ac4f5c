"""Cuts a failing case down for as long as it fails in the same way."""

from dataclasses import replace

import planish
from random_graphs.drawing import PLAIN_TYPES
from random_graphs.isolation import findings
from random_graphs.peer_faults import inner_values


def fewer_feeds(case):
    if len(case.feeds) > 1:
        yield from (replace(case, feeds=[feeds]) for feeds in case.feeds)


def plainer_options(case):
    if case.threads > 1:
        yield replace(case, threads=1)
    if case.written_opset:
        yield replace(case, written_opset=None)


def earlier_outputs(case):
    nodes = case.live_nodes()[0]
    for y in (y for node in nodes[: -1 if len(case.outputs) == 1 else None] for y in node.outputs):
        if y.shape is not None and y.dtype in PLAIN_TYPES:
            yield replace(case, outputs=[y])
    if len(case.outputs) > 2:
        yield from (replace(case, outputs=[y for y in case.outputs if y is not dropped]) for dropped in case.outputs)


def later_inputs(case):
    """A node's results become inputs, with the values that they had."""
    nodes = case.live_nodes()[0]
    try:
        arrays = [inner_values(case, feeds) for feeds in case.feeds]
    except planish.Error:
        return
    for node in reversed(nodes):
        if all(y.shape is not None and y.dtype in PLAIN_TYPES and y not in case.outputs for y in node.outputs):
            feeds = [old | {y.name: new[y] for y in node.outputs} for old, new in zip(case.feeds, arrays, strict=True)]
            yield replace(case, nodes=[other for other in nodes if other is not node], feeds=feeds)


def shrink(case, fault, folder):
    """Gives the smallest case that was found, and its fault."""
    for candidates in fewer_feeds, plainer_options, earlier_outputs, later_inputs:
        while smaller := first_alike(list(candidates(case)), fault, folder):
            case, fault = smaller
    return case, fault


def first_alike(cases, fault, folder):
    for case, found, _ in findings(cases, lambda case: case, folder):
        if found and found.kind == fault.kind:
            return case, found
    return None
