// Elements and text. A model's names reach the page only as text nodes, never as markup or attributes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const model = data.model;
const regions = model.regions ?? [];
const byId = (id) => document.getElementById(id);

// Shows what a browser would hide or obey, as the terminal's output does.
function visible(text) {
  const escape = (c) => "\\" + (c < "\x80" ? "x" : "u") + c.charCodeAt().toString(16).padStart(c < "\x80" ? 2 : 4, "0");
  return String(text).replace(/[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, escape);
}

// Children are nodes, text, lists of them, or null and false, which are left out.
function fill(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  for (const child of children.flat(Infinity))
    if (child != null && child !== false) element.append(child instanceof Node ? child : visible(child));
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const countText = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
const percentText = (share) => `${(share * 100).toFixed(1)}%`;
const rounded = (number) => (number >= 1000 ? countText(Math.round(number)) : number.toPrecision(3));
const timeText = (ms) => (ms < 0.1 ? `${rounded(ms * 1000)} \u00b5s` : `${rounded(ms)} ms`);
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), Number.MIN_VALUE);

function sizeText(bytes) {
  const unit = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 3);
  return unit ? `${(bytes / 1000 ** unit).toFixed(1)} ${["KB", "MB", "GB"][unit - 1]}` : plural(bytes, "byte");
}

function shortened(text, length) {
  const characters = [...visible(text)];
  return characters.length > length ? characters.slice(0, length - 1).join("") + "\u2026" : characters.join("");
}

// The first few items, with commas between them.
function listed(items, most, show = (item) => item) {
  const shown = items.slice(0, most).flatMap((item, i) => (i ? [", ", show(item)] : [show(item)]));
  return items.length > most ? [...shown, ` and ${countText(items.length - most)} more`] : shown;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(keyOf(item))) groups.set(keyOf(item), []);
    groups.get(keyOf(item)).push(item);
  }
  return groups;
}

const tint = (work) => work.backend ?? "none";
const kernelText = (work) => (work.backend ? `${work.backend}/${work.kernel}` : "no work");
const regionLink = (index, text = `#${index}`) => html("a", { href: `#${index}` }, text);

regions.forEach((region, index) => Object.assign(region, { index, readers: [], edges: [], bodies: [] }));
for (const region of regions) {
  for (const source of region.sources) regions[source].readers.push(region.index);
  if ("parent" in region) regions[region.parent].bodies[region.body] ??= region.index;
}
for (const step of model.profile?.steps ?? []) regions[step.region].step = step;
const slowest = largest((model.profile?.steps ?? []).map((step) => step.ms));
