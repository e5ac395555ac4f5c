"""A model whose names would mean something to a path, a terminal or a page."""

import numpy as np
from onnx import helper
from support import make_model, value_info

HOSTILE_NAMES = [
    *("../escaped", "/escaped", "..", ".hidden", "-rf", "a/b", "a_b", "a:b", "a_b-2", "x" * 300, "x" * 301, "%s%n"),
    *("\x1b]0;title\x07", "two\nlines\r", "\x9b2J", "\u202egnp.exe", "\u8f93\u51fa" * 100, "größe"),
    *("</script><script>document.title='run'</script>", "<!--<script>", "<img src=x onerror=alert(1)>", "&lt;b&gt;"),
    *("\"'`;}\\", "..\\..\\up", "$(true)", "__proto__", "BAD"),
]


def hostile_bytes():
    """Its outputs count upwards. BAD stands for bytes that are not UTF-8."""
    nodes = [helper.make_node("Add", ["x", f"k{i}"], [name], name=name) for i, name in enumerate(HOSTILE_NAMES)]
    constants = {f"k{i}": np.int32(i) for i in range(len(nodes))}
    model = make_model(nodes, [value_info("x", np.zeros(1, np.int32), ["<u>"])], HOSTILE_NAMES, constants)
    model.producer_name = "\x1b[2J"
    helper.set_model_props(model, {"\x1b[31m": "\x08\x08", "__proto__": "</style><i>"})
    return model.SerializeToString().replace(b"BAD", b"\xff\x9b\xc0")
