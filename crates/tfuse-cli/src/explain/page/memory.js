// The arena over a call: each buffer from the step that writes it to the last that reads it.

const arenaBytes = greatest(report.buffers.map((buffer) => buffer.offset + buffer.bytes));

addView("Memory", (section) => {
  const axis = element("select", { "aria-label": "Horizontal axis", onchange: draw },
    element("option", {}, "by step"), element("option", {}, "by time"));
  const view = element("div", { class: "scroll" });
  const title = `The arena takes ${size(arenaBytes)} on one thread. Weights, outputs and host ops' tensors lie outside it.`;
  section.append(element("div", { class: "bar" }, cell("wide", title), axis), view);

  function draw() {
    const [left, top, width, height] = [76, 16, view.clientWidth - 100, view.clientHeight - 56];
    const ran = steps.filter((step) => step.ms !== null);
    const starts = [0];
    ran.forEach((step) => starts.push(starts.at(-1) + (axis.selectedIndex ? step.ms : 1)));
    const x = (step) => left + (width * starts[step]) / (starts.at(-1) || 1);
    const y = (bytes) => top + height * (1 - bytes / (arenaBytes || 1));
    const grid = [0, 0.25, 0.5, 0.75, 1].map((part) => [
      shape("path", { class: "grid", d: `M${left},${top + height * (1 - part)} h${width}` }),
      shape("text", { class: "faint", x: left - 8, y: top + height * (1 - part) + 4, "text-anchor": "end" }, size(part * arenaBytes)),
      shape("text", { class: "faint", x: left + part * width, y: top + height + 20, "text-anchor": part < 1 ? "middle" : "end" },
        axis.selectedIndex ? `${milliseconds(part * totalMs)} ms` : `step ${Math.round(part * ran.length)}`),
    ]);
    const buffers = report.buffers.map(({ offset, bytes, steps: [first, last] }) => {
      const unit = steps[first].unit;
      const place = { x: x(first), y: y(offset + bytes), width: Math.max(1, x(last + 1) - x(first)) };
      return shape("rect", {
        ...place, height: Math.max(1, y(offset) - place.y), onclick: () => select({ step: first }),
        class: selection.units.has(unit) ? "buffer marked" : "buffer",
      }, shape("title", {}, `${size(bytes)} from ${units[unit]?.name ?? "a kernel"}`));
    });
    view.replaceChildren(shape("svg", { width: view.clientWidth, height: view.clientHeight }, grid, buffers));
  }

  return draw;
});
