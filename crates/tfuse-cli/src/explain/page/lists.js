// The views that are lists: steps, rules, the IR and the kernels.

const kernelName = (step) => kernels[step.kernel]?.name ?? `host: ${units[step.unit]?.title}`;
const isStepMarked = (index) => selection.units.has(steps[index].unit);

addView("Steps", (section) => {
  const rate = (count, ms) => (count && ms ? (count / ms / 1e6).toFixed(1) : "");
  // A title, the text of a cell, and what to sort by.
  const columns = [
    ["step", (_, index) => String(index + 1), (_, index) => index],
    ["ms", (step) => milliseconds(step.ms), (step) => -step.ms],
    ["estimate", (step) => milliseconds(step.estimated_ms), (step) => -step.estimated_ms],
    ["share", (step) => share(step.ms), (step) => -step.ms],
    ["runs", (step) => String(step.runs), (step) => -step.runs],
    ["GFLOP/s", (step) => rate(step.flops, step.ms), (step) => -rate(step.flops, step.ms)],
    ["GB/s", (step) => rate(step.bytes, step.ms), (step) => -rate(step.bytes, step.ms)],
  ];
  const list = longList("table", (index) => {
    const step = steps[index];
    return row(isStepMarked(index), () => select({ step: index }), columns.map(([, text]) => cell("number", text(step, index))),
      cell(`wide key ${step.kernel === null ? "host" : "cluster"}`, kernelName(step)), cell("wide", units[step.unit]?.name ?? ""));
  });
  const sort = (key) => list.draw([...steps.keys()].sort((a, b) => key(steps[a], a) - key(steps[b], b)));
  const titles = columns.map(([title, , key]) => element("span", { class: "number", title: "Sort", onclick: () => sort(key) }, title));
  section.append(element("div", { class: "row head" }, titles, cell("wide", "kernel"), cell("wide", "node")), list);
  list.draw([...steps.keys()]);
  return () => list.reveal(isStepMarked);
});

addView("Rules", (section) => {
  const firings = passes.flatMap((pass, index) => pass.fired.map(([rule, node]) => ({ pass: `${index} ${pass.name}`, rule, node })));
  const isMarked = ({ node }) => selection.nodes.has(node);
  const list = longList("table", (firing) => row(isMarked(firing), () => select({ node: firing.node }),
    cell("wide", firing.pass), cell("wide code", firing.rule), cell("wide", nodes[firing.node]?.name ?? "")));
  const titles = [cell("wide", "pass"), cell("wide", `rule (${firings.length} firings)`), cell("wide", "node")];
  section.append(element("div", { class: "row head" }, titles), list);
  list.draw(firings);
  return () => list.reveal(isMarked);
});

addView("IR", (section) => {
  const isMarked = ([, node]) => selection.nodes.has(node);
  const pane = (first) => {
    const list = longList("code", (line) => row(isMarked(line), () => select({ node: line[1] }),
      cell("", line[0]), cell("faint", nodes[line[1]]?.name ?? "")));
    const names = passes.map((pass, index) => element("option", {}, `${index} ${pass.name}${pass.changed ? "" : " (no change)"}`));
    const choice = element("select", { "aria-label": "Pass", onchange: () => update() }, names);
    const update = () => {
      list.items = passes[choice.selectedIndex].lines;
      list.reveal(isMarked);
    };
    choice.selectedIndex = first;
    return { update, body: element("div", { class: "pane" }, element("div", { class: "bar" }, "After", choice), list) };
  };
  const panes = [pane(0), pane(passes.length - 1)];
  section.append(element("div", { class: "panes" }, panes.map((it) => it.body)));
  return () => panes.forEach((it) => it.update());
});

addView("Kernels", (section) => {
  const uses = Map.groupBy(steps.keys(), (step) => steps[step].kernel);
  const isMarked = (kernel) => (uses.get(kernel) ?? []).some(isStepMarked);
  const list = longList("table", (kernel) => row(isMarked(kernel), () => select({ step: uses.get(kernel)?.[0] }),
    cell("wide", kernels[kernel].name), cell("number", share(sum((uses.get(kernel) ?? []).map((step) => steps[step].ms))))));
  const [title, assembly] = [element("div", { class: "bar" }), longList("code", (line) => row(false, null, line))];
  section.append(element("div", { class: "panes" }, element("div", { class: "pane" }, list),
    element("div", { class: "pane", style: "flex: 2" }, title, assembly)));
  list.draw([...kernels.keys()]);
  let shown;
  return () => {
    const kernel = kernels[steps[selection.step]?.kernel ?? list.items.find(isMarked)] ?? shown ?? kernels[0];
    if (kernel !== shown) assembly.scrollTop = 0;
    shown = kernel;
    title.textContent = kernel?.name ?? "No code was generated.";
    assembly.draw(kernel?.assembly.trimEnd().split("\n") ?? []);
    list.reveal(isMarked);
  };
});
