// The report, the selection that all views share, and the parts that they are built of. Data only ever becomes text.

const report = JSON.parse(document.getElementById("data").textContent);
const { nodes, units, steps, passes, kernels } = report;
const ROW_HEIGHT = 22;

const sum = (numbers) => numbers.reduce((total, number) => total + (number ?? 0), 0);
const greatest = (numbers) => numbers.reduce((most, number) => Math.max(most, number), 0);
const milliseconds = (ms) => (ms === null ? "" : ms.toFixed(ms < 1 ? 4 : 2));
const totalMs = sum(steps.map((step) => step.ms));
const share = (ms) => (ms === null || !totalMs ? "" : `${((100 * ms) / totalMs).toFixed(1)}%`);
const cut = (text, length) => (text.length > length ? `…${text.slice(1 - length)}` : text);

function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${Number((bytes / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

nodes.forEach((node) => (node.units = []));
units.forEach((unit, index) => {
  unit.steps = [];
  unit.name = nodes[unit.nodes[0]]?.name ?? "";
  unit.nodes.forEach((node) => nodes[node].units.push(index));
});
steps.forEach((step, index) => units[step.unit]?.steps.push(index));
units.forEach((unit) => (unit.ms = unit.steps.length ? sum(unit.steps.map((step) => steps[step].ms)) : null));
passes.forEach((pass, index) => {
  pass.changed = pass.lines !== null;
  pass.lines ??= passes[index - 1].lines;
});

function filled(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made[name] = value;
    else made.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child !== null && child !== false) made.append(child);
  return made;
}

const element = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const shape = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const cell = (kind, text) => element("span", { class: kind }, text);

/** A list that draws only the rows in sight, so that its length does not matter. */
function longList(kind, drawRow) {
  const content = element("div");
  const list = element("div", { class: `scroll ${kind}`, tabindex: 0, onscroll: () => list.draw() }, content);
  list.items = [];
  list.draw = (items = list.items) => {
    list.items = items;
    content.style.height = `${items.length * ROW_HEIGHT}px`;
    const first = Math.floor(list.scrollTop / ROW_HEIGHT);
    const rows = items.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT)).map((item, index) => {
      const drawn = drawRow(item);
      drawn.style.top = `${(first + index) * ROW_HEIGHT}px`;
      return drawn;
    });
    content.replaceChildren(...rows);
  };
  list.reveal = (isMarked) => {
    list.draw();
    const inSight = list.items.slice(list.scrollTop / ROW_HEIGHT, (list.scrollTop + list.clientHeight) / ROW_HEIGHT);
    const first = list.items.findIndex(isMarked);
    if (first >= 0 && !inSight.some(isMarked)) list.scrollTop = first * ROW_HEIGHT - list.clientHeight / 3;
    list.draw();
  };
  return list;
}

const row = (isMarked, onclick, ...cells) => element("div", { class: isMarked ? "row marked" : "row", onclick }, cells);

let selection = { nodes: new Set(), units: new Set() };
const views = new Map();
let currentView = "Graph";

/** Takes one of `node`, `unit` and `step`, and works out the others. */
function select({ node = null, step = null, unit = steps[step]?.unit ?? null }) {
  const chosenUnits = node !== null ? nodes[node].units : unit !== null ? [unit] : [];
  const chosenNodes = node !== null ? [node] : (units[unit]?.nodes ?? []);
  selection = { node, unit, step, nodes: new Set(chosenNodes), units: new Set(chosenUnits) };
  showDetails();
  views.get(currentView).update();
}

/** A view is a function that fills a section when it is first shown, and returns how to bring it up to date. */
function addView(name, build) {
  const tab = element("button", { role: "tab", onclick: () => showView(name) }, name);
  const view = { tab, section: element("section", { role: "tabpanel", "aria-label": name }) };
  view.update = () => (view.update = build(view.section))();
  views.set(name, view);
  document.querySelector("nav").append(tab);
  document.querySelector("main").append(view.section);
}

function showView(name) {
  currentView = name;
  for (const [own, view] of views) {
    view.section.hidden = own !== name;
    view.tab.setAttribute("aria-selected", own === name);
  }
  views.get(name).update();
}

function start() {
  document.title = document.querySelector("h1").textContent = report.title;
  const summary = document.getElementById("summary");
  summary.title = summary.textContent = report.summary.join(" · ");
  document.getElementById("search").oninput = (event) => showMatches(event.target.value);
  onresize = () => views.get(currentView).update();
  showView(currentView);
  showDetails();
}
