// The graph, in layers from the inputs down. Only what is in sight is drawn.

const BOX = { width: 260, height: 58, across: 284, down: 88, margin: 24 };

/** Puts each unit just above its first reader, and as near to the middle of its neighbours as there is room. */
function layOut() {
  units.forEach((unit) => {
    unit.readers = [];
    unit.layer = greatest([...unit.inputs, unit.inside].map((input) => (input === null ? 0 : units[input].layer + 1)));
    unit.inputs.forEach((input) => units[input].readers.push(unit));
  });
  const layers = [];
  for (const unit of units.toReversed()) {
    const isFree = unit.readers.length && unit.kind !== "control";
    if (isFree) unit.layer = unit.readers.reduce((least, reader) => Math.min(least, reader.layer), Infinity) - 1;
    (layers[unit.layer] ??= []).push(unit);
  }
  layers.forEach((layer) => {
    layer.reverse().forEach((unit, index) => {
      const near = unit.inputs.filter((input) => units[input].layer === unit.layer - 1);
      const above = (near.length ? near : unit.inputs).map((input) => units[input].column);
      unit.column = above.length ? sum(above) / above.length : (layer[index - 1]?.column ?? 0);
    });
    layer.sort((a, b) => a.column - b.column);
    const wanted = sum(layer.map((unit) => unit.column));
    layer.forEach((unit, index) => index && (unit.column = Math.max(unit.column, layer[index - 1].column + 1)));
    const drift = (sum(layer.map((unit) => unit.column)) - wanted) / layer.length;
    layer.forEach((unit) => (unit.column -= drift));
  });
  const left = -greatest(units.map((unit) => -unit.column)) - 0.3;
  units.forEach((unit) => {
    unit.x = BOX.margin + (unit.column - left) * BOX.across;
    unit.y = BOX.margin + unit.layer * BOX.down;
  });
  return [greatest(units.map((unit) => unit.x)) + 1.3 * BOX.across, layers.length * BOX.down + 2 * BOX.margin];
}

function drawEdge(from, to, isMarked) {
  const [x1, y1, x2, y2] = [from.x + BOX.width / 2, from.y + BOX.height, to.x + BOX.width / 2, to.y];
  const gap = BOX.down - BOX.height;
  // An edge that passes layers goes round the side of its source's column.
  const side = x1 + (x2 < x1 ? -1 : 1) * (BOX.across / 2);
  const bend = (x, y, toX) => `C${x},${y + gap * 0.6} ${toX},${y + gap * 0.4} ${toX},${y + gap}`;
  const path = y2 - y1 > gap ? `${bend(x1, y1, side)} V${y2 - gap} ${bend(side, y2 - gap, x2)}` : bend(x1, y1, x2);
  return shape("path", { class: isMarked ? "edge marked" : "edge", d: `M${x1},${y1} ${path}` });
}

function drawUnit(index, slowest) {
  const unit = units[index];
  const kind = `unit ${unit.kind}${selection.units.has(index) ? " marked" : ""}`;
  const title = unit.title.length > 33 ? `${unit.title.slice(0, 32)}…` : unit.title;
  return shape("g", { class: kind, transform: `translate(${unit.x},${unit.y})`, onclick: () => select({ unit: index }) },
    shape("rect", { class: "body", width: BOX.width, height: BOX.height, rx: 4 }),
    shape("rect", { class: "top", width: BOX.width, height: 19, rx: 4 }),
    shape("rect", { class: "cost", x: 1, y: BOX.height - 4, height: 3, width: ((BOX.width - 2) * unit.ms) / slowest }),
    shape("text", { class: "title", x: 7, y: 14 }, title),
    shape("text", { x: 7, y: 34 }, cut(unit.name, 36)),
    shape("text", { class: "faint", x: 7, y: 49 }, cut(unit.types[0] ?? "", 30)),
    shape("text", { x: BOX.width - 7, y: 49, "text-anchor": "end" }, share(unit.ms)));
}

addView("Graph", (section) => {
  const [width, height] = layOut();
  const slowest = greatest(units.map((unit) => unit.ms)) || 1;
  const drawing = shape("svg", { viewBox: `0 0 ${width} ${height}`, style: "margin: auto" });
  const view = element("div", { class: "scroll", tabindex: 0, onscroll: draw }, drawing);
  const zoom = element("input", { type: "range", min: 0.15, max: 1.5, step: 0.05, value: 1, "aria-label": "Zoom", oninput: rescale });
  const kinds = { cluster: "compiled cluster", host: "host op", control: "loop or branch", port: "input or output" };
  const legend = Object.entries(kinds).map(([kind, text]) => cell(`key ${kind}`, text));
  section.append(element("div", { class: "bar" }, legend, cell("wide", ""), "Zoom", zoom), view);
  let scale = 1;

  const sight = () => [view.scrollLeft, view.scrollTop, view.clientWidth, view.clientHeight].map((it) => it / scale);

  function draw() {
    const [left, top, across, down] = sight();
    const meets = (a, b) =>
      Math.max(a.x, b.x) + BOX.across > left && Math.min(a.x, b.x) - BOX.across < left + across &&
      Math.max(a.y, b.y) + BOX.height > top && Math.min(a.y, b.y) < top + down;
    const [edges, boxes] = [shape("g"), shape("g")];
    units.forEach((unit, index) => {
      if (meets(unit, unit)) boxes.append(drawUnit(index, slowest));
      for (const input of unit.inputs.filter((input) => meets(units[input], unit))) {
        edges.append(drawEdge(units[input], unit, selection.units.has(index) || selection.units.has(input)));
      }
    });
    drawing.replaceChildren(edges, boxes);
  }

  function centre(x, y) {
    view.scrollTo(x * scale - view.clientWidth / 2, y * scale - view.clientHeight / 2);
    draw();
  }

  function rescale() {
    const [left, top, across, down] = sight();
    scale = Number(zoom.value);
    filled(drawing, { width: width * scale, height: height * scale }, []);
    centre(left + across / 2, top + down / 2);
  }

  rescale();
  centre((units.find((unit) => unit.layer === 0)?.x ?? 0) + BOX.width / 2, 0);
  return () => {
    const [left, top, across, down] = sight();
    const chosen = [...selection.units].map((index) => units[index]);
    const isInSight = ({ x, y }) => x + BOX.width > left && x < left + across && y + BOX.height > top && y < top + down;
    if (chosen.length && !chosen.some(isInSight)) centre(chosen[0].x + BOX.width / 2, chosen[0].y);
    else draw();
  };
});
