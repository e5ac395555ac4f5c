"""Holds each way to run or write a case against the reference back end."""

import os
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

import onnx
from onnx.shape_inference import InferenceError
from support import DIGITS, load_onnxruntime

import planish
from bench import litert
from random_graphs.case import all_nodes
from random_graphs.peer_faults import CHECKER, LITERT, ORT, recorded_fault
from random_graphs.rounding import Expectation


@dataclass(frozen=True)
class Fault:
    stage: str
    detail: str  # its kind, a colon, and the rest

    @property
    def kind(self):
        return self.stage, self.detail.partition(":")[0]


@cache
def instruction_sets():
    os.environ["PLANISH_ISA"] = "?"
    try:
        planish.load(DIGITS)
    except planish.ArgumentError as error:
        return str(error).rpartition(": ")[2].split(", ")
    finally:
        del os.environ["PLANISH_ISA"]


def invalidity(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except (InferenceError, onnx.checker.ValidationError) as error:
        return str(error)
    return None


def lacks_kernel(fault):
    return re.search("NOT_IMPLEMENTED|does not support double|INVALID_GRAPH.*bfloat16", fault.detail)


class Checker:
    """`announce` hears of each stage before it starts, so that a crash can be blamed. Those in `crashing` crash."""

    def __init__(self, case, folder, announce, crashing=()):
        self.case, self.folder, self.announce, self.crashing = case, folder, announce, crashing
        self.model = case.model()
        self.source = self.model.SerializeToString()
        self.expectations, self.refused_feeds, self.tally = [], [], Counter()

    def faults(self, stage, load, moves_codes=False):
        """Each objection to what `load()` computes, with the feeds that may be its cause."""
        all_feeds = [expectation.feeds for expectation in self.expectations]
        if stage in self.crashing:
            yield Fault(stage, "crash: the process ended"), all_feeds
            return
        run = None
        for expectation in self.expectations:
            self.announce(stage)
            try:
                run = run or load()
                outputs = run(expectation.feeds)
            except Exception as error:  # each peer has classes of its own
                yield Fault(stage, f"error: {error}"), [expectation.feeds] if run else all_feeds
                return
            self.announce("judging")
            if objection := expectation.objection(outputs, moves_codes):
                yield Fault(stage, objection), [expectation.feeds]
        self.announce(stage)  # freeing the model can crash too

    def check_reference(self):
        self.announce("reference")
        first, *others = self.case.feeds_for(self.model)
        try:
            model = planish.load(self.source, backend="reference", threads=1)
            self.expectations.append(Expectation(self.case, first, model.run(first)))
        except planish.Error as error:
            return Fault("reference", f"error: {error}")
        for feeds in others:
            try:
                self.expectations.append(Expectation(self.case, feeds, model.run(feeds)))
            except planish.Error:
                self.refused_feeds.append(feeds)
        return None

    def check_kernels(self):
        def load():
            model = planish.load(self.source, threads=self.case.threads)
            for feeds in self.refused_feeds:  # they may give anything but a crash, and must leave no trace
                with suppress(planish.Error):
                    model.run(feeds)
            return model.run

        for name in instruction_sets():
            os.environ["PLANISH_ISA"] = name
            fault = self.unrecorded(f"kernels for {name}", load)
            del os.environ["PLANISH_ISA"]
            if fault:
                return fault
        return None

    def unrecorded(self, stage, load, moves_codes=False):
        """The first fault that no record explains."""
        for fault, feeds in self.faults(stage, load, moves_codes):
            self.announce("judging")
            if not (name := recorded_fault(stage, self.case, feeds, fault.detail)):
                return fault
            self.tally[f"{stage}: {name}"] = 1
        return None

    def check_peer(self, peer, load, written):
        """Where the peer has a recorded fault or lacks a kernel, our own reading of the file stands in for it."""
        count, moves_codes = len(self.tally), peer == LITERT
        fault = self.unrecorded(peer, load, moves_codes)
        if not fault and len(self.tally) == count:
            self.tally[f"{peer} agrees"] = 1
            return None
        if fault and peer == ORT and lacks_kernel(fault) and self.onnxruntime_lacks_kernel():
            self.tally[f"{peer}: no kernel for the source"], fault = 1, None
        stage = f"the file for {peer}"
        return (
            self.unrecorded(stage, lambda: planish.load(written, backend="reference", threads=1).run, moves_codes)
            or fault
        )

    def onnxruntime_lacks_kernel(self):
        """For the source, or perhaps only at another opset; either way no rule is to blame."""
        source_faults = self.faults(ORT, lambda: load_onnxruntime(self.model))
        return self.case.written_opset or any(lacks_kernel(fault) for fault, _ in source_faults)

    def check_onnx(self):
        self.announce("writing ONNX")
        try:
            written = planish.simplify(self.model, opset=self.case.written_opset, verify=self.case.verifies)
        except planish.Error as error:
            if self.case.written_opset and "cannot express" in str(error):
                self.tally["an older opset cannot express it"] += 1
                return None
            return Fault("writing ONNX", f"error: {error}")
        if (reason := invalidity(written)) and not invalidity(self.model):
            if not (name := recorded_fault(CHECKER, self.case, [self.expectations[0].feeds], "invalid")):
                return Fault(CHECKER, f"invalid: {reason}")
            self.tally[f"{CHECKER}: {name}"] = 1
        return self.check_peer(ORT, lambda: load_onnxruntime(written), written.SerializeToString())

    def check_tflite(self):
        self.announce("writing TFLite")
        path = self.folder / f"{os.getpid()}.tflite"
        try:
            planish.convert(self.source, path, verify=self.case.verifies)
        except planish.Error as error:
            if "cannot express" in str(error):
                self.tally["TFLite cannot express it"] += 1
                return None
            return Fault("writing TFLite", f"error: {error}")
        load = partial(litert.load, path, delegates=False)
        # When an interpreter with an IF is resized after a run, its tensors may overlap. A new one gets them right.
        if any(node.op == "If" for node in all_nodes(self.case.nodes)):
            return self.check_peer(LITERT, lambda: lambda feeds: load()(feeds), path)
        return self.check_peer(LITERT, load, path)

    def first_fault(self):
        return self.check_reference() or self.check_kernels() or self.check_onnx() or self.check_tflite()
