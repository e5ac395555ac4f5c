// The graph: boxes where Graphviz put them (drawing.h describes them), the search, and the chosen region's details.

const PIXELS = 72; // to the inch

// From dot's "plain" format, in pixels from the top left. A part that dot did not finish is left out.
function parseLayout(layout) {
  const parts = [];
  let part;
  for (const line of layout.replaceAll("\\\n", "").split("\n")) {
    const [kind, ...words] = line.split(" ");
    const at = (i) => words[i] * PIXELS;
    const point = (i) => [at(i), part.height - at(i + 1)];
    if (kind === "graph") part = { width: at(1), height: at(2), boxes: [], edges: [] };
    if (kind === "node") part.boxes.push({ id: words[0], centre: point(1), width: at(3), height: at(4) });
    if (kind === "edge") {
      const points = Array.from({ length: words[2] }, (_, i) => point(3 + 2 * i));
      part.edges.push({ from: words[0], to: words[1], points });
    }
    if (kind === "stop") parts.push(part);
  }
  return parts;
}

const regionOf = (id) => regions[parseInt(id.slice(1))];
const inputOf = (id) => regionOf(id).inputs[id.split("_")[1]];

function drawEdge({ from, to, points }) {
  const path = svg("path", { class: "edge", d: `M${points[0]}C${points.slice(1).join(" ")}` });
  regionOf(to).edges.push(path);
  if (from[0] === "r") regionOf(from).edges.push(path);
  return path;
}

function regionLabels(region, { width, height }) {
  const step = region.step;
  const right = (y, text) => svg("text", { x: width - 8, y, "text-anchor": "end" }, text);
  return [
    svg("title", {}, `${region.ops}: ${region.name}`),
    svg("text", { x: 8, y: 16, class: "ops" }, shortened(region.ops, 22)),
    right(16, `#${region.index}`),
    svg("text", { x: 8, y: 31 }, shortened(kernelText(step ?? region), 26)),
    step && right(31, percentText(step.share)),
    svg("text", { x: 8, y: 45 }, shortened(region.output, 36)),
    step && svg("rect", { class: "heat", x: 4, y: height - 4, width: ((width - 8) * step.ms) / slowest, height: 3 }),
  ];
}

// What a small box says, and the region that it leads to.
function describeEnd(id, edges) {
  const region = regionOf(id);
  if (id[0] === "i") return { items: [inputOf(id)], target: region.index };
  if (id[0] === "o") return { items: region.outputs, target: region.index };
  const isFrom = id[0] === "f";
  const own = edges.filter((edge) => (isFrom ? edge.to : edge.from) === `r${region.index}`);
  const drawn = new Set(own.map((edge) => (isFrom ? edge.from : edge.to)));
  const others = (isFrom ? region.sources : region.readers).filter((index) => !drawn.has(`r${index}`));
  const drawnInputs = new Set([...drawn].filter((box) => box[0] === "i").map(inputOf));
  const inputs = isFrom ? region.inputs.filter((name) => !drawnInputs.has(name)) : [];
  const items = [...others.map((index) => `#${index}`), ...inputs];
  return { prefix: isFrom ? "from " : "to ", items, target: others[0] ?? region.index };
}

function drawBox(box, edges) {
  const { id, centre, width, height } = box;
  const transform = `translate(${centre[0] - width / 2} ${centre[1] - height / 2})`;
  const place = (kind, target, rx, ...labels) =>
    svg("a", { class: kind, href: `#${target}`, transform }, svg("rect", { class: "box", width, height, rx }), labels);
  const region = regionOf(id);
  if (id[0] === "r") return (region.box = place(`region ${tint(region)}`, region.index, 6, regionLabels(region, box)));
  const { prefix = "", items, target } = describeEnd(id, edges);
  const text = prefix + listed(items, items.length > 2 ? 1 : 2).join("");
  const label = svg("text", { x: width / 2, y: height / 2 + 4, "text-anchor": "middle" }, shortened(text, 24));
  return place(prefix ? "jump" : "end", target, height / 2, svg("title", {}, text), label);
}

function drawPart(part, _, parts) {
  const members = part.boxes.filter((box) => box.id[0] === "r").map((box) => regionOf(box.id));
  const first = members[0];
  const owner = "parent" in first && [`, in body ${first.body} of ${regions[first.parent].ops} `, regionLink(first.parent)];
  const range = members.length > 1 ? `Regions ${first.index} to ${members.at(-1).index}` : `Region ${first.index}`;
  const frame = { viewBox: `0 0 ${part.width} ${part.height}`, style: `--width: ${part.width}px` };
  return [
    parts.length > 1 && html("h3", {}, range, owner),
    svg("svg", frame, part.edges.map(drawEdge), part.boxes.map((box) => drawBox(box, part.edges))),
  ];
}

function regionDetails(region) {
  const step = region.step;
  const links = (indices) => listed(indices, 30, (index) => regionLink(index));
  const rate = step?.gflops ? `, ${rounded(step.gflops)} GFLOP/s` : "";
  const rows = [
    ["kernel", kernelText(step ?? region)],
    [region.backend ? "not claimed" : "why", region.reason],
    ["time", step && `${timeText(step.ms)}, ${percentText(step.share)} of a run, ${plural(step.calls, "call")}${rate}`],
    ["output", region.output + (step && step.output !== region.output ? `, measured as ${step.output}` : "")],
    ["nodes", listed(region.nodes, 100)],
    ["inputs", listed(region.inputs, 30)],
    ["reads", links(region.sources)],
    ["read by", links(region.readers)],
    ["outputs", listed(region.outputs, 30)],
    ["bodies", links(region.bodies.flat())],
  ].filter(([, value]) => value?.length);
  const terms = rows.map(([key, value]) => [html("dt", {}, key), html("dd", {}, value)]);
  return [html("h3", {}, `#${region.index} ${region.ops}`), html("dl", {}, terms)];
}

// The address holds the chosen region, so that Back works and a link can point at one.
function showChosen() {
  const region = /^#\d+$/.test(location.hash) ? regions[location.hash.slice(1)] : undefined;
  for (const element of document.querySelectorAll(".chosen")) element.classList.remove("chosen");
  byId("details").hidden = !region;
  if (!region) return;
  byId("details").replaceChildren(...regionDetails(region));
  for (const element of [region.box, ...region.edges]) element?.classList.add("chosen");
  const place = region.box?.matches(":hover") ? "nearest" : "center"; // a clicked box stays under the pointer
  region.box?.scrollIntoView({ block: place, inline: place });
}

function startSearch() {
  let found = [];
  let position = -1;
  const textOf = (r) => [r.ops, kernelText(r.step ?? r), r.nodes, r.inputs, r.outputs].flat().join("\n").toLowerCase();
  byId("search").oninput = () => {
    const wanted = byId("search").value.toLowerCase();
    for (const region of found) region.box?.classList.remove("found");
    found = wanted ? regions.filter((region) => (region.text ??= textOf(region)).includes(wanted)) : [];
    for (const region of found) region.box?.classList.add("found");
    position = -1;
    byId("found").textContent = !wanted ? "" : found.length ? `${countText(found.length)}; press Enter` : "none";
  };
  byId("search").onkeydown = (event) => {
    if (event.key !== "Enter" || !found.length) return;
    position = event.shiftKey ? (position < 1 ? found.length : position) - 1 : (position + 1) % found.length;
    byId("found").textContent = `${position + 1} of ${countText(found.length)}`;
    history.replaceState(null, "", `#${found[position].index}`);
    showChosen();
  };
}

// Zooming keeps the middle of the view in place.
function startZoom(widest) {
  const view = byId("drawing");
  let zoom = 1;
  const scale = (factor) => {
    const x = (view.scrollLeft + view.clientWidth / 2) / view.scrollWidth;
    const y = (view.scrollTop + view.clientHeight / 2) / view.scrollHeight;
    zoom = Math.min(Math.max(zoom * factor, 0.05), 2);
    view.style.setProperty("--zoom", zoom);
    view.scrollTo(x * view.scrollWidth - view.clientWidth / 2, y * view.scrollHeight - view.clientHeight / 2);
  };
  byId("smaller").onclick = () => scale(0.75);
  byId("larger").onclick = () => scale(1 / 0.75);
  scale(Math.min(Math.max((view.clientWidth - 40) / widest, 0.7), 1));
  view.scrollTop = 0;
  regions[0].box?.scrollIntoView({ block: "nearest", inline: "center" });
  scrollTo(0, 0);
}

function showGraph() {
  const parts = parseLayout(data.layout);
  const keys = [...groupBy(regions, tint)].map(([name, members]) =>
    html("span", { class: name }, `${members[0].backend ?? "no work"} ${countText(members.length)}`),
  );
  fill(byId("legend"), {}, keys);
  fill(byId("drawing"), {}, parts.map(drawPart));
  const undrawn = regions.filter((region) => !region.box).length;
  if (undrawn) byId("drawing").append(html("p", {}, `Not drawn, but found by the search: ${plural(undrawn, "region")}.`));
  byId("graph").hidden = false;
  startSearch();
  startZoom(largest(parts.map((part) => part.width)));
  addEventListener("hashchange", showChosen);
  showChosen();
}
