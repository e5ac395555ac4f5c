// The figures, charts and tables beside the graph.

// A heading that starts with ">" has numbers under it, and an empty one has bars. Further rows unfold.
function table(headings, items, cellsOf, shown = 10) {
  const kinds = headings.map((heading) => (heading[0] === ">" ? "number" : heading ? "" : "chart"));
  const row = (tag, cells) => html("tr", {}, cells.map((cell, i) => html(tag, { class: kinds[i] }, cell)));
  const rows = (some) => some.map((item) => row("td", cellsOf(item)));
  const head = row("th", headings.map((heading) => heading.replace(">", "")));
  const element = html("table", {}, head, rows(items.slice(0, shown)));
  if (items.length <= shown) return element;
  const more = html("button", { class: "more" });
  const label = () => {
    more.textContent = `${countText(items.length - shown)} more`;
    more.hidden = shown >= items.length;
  };
  more.onclick = () => {
    fill(element, {}, rows(items.slice(shown, (shown += 500))));
    label();
  };
  label();
  return [element, more];
}

const bar = (kind, share) => html("div", { class: `bar ${kind}`, style: `width: ${share * 100}%` });
const section = (id, title, ...children) => html("section", { id }, html("h2", {}, title), children);

function overview() {
  const change = ({ before, after }, text) => `${text(before)} \u2192 ${text(after)}`;
  const { rewriting, profile } = model;
  const cards = [
    ["nodes", rewriting ? change(rewriting.nodes, countText) : countText(model.nodes)],
    ["weights", rewriting ? change(rewriting.bytes, sizeText) : sizeText(model.weight_bytes)],
    rewriting && ["regions", countText(regions.length)],
    profile && ["median run", timeText(profile.median_ms)],
  ];
  const facts = [model.format, model.opset && `opset ${model.opset}`, model.producer, model.backend && `back end ${model.backend}`];
  return [
    html("h1", {}, data.file),
    html("p", {}, facts.filter(Boolean).join(" \u00b7 ")),
    data.notes.map((note) => html("p", { class: "note" }, note[0].toUpperCase() + note.slice(1))),
    html("div", { class: "cards" }, cards.filter(Boolean).map(([name, value]) => html("div", {}, name, html("b", {}, value)))),
  ];
}

function ports() {
  const list = (heading, items) => table([heading, "type"], items, (port) => [port.name, port.type], 6);
  return section("ports", "Inputs and outputs", list("input", model.inputs), list("output", model.outputs));
}

// Where there are more steps than pixels, the slowest of each stretch stands for it.
function timeline(steps) {
  const stretch = Math.ceil(steps.length / 600);
  const groups = [...groupBy(steps.keys(), (i) => Math.floor(i / stretch)).values()];
  const bars = groups.map((indices, x) => {
    const step = indices.map((i) => steps[i]).reduce((a, b) => (b.ms > a.ms ? b : a));
    const height = Math.max(step.ms / slowest, 0.015);
    const title = svg("title", {}, `#${step.region} ${step.ops}: ${timeText(step.ms)}`);
    return svg("a", { class: tint(step), href: `#${step.region}` }, title, svg("rect", { x, y: 1 - height, width: 0.85, height }));
  });
  return svg("svg", { class: "timeline", viewBox: `0 0 ${groups.length} 1`, preserveAspectRatio: "none" }, bars);
}

function profileSection({ steps, kernels, threads, inputs, load_ms }) {
  const rates = (work) => [timeText(work.ms), percentText(work.share), work.gflops ? rounded(work.gflops) : "\u2013"];
  const headings = [">time", ">share", ">GFLOP/s", ""];
  const kernelCells = (kernel) => [kernelText(kernel), rates(kernel), bar(tint(kernel), kernel.share / kernels[0].share)];
  const stepCells = (step) => [regionLink(step.region, `#${step.region} ${shortened(step.ops, 30)}`), rates(step), bar(tint(step), step.ms / slowest)];
  const fed = inputs.length > 0 && [", with ", listed(inputs, 4)];
  return section(
    "profile",
    "Profile",
    html("p", {}, `Medians of runs on ${plural(threads, "thread")}`, fed, `. Loading took ${timeText(load_ms)}.`),
    timeline(steps),
    html("p", {}, `Each step's time, in order; the tallest is ${timeText(slowest)}.`),
    table(["kernel", ...headings], kernels, (kernel) => kernelCells(kernel).flat(), 8),
    table(["slowest regions", ...headings], [...steps].sort((a, b) => b.ms - a.ms), (step) => stepCells(step).flat(), 5),
  );
}

function unclaimed() {
  const left = regions.filter((region) => region.backend && region.reason);
  const groups = [...groupBy(left, (region) => region.backend + region.reason).values()];
  const cells = (group) => [group[0].reason, group[0].backend, listed(group, 3, (region) => regionLink(region.index))];
  const title = `Not claimed by ${model.backend}`;
  return left.length > 0 && section("unclaimed", title, table(["because", "runs on", "regions"], groups, cells));
}

function operatorsAsRead() {
  const most = largest(model.operators.map((op) => op.count));
  const items = [...model.operators].sort((a, b) => a.is_supported - b.is_supported);
  const cells = (op) => [
    op.name + (op.is_supported ? "" : " (not supported)"),
    countText(op.count),
    bar(op.is_supported ? "none" : "reference", op.count / most),
  ];
  return section("operators", "Operators", table(["operator", ">count", ""], items, cells, 30));
}

function operatorsRewritten({ operators }) {
  const size = ([, { before, after }]) => Math.max(before, after);
  const items = Object.entries(operators).sort((a, b) => size(b) - size(a));
  const most = largest(items.map(size));
  const cells = ([name, { before, after }]) => [name, countText(before), countText(after), [bar("none", before / most), bar("cpu", after / most)]];
  return section("operators", "Operators before and after rewriting", table(["operator", ">before", ">after", ""], items, cells, 15));
}

function rulesFired({ rules }) {
  const summaries = new Map(data.rules.rules.map((rule) => [rule.name, rule.summary]));
  const items = Object.entries(rules);
  const cells = ([name, count]) => [html("span", { class: "word" }, name), countText(count), summaries.get(name)];
  return section("rules", "Rules fired", items.length ? table(["rule", ">times", "what it does"], items, cells) : html("p", {}, "None."));
}

function metadata() {
  const items = Object.entries(model.metadata);
  const cells = ([key, value]) => [key, shortened(value, 300)];
  return items.length > 0 && section("metadata", "Metadata", table(["key", "value"], items, cells));
}

document.title = `${visible(data.file)} \u00b7 Planish`;
fill(byId("report"), {}, [
  overview(),
  ports(),
  model.profile?.steps.length > 0 && profileSection(model.profile),
  unclaimed(),
  model.rewriting ? [operatorsRewritten(model.rewriting), rulesFired(model.rewriting)] : operatorsAsRead(),
  metadata(),
  html("footer", {}, `Planish ${data.version}`),
]);
if (regions.length) showGraph();
