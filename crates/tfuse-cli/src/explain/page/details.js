// The side panel: an overview, the matches of a search, or all that is known of the selection.

const MAX_LISTED = 200;

const link = (text, follow) => element("a", { href: "#", onclick: (event) => (event.preventDefault(), follow()) }, text);
const nodeLink = (node) => [link(nodes[node].name, () => select({ node })), cell("faint", ` ${nodes[node].op}`)];
const unitLink = (unit) => [link(units[unit].title, () => select({ unit })), cell("faint", ` ${units[unit].name}`)];
const setPanel = (...parts) => document.querySelector("aside").replaceChildren(element("div", {}, parts));

function listing(title, items, describe = (item) => item) {
  const more = items.length > MAX_LISTED && element("p", { class: "faint" }, `and ${items.length - MAX_LISTED} more`);
  const lines = items.slice(0, MAX_LISTED).map((item) => element("p", {}, describe(item)));
  return items.length > 0 && element("div", {}, element("h3", {}, title), lines, more);
}

function showMatches(text) {
  const wanted = text.trim().toLowerCase();
  if (!wanted) return showDetails();
  const matches = [...nodes.keys()].filter((node) => `${nodes[node].name} ${nodes[node].op}`.toLowerCase().includes(wanted));
  setPanel(element("h2", {}, `${matches.length} matching nodes`), listing("Nodes", matches, nodeLink));
}

function showOverview() {
  const ofKind = (kind) => [...units.keys()].filter((unit) => units[unit].kind === kind);
  const slowest = [...units.keys()].filter((unit) => units[unit].ms).sort((a, b) => units[b].ms - units[a].ms);
  const reasons = [...Map.groupBy(ofKind("host"), (unit) => units[unit].reason)];
  setPanel(
    element("h2", {}, totalMs ? `${milliseconds(totalMs)} ms a call` : "Not measured"),
    element("p", {}, `${nodes.length} nodes became ${ofKind("cluster").length} clusters and ${ofKind("host").length} host ops.`),
    element("p", {}, `${kernels.length} kernels use an arena of ${size(arenaBytes)}.`),
    listing("Slowest", slowest.slice(0, 8), (unit) => [`${share(units[unit].ms)} `, unitLink(unit)]),
    reasons.map(([reason, hosts]) => listing(`On the host: ${reason}`, hosts, unitLink)));
}

function showDetails() {
  if (!selection.nodes.size && !selection.units.size) return showOverview();
  const [node, unit, chosen] = [nodes[selection.node], units[selection.unit], [...selection.units]];
  const remarks = (kind) => passes.flatMap((pass) => pass[kind].filter(([, at]) => selection.nodes.has(at)));
  const describeRemark = ([text, at]) => [text, cell("faint", ` at ${nodes[at].name}`)];
  const describeStep = (index) => {
    const { kernel, ms, estimated_ms: estimate } = steps[index];
    const follow = () => (select({ step: index }), showView(kernel === null ? "Steps" : "Kernels"));
    const times = [ms !== null && `${milliseconds(ms)} ms measured`, estimate !== null && `${milliseconds(estimate)} estimated`];
    return [link(kernelName(steps[index]), follow), element("br"), times.filter(Boolean).join(", ") || "did not run"];
  };
  setPanel(
    element("p", {}, link("← Overview", () => select({}))),
    element("h2", {}, node?.name ?? unit.title),
    element("p", { class: "faint" }, node?.op ?? unit.types.join(", ")),
    chosen.length === 0 && element("p", {}, "Nothing runs for it: it is a reshape, or it was folded or rewritten."),
    listing("Called from", node?.callers ?? []),
    listing("Runs on the host because", [...new Set(chosen.map((it) => units[it].reason).filter(Boolean))]),
    node ? listing("Part of", chosen, unitLink) : listing("TensorFlow nodes", unit.nodes, nodeLink),
    listing("Steps", chosen.flatMap((it) => units[it].steps), describeStep),
    listing("Not fused with an input because", remarks("not_fused"), describeRemark),
    listing("Rules that fired", remarks("fired"), describeRemark),
    listing("Inputs", unit?.inputs ?? [], unitLink),
    listing("Inside", [unit?.inside ?? null].filter((it) => it !== null), unitLink));
}
