"""The page of `planish inspect --html`, as headless Chromium shows it."""

import json
import os
import re
import subprocess
from itertools import combinations
from urllib.parse import unquote

import numpy as np
import pytest
from odd_names import HOSTILE_NAMES, hostile_bytes
from onnx import helper
from support import DIGITS, command_error, make_model, one_node_model, run_command

X = np.zeros((2, 2), np.float32)

PRELUDE = """
const errors = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("securitypolicyviolation", (event) => errors.push(event.blockedURI));
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent);
const rowsOf = (id) => all(`#${id} tr:has(td)`).map((row) => [...row.cells].map((cell) => cell.textContent));
function click(element) {
  element.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  dispatchEvent(new Event("hashchange"));
}
function find(text) {
  const input = document.querySelector("#search");
  input.value = text;
  input.dispatchEvent(new Event("input"));
  input.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
  return texts("#found")[0];
}
"""


def evaluate(page, script):
    """Opens the page, and gives what the script returns there. The page must raise no error."""
    answer = f"encodeURIComponent(JSON.stringify([(() => {{ {script} }})(), errors]))"
    probed = page.with_name("probed.html")
    text = page.read_text().replace("<title>", f"<script>{PRELUDE}</script><title>", 1)
    probed.write_text(f"{text}<script>document.documentElement.textContent = 'ANSWER:' + {answer}</script>")
    browser = ["chromium-headless-shell", "--no-sandbox", "--disable-gpu", "--window-size=1500,1000"]
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={page.parent / 'browser'}"]
    process = subprocess.run(
        [*browser, *offline, "--enable-logging=stderr", "--dump-dom", probed.as_uri()], capture_output=True, text=True
    )
    found = re.search(r"ANSWER:(%5B[^<]*)", process.stdout)
    assert found, process.stderr
    result, errors = json.loads(unquote(found[1]))
    assert errors == []
    return result


@pytest.fixture
def page(tmp_path):
    return tmp_path / "page.HTML"


def inspect(model, page, *options, **run_options):
    """Writes the page, and gives the JSON and the messages."""
    process = run_command("inspect", model, "--html", page, "--seconds=0", "--json", *options, **run_options)
    return json.loads(process.stdout), process.stderr


def test_the_page_shows_what_the_command_reports(page):
    described, _ = inspect(DIGITS, page)
    seen = evaluate(
        page,
        """
        click(all("#profile .more")[0]);
        const shown = { operators: rowsOf("operators"), rules: rowsOf("rules"), profile: rowsOf("profile") };
        click(all(".timeline a")[1]);
        return { ...shown, details: texts("#details")[0], chosen: texts(".region.chosen .ops"),
          cards: texts(".cards b"), boxes: texts(".region .ops"), ends: texts(".end text"),
          bars: all(".timeline rect").map((bar) => bar.getBBox().height),
          search: [find("nothing"), find("/9/gemm"), texts(".region.chosen .ops")] };
        """,
    )
    rewriting, steps = described["rewriting"], described["profile"]["steps"]
    assert seen["cards"][0] == f"8 \u2192 {rewriting['nodes']['after']}"
    assert seen["cards"][1].startswith("39.7 KB \u2192 ")
    operators = {name: {"before": int(before), "after": int(after)} for name, before, after, _ in seen["operators"]}
    assert operators == rewriting["operators"]
    assert {name: int(count) for name, count, summary in seen["rules"] if summary} == rewriting["rules"]
    assert seen["boxes"] == [region["ops"] for region in described["regions"]]
    assert seen["ends"] == ["image", "probabilities"]
    assert len(seen["profile"]) == len(steps) + len(described["profile"]["kernels"])
    times = np.array([step["ms"] for step in steps])
    np.testing.assert_allclose(seen["bars"], times / times.max(), atol=0.02)
    assert seen["chosen"] == ["Conv+Relu"]
    assert "/3/Conv" in seen["details"]
    assert seen["search"] == ["none", "1 of 1", ["MatMul+Add"]]
    assert str(DIGITS.parent) not in page.read_text()


def test_names_stay_text(page, saved):
    inspect(saved('<b id="file">.onnx', hostile_bytes()), page)
    seen = evaluate(
        page,
        """
        all(".more").forEach(click);
        const tags = new Set(), details = [];
        for (const box of all(".region")) {
          click(box);
          details.push(texts("#details dd"));
          all("*").forEach((element) => tags.add(element.localName));
        }
        return { details: details.flat(), tags: [...tags], ports: rowsOf("ports"), metadata: rowsOf("metadata"),
          title: document.title, text: texts("main, aside").join(""), scripts: document.scripts.length };
        """,
    )
    shown = {"\x1b]0;title\x07": r"\x1b]0;title\x07", "two\nlines\r": r"two\x0alines\x0d", "\x9b2J": r"\u009b2J"}
    shown |= {"\u202egnp.exe": r"\u202egnp.exe", "BAD": "\ufffd" * 3}
    names = [shown.get(name, name) for name in HOSTILE_NAMES]
    assert seen["ports"] == [[name, "int32[<u>]"] for name in ["x", *names]]
    assert set(names[1:]) <= set(seen["details"])
    assert ["__proto__", "</style><i>"] in seen["metadata"]
    assert seen["title"].startswith('<b id="file">.onnx')
    assert not {"img", "u", "i"} & set(seen["tags"])
    assert seen["scripts"] == 4  # the page's two and the test's two
    assert re.sub(r"\s", "", seen["text"]).isprintable()


def tangle(count):
    """Each node reads three earlier ones from anywhere, and the last one reads them all."""
    random = np.random.default_rng(0)
    names, nodes = ["x"], []
    for i in range(count):
        read = [names[-1], *(names[j] for j in random.integers(len(names), size=2))]
        nodes.append(helper.make_node("Einsum", read[:2], [f"e{i}"], equation="ab,bc->ac"))
        nodes.append(helper.make_node("Concat", [f"e{i}", read[2]], [f"c{i}"], axis=0))
        nodes.append(helper.make_node("MatMul", ["w", f"c{i}"], [f"t{i}"], name=f"node {i}."))
        names.append(f"t{i}")
    nodes.append(helper.make_node("Concat", names, ["y"], axis=0))
    return make_model(nodes, {"x": X}, ["y"], {"w": np.full((2, 4), 0.1, np.float32)})


def test_every_connection_is_drawn_or_named_and_no_boxes_overlap(page, saved):
    regions = inspect(saved("m.onnx", tangle(100)), page)[0]["regions"]
    seen = evaluate(
        page,
        """
        const places = all("#drawing .box").map((box) => box.getBoundingClientRect());
        return { places: places.map((p) => [p.left, p.top, p.right, p.bottom]), parts: all("#drawing svg").length,
          boxes: all(".region").length, edges: all(".edge").length, small: all(".jump, .end").length,
          froms: texts(".jump title").filter((text) => text.startsWith("from")),
          inputs: texts(".end text").length - 1 };
        """,
    )
    assert seen["boxes"] == len(regions)
    assert seen["parts"] > 1
    named = sum(1 + text.count(",") + sum(map(int, re.findall(r"and (\d+) more", text))) for text in seen["froms"])
    drawn = seen["edges"] - (seen["small"] - seen["inputs"])
    assert named + drawn == sum(len(region["sources"] + region["inputs"]) for region in regions)
    for a, b in combinations(seen["places"], 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]


def test_a_huge_graph_is_drawn_in_part_and_searched_in_full(page, saved):
    nodes = [helper.make_node("Softmax", [f"t{i}"], [f"t{i + 1}"], f"node {i}.", axis=i % 2) for i in range(10000)]
    _, messages = inspect(saved("m.onnx", make_model(nodes, {"t0": X}, ["t10000"])), page)
    assert "only the first 4000 of " in messages
    script = """return [all(".region").length, find("node 9999."), texts("#details")[0], all(".timeline a").length]"""
    boxes, found, details, bars = evaluate(page, script)
    assert (boxes, found) == (4000, "1 of 1")
    assert "t10000" in details
    assert 300 <= bars <= 600


def test_a_model_that_cannot_run_still_gets_a_page(page, saved):
    model = saved("m.onnx", one_node_model("<i>", [X], domain="com.example")[0])
    described, messages = inspect(model, page)
    assert "regions" not in described
    assert "the model cannot run" in messages
    operators, notes = evaluate(page, """return [rowsOf("operators"), texts(".note")]""")
    assert operators == [["com.example.<i> (not supported)", "1", ""]]
    assert "<i>" in notes[0]
    assert str(model.parent) not in page.read_text()


def test_a_run_that_fails_or_is_declined_leaves_out_only_the_profile(page, saved):
    model = saved("m.onnx", one_node_model("Gather", [X[:1], np.zeros(1, np.int64)])[0])
    for options, message in [((), "there is no profile: node 'node'"), (("--no-profile",), "")]:
        described, messages = inspect(model, page, *options)
        assert "profile" not in described
        assert message in messages if message else not messages
    assert evaluate(page, """return [texts(".region .ops"), all("#profile").length]""") == [["Gather"], 0]


def test_without_graphviz_the_page_says_how_to_get_it(page, tmp_path):
    _, messages = inspect(DIGITS, page, env=os.environ | {"PATH": str(tmp_path)})
    assert "apt install graphviz" in messages
    notes, found = evaluate(page, """return [texts(".note"), find("softmax")]""")
    assert "apt install graphviz" in notes[0]
    assert found == "1 of 1"


def test_a_failing_graphviz_is_reported(page, saved, tmp_path):
    saved("dot", b"#!/bin/sh\nprintf 'graph 1 3 3\\nnode r0'; exit 1").chmod(0o755)
    assert "dot failed" in inspect(DIGITS, page, env=os.environ | {"PATH": str(tmp_path)})[1]
    assert evaluate(page, """return all(".region").length""") == 0


def test_a_failure_keeps_the_old_page(page, saved, tmp_path):
    page.write_text("old")
    command_error("inspect", saved("m.onnx", b"no model"), "--html", page)
    assert page.read_text() == "old"
    assert "cannot write" in command_error("inspect", DIGITS, "--no-profile", "--html", tmp_path / "no" / "page.html")
