"use strict";
// Model and user text reaches the page only as text nodes.
const byId = (id) => document.getElementById(id);
const index = JSON.parse(byId("index").textContent);
const withheld = new Set(index.private);
const PAGE = 25;
const WORDS = { R: "right", W: "wrong", P: "mixed", U: "ungraded", "-": "no answer" };
const RANK = { W: 0, P: 1, R: 2 };
const FILTERS = {
  Flipped: (a, b) => RANK[a] < RANK[b] || RANK[a] > RANK[b],
  "B right, A wrong": (a, b) => RANK[a] < RANK[b],
  "A right, B wrong": (a, b) => RANK[a] > RANK[b],
  "Both right": (a, b) => a === "R" && b === "R",
  "Both wrong": (a, b) => a === "W" && b === "W",
  Ungraded: (a, b) => a === "U" || b === "U",
  "All items": (a, b) => a !== "-" || b !== "-",
};
// Files under answers/ add to this; a script element is the one way to read them without a server.
const packed = new Map();
const parsed = new Promise((done) => document.addEventListener("DOMContentLoaded", done));
let matches = [];

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

const chosenRuns = () => [byId("run-a").selectedIndex, byId("run-b").selectedIndex];
const badge = (letter, prefix = "") => element("span", `verdict ${letter}`, prefix + WORDS[letter]);
const field = (name, text) => (text ? element("p", "", element("b", "", `${name} `), text) : "");

async function loadChunk(number) {
  if (!byId(`chunk-${number + 1}`)) await parsed;
  const text = () => byId(`chunk-${number}`)?.textContent ?? packed.get(number);
  if (!text()) {
    await new Promise((done) => {
      const source = { src: `answers/chunk-${number}.js`, onload: done, onerror: done };
      document.head.append(Object.assign(document.createElement("script"), source));
    });
  }
  if (!text()) return null;
  const bytes = new Blob([Uint8Array.from(atob(text()), (letter) => letter.charCodeAt(0))]);
  return new Response(bytes.stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function side(name, run, answers) {
  const column = element("div", "side", element("h4", "", `${name}: ${index.runs[run]}`));
  for (const [, correct, cutOff, response, extracted, reason] of answers.filter(([own]) => own === run)) {
    column.append(
      element("p", "", badge("UWR"[correct + 1]), " ", cutOff ? element("span", "verdict", "cut off") : ""),
      field("Answer", extracted),
      field("Grader", reason),
      element("pre", "", response.trim() || "(no text)"),
    );
  }
  return column;
}

async function contents(item) {
  if (withheld.has(item)) return [field("Private", "The text of this item is never shown.")];
  const chunk = await loadChunk(index.chunk[item]);
  if (!chunk) return [field("Not in this file", "This text is in the answers folder that was written beside the page.")];
  const [question, gold, answers] = chunk[item];
  const [a, b] = chosenRuns();
  const sides = element("div", "sides", side("A", a, answers), a === b ? "" : side("B", b, answers));
  return [field("Question", question), field("Gold", gold), sides];
}

function row(item) {
  const [a, b] = chosenRuns().map((run) => index.verdicts[run][item]);
  const where = index.benchmarks.length > 1 ? `${index.benchmarks[index.benchmark[item]]} · ` : "";
  const preview = withheld.has(item) ? "(private)" : index.previews[item];
  const names = [element("span", "id", where + index.ids[item]), element("span", "preview", preview)];
  const node = element("details", "", element("summary", "", ...names, badge(a, "A "), badge(b, "B ")));
  const open = async () => node.append(element("div", "opened", ...(await contents(item))));
  node.addEventListener("toggle", open, { once: true });
  return node;
}

function showMore() {
  const shown = byId("list").childElementCount;
  byId("list").append(...matches.slice(shown, shown + PAGE).map(row));
  byId("more").hidden = shown + PAGE >= matches.length;
}

function refresh() {
  const [a, b] = chosenRuns().map((run) => index.verdicts[run]);
  const benchmark = byId("benchmark").selectedIndex - 1;
  const words = byId("search").value.trim().toLowerCase();
  const searched = [...index.ids.keys()].filter(
    (item) =>
      (benchmark < 0 || index.benchmark[item] === benchmark) &&
      (!words || `${index.ids[item]} ${index.previews[item]}`.toLowerCase().includes(words)),
  );
  for (const option of byId("show").options) {
    const found = searched.filter((item) => FILTERS[option.value](a[item], b[item]));
    option.text = `${option.value} (${found.length.toLocaleString("en")})`;
    if (option.selected) matches = found;
  }
  const [some, all] = [matches.length, index.ids.length].map((n) => n.toLocaleString("en"));
  byId("count").textContent = `${some} of ${all} items. Open one to read the responses.`;
  byId("list").replaceChildren();
  showMore();
}

function fill(id, names, selected) {
  byId(id).append(...names.map((name) => new Option(name, name)));
  byId(id).selectedIndex = selected;
  byId(id).addEventListener("change", refresh);
}

fill("run-a", index.runs, index.start[0]);
fill("run-b", index.runs, index.start[1]);
fill("show", Object.keys(FILTERS), index.runs.length > 1 ? 0 : Object.keys(FILTERS).length - 1);
fill("benchmark", ["All", ...index.benchmarks], 0);
byId("search").addEventListener("input", refresh);
byId("more").addEventListener("click", showMore);
refresh();
