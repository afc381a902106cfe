// Lays out and draws the boxes of the flame graph, and moves among them by key. Only the rows in
// sight are in the document.
globalThis.Graph = (() => {
  const { byId, make, fill } = Page;
  const ROW_PX = matchMedia("(pointer: coarse)").matches ? 30 : 20;
  const SPARE_ROWS = 15;
  const NARROWEST_PX = 3;
  const NARROWEST_LABEL_PX = 28;
  const LAYOUT_BUDGET_MS = 100;

  const graph = byId("graph");
  const viewport = byId("viewport");
  const boxOf = new WeakMap();
  // focus: the box that fills the width. decorate(element, box) colours one. titleOf(box) names it.
  const view = { rows: [], chosen: null };

  // The row beneath `placed`: widest first, with those too narrow to draw merged at the end.
  function nextRow(placed) {
    const next = [];
    for (const { box, left } of placed) {
      let at = left;
      let crumbs = 0;
      const children = box?.children ?? [];
      children.sort((one, other) => other.us[view.side] - one.us[view.side]);
      for (const child of children) {
        const width = child.us[view.side] * view.pxPerUs;
        if (width < NARROWEST_PX) {
          crumbs += width;
          continue;
        }
        next.push({ box: child, left: at, width });
        at += width;
      }
      if (crumbs >= 1) next.push({ left: at, width: crumbs });
    }
    return next;
  }

  // Lays out as many rows as are needed, and then more while that is quick.
  function extendRows(needed) {
    const deadline = performance.now() + LAYOUT_BUDGET_MS;
    const { rows } = view;
    while (rows.at(-1).length && (rows.length < needed || performance.now() < deadline)) {
      rows.push(nextRow(rows.at(-1)));
    }
    graph.style.height = `${rows.length * ROW_PX}px`;
  }

  function drawBox({ box, left, width, above }, depth) {
    const element = make("div", { className: box ? "frame" : "crumbs" });
    element.style.cssText = `left:${left}px;top:${depth * ROW_PX}px;width:${width}px`;
    if (!box) return element;
    const title = view.titleOf(box);
    element.role = "button";
    element.ariaLabel = `${title}, ${Page.percent(box.share(view.side))}`;
    element.tabIndex = box === view.chosen ? 0 : -1;
    element.classList.toggle("above", Boolean(above));
    element.classList.toggle("chosen", box === view.chosen);
    if (width >= NARROWEST_LABEL_PX) element.textContent = title;
    view.decorate(element, box);
    boxOf.set(element, box);
    return element;
  }

  const placeOf = (box) => view.rows[box.depth]?.find((placed) => placed.box === box);

  // The chosen box is drawn even out of sight, since it may hold the keyboard's focus.
  function draw() {
    const first = Math.max(0, Math.floor(viewport.scrollTop / ROW_PX) - SPARE_ROWS);
    const end = first + Math.ceil(innerHeight / ROW_PX) + 2 * SPARE_ROWS;
    if (view.rows.length < end) extendRows(end);
    const rows = view.rows.slice(first, end);
    const elements = rows.flatMap((placed, at) => placed.map((item) => drawBox(item, first + at)));
    const { depth } = view.chosen;
    if (depth < first || depth >= end) elements.push(drawBox(placeOf(view.chosen), depth));
    const hadFocus = graph.contains(document.activeElement);
    fill(graph, elements);
    if (hadFocus) graph.querySelector(".chosen").focus({ preventScroll: true });
  }

  function choose(box) {
    extendRows(box.depth + 2);
    view.chosen = placeOf(box) ? box : view.focus;
    view.onChosen(view.chosen);
    const top = view.chosen.depth * ROW_PX;
    const lowest = top + 4 * ROW_PX - viewport.clientHeight;
    viewport.scrollTop = Math.min(Math.max(viewport.scrollTop, lowest), top);
    draw();
  }

  function show(fields) {
    Object.assign(view, fields);
    const { focus } = view;
    const width = graph.clientWidth;
    const rows = [];
    for (let box = focus; box; box = box.parent) {
      rows.push([{ box, left: 0, width, above: box !== focus }]);
    }
    Object.assign(view, { pxPerUs: Page.ratio(width, focus.us[view.side]), rows: rows.reverse() });
    choose(view.chosen);
  }

  function neighbour(key) {
    const box = view.chosen;
    const drawn = (depth) => (view.rows[depth] ?? []).flatMap((placed) => placed.box ?? []);
    const row = drawn(box.depth);
    const targets = {
      ArrowLeft: row[row.indexOf(box) - 1],
      ArrowRight: row[row.indexOf(box) + 1],
      ArrowUp: box.parent,
      ArrowDown: drawn(box.depth + 1).find((child) => child.parent === box),
      Home: row[0],
      End: row.at(-1),
    };
    return key in targets ? (targets[key] ?? box) : null;
  }

  graph.style.setProperty("--row", `${ROW_PX - 1}px`);
  graph.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const next = neighbour(event.key);
    if (next) choose(next);
    else if (event.key === "Enter" || event.key === " ") view.onZoom(view.chosen);
    else return;
    event.preventDefault();
  });
  graph.addEventListener("click", ({ target }) => {
    if (boxOf.has(target)) view.onZoom(boxOf.get(target));
  });
  graph.addEventListener("pointermove", (event) => {
    view.onPointed(event.pointerType === "mouse" ? boxOf.get(event.target) : undefined, event);
  });
  graph.addEventListener("pointerleave", (event) => view.onPointed(undefined, event));
  viewport.addEventListener("scroll", draw);
  addEventListener("resize", () => view.focus && show({}));

  return { show, widthPx: () => graph.clientWidth };
})();
