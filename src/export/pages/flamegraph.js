// Draws the flame graph and answers its controls. Only the rows in sight are in the document.
(() => {
  const { byId, make, fill, faint, percent, printable, row } = Page;
  const { sides, isDiff } = Profile;
  const ROW_PX = 20;
  const SPARE_ROWS = 15;
  const NARROWEST_PX = 3;
  const NARROWEST_LABEL_PX = 28;
  const LAYOUT_BUDGET_MS = 100;
  const TABLE_ROWS = isDiff ? 7 : 30;
  const SMALLEST_CHANGE = 0.0005;
  const LEGEND = isDiff
    ? { grew: "Larger share", shrank: "Smaller share" }
    : {
        user: "Your code",
        package: "Packages",
        stdlib: "Standard library",
        task: "Tasks",
        gc: "GC",
        native: "Native",
        unread: "Not read",
      };

  const graph = byId("graph");
  const viewport = byId("viewport");
  const boxOf = new WeakMap();
  const choices = listChoices();
  const view = { inverted: false, side: 0, matches: null };

  function threadChoices() {
    const { threads, run } = sides[0];
    const pids = run.processes > 1 ? [...new Set(threads.map((thread) => thread.pid))] : [];
    const nameOf = (thread) => thread.name || (thread.isMain ? "MainThread" : "Thread");
    return [
      ...pids.map((pid) => ({ label: `Process ${pid}`, accepts: (other) => other.pid === pid })),
      ...threads.map((thread) => ({
        label: `${nameOf(thread)} (${pids.length ? `${thread.pid}/` : ""}${thread.tid})`,
        accepts: (other) => other === thread,
      })),
    ];
  }

  // Two runs have no ids in common, so their threads are matched by name.
  function groupChoices() {
    const groupOf = (thread) => (thread.isMain ? "MainThread" : thread.group || "Unnamed threads");
    const groups = new Set(sides.flatMap((side) => side.threads.map(groupOf)));
    return [...groups].map((label) => ({ label, accepts: (other) => groupOf(other) === label }));
  }

  function listChoices() {
    const all = () => true;
    const waits = sides.some((side) => side.entries.some(([, , waiting]) => waiting));
    return [
      { label: "All threads", accepts: all },
      ...(waits ? [{ label: "Waiting tasks", accepts: all, waiting: true }] : []),
      ...(isDiff ? groupChoices() : threadChoices()),
    ];
  }

  const titleOf = (box) => box.fn?.name ?? printable(view.choice.label);

  function fillOf(box) {
    if (!box.fn) return "var(--other)";
    if (!isDiff) return `var(--${box.fn.origin})`;
    const [now, before] = [box.share(0), box.share(1)];
    const strength = percent(Page.ratio(Math.abs(now - before), Math.max(now, before)));
    return `color-mix(in srgb, var(--${now > before ? "grew" : "shrank"}) ${strength}, var(--other))`;
  }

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
    element.style.setProperty("--fill", fillOf(box));
    element.classList.toggle("above", Boolean(above));
    element.classList.toggle("match", Boolean(view.matches?.has(box.fn)));
    element.classList.toggle("only-here", isDiff && !box.count[1 - view.side]);
    if (width >= NARROWEST_LABEL_PX) element.textContent = titleOf(box);
    boxOf.set(element, box);
    return element;
  }

  function draw() {
    const first = Math.max(0, Math.floor(viewport.scrollTop / ROW_PX) - SPARE_ROWS);
    const end = first + Math.ceil(viewport.clientHeight / ROW_PX) + 2 * SPARE_ROWS;
    if (view.rows.length < end) extendRows(end);
    const rows = view.rows.slice(first, end);
    fill(
      graph,
      rows.flatMap((placed, at) => placed.map((item) => drawBox(item, first + at))),
    );
  }

  function zoom(focus) {
    const width = graph.clientWidth;
    const rows = [];
    for (let box = focus; box; box = box.parent) {
      rows.push([{ box, left: 0, width, above: box !== focus }]);
    }
    const pxPerUs = Page.ratio(width, focus.us[view.side]);
    Object.assign(view, { focus, pxPerUs, rows: rows.reverse() });
    byId("reset").disabled = !focus.parent;
    Tooltip.hide();
    extendRows(0);
    draw();
  }

  function plant() {
    view.root = new Profile.Box(view.selection, view.inverted);
    viewport.scrollTop = 0;
    zoom(view.root);
  }

  function showMatches() {
    graph.classList.toggle("searching", Boolean(view.matches));
    let text = "";
    if (view.matches) {
      const { us, count } = view.selection.holding(view.matches, view.side);
      const amount = view.selection.waiting ? Page.duration(us) : Page.samples(count);
      text = count ? `${percent(view.selection.share(us, view.side))} · ${amount}` : "No match";
    }
    byId("matches").textContent = text;
  }

  function highlight(matches) {
    view.matches = matches;
    showMatches();
    draw();
  }

  function search() {
    const text = byId("search").value.trim().toLowerCase();
    const holds = (fn) => `${fn.name}\n${fn.file?.path ?? ""}`.toLowerCase().includes(text);
    highlight(text ? new Set(Profile.functions.filter(holds)) : null);
  }

  function functionRow({ fn }, cells) {
    const path = printable(fn.file?.path ?? "");
    const name = make("span", { className: "swatch", "--fill": `var(--${fn.origin})` }, fn.name);
    const onclick = () => {
      byId("search").value = fn.name;
      highlight(new Set([fn]));
    };
    const label = make("td", { title: `${fn.name}\n${path}` }, name, " ");
    label.append(faint(Page.shortName(path)));
    return row([label, ...cells], { onclick });
  }

  // The functions with the highest positive `score`.
  function ranking(id, heading, columns, sums, score, cells) {
    const best = sums.filter((sum) => score(sum) > 0).sort((a, b) => score(b) - score(a));
    const rows = best.slice(0, TABLE_ROWS).map((sum) => functionRow(sum, cells(sum)));
    const body = rows.length ? Page.table(["Function", ...columns], rows) : faint("None");
    const more = best.length > rows.length ? faint(`and ${best.length - rows.length} more`) : null;
    return make("section", { id }, make("h2", {}, heading), body, more);
  }

  function comparisons(sums) {
    const share = (us, side) => view.selection.share(us[side], side);
    const change = (sum) => share(sum.self, 0) - share(sum.self, 1);
    const columns = ["Before", "Now", "Change"];
    const cells = (sum) => [
      sum.total[1] ? percent(share(sum.self, 1)) : "new",
      percent(share(sum.self, 0)),
      Tooltip.points(change(sum)),
    ];
    const growth = (sum) => change(sum) - SMALLEST_CHANGE;
    const loss = (sum) => (sum.total[0] ? -change(sum) - SMALLEST_CHANGE : 0);
    const lost = (sum) => (sum.total[0] ? 0 : share(sum.total, 1));
    return [
      ranking("grew", "Grew, by self share", columns, sums, growth, cells),
      ranking("shrank", "Shrank, by self share", columns, sums, loss, cells),
      ranking("vanished", "Vanished", ["Total before"], sums, lost, (sum) => [percent(lost(sum))]),
    ];
  }

  function hottest(sums) {
    const share = (us) => view.selection.share(us[0], 0);
    const cells = (sum) => [Page.shareCell(share(sum.self)), percent(share(sum.total))];
    const self = (sum) => sum.self[0];
    return [ranking("hottest", "Hottest functions", ["Self", "Total"], sums, self, cells)];
  }

  function choose() {
    view.choice = choices[byId("thread").selectedIndex];
    view.selection = new Profile.Selection(view.choice.accepts, Boolean(view.choice.waiting));
    const sums = view.selection.byFunction();
    const origins = new Set(sums.map((sum) => sum.fn.origin));
    const keys = Object.keys(LEGEND).filter((key) => isDiff || origins.has(key));
    fill(
      byId("legend"),
      keys.map((key) =>
        make("li", { className: "swatch", "--fill": `var(--${key})` }, LEGEND[key]),
      ),
    );
    fill(byId("tables"), isDiff ? comparisons(sums) : hottest(sums));
    showMatches();
    plant();
  }

  function listen() {
    byId("thread").addEventListener("change", choose);
    byId("search").addEventListener("input", search);
    byId("reset").addEventListener("click", () => zoom(view.root));
    byId("side").addEventListener("change", (event) => {
      view.side = Number(event.target.value);
      showMatches();
      plant();
    });
    Page.toggle(byId("invert"), (pressed) => {
      view.inverted = pressed;
      plant();
    });
    graph.addEventListener("click", ({ target }) => boxOf.has(target) && zoom(boxOf.get(target)));
    graph.addEventListener("mousemove", (event) => {
      const box = boxOf.get(event.target);
      if (box) Tooltip.show(box, titleOf(box), event);
      else Tooltip.hide();
    });
    graph.addEventListener("mouseleave", Tooltip.hide);
    viewport.addEventListener("scroll", draw);
    addEventListener("resize", () => zoom(view.focus));
    addEventListener("keydown", (event) => {
      if (event.key === "Escape" && event.target !== byId("search")) zoom(view.root);
    });
  }

  function showHeader() {
    const [count, baselineCount] = sides.map(({ entries }) =>
      entries.reduce((sum, [, , waiting, samples]) => sum + (waiting ? 0 : samples), 0),
    );
    const facts = [Page.samples(count)];
    if (isDiff) {
      const { lengthMs, empty } = sides[1].run;
      facts.push(`baseline: ${Page.duration(lengthMs * 1000)}, ${Page.samples(baselineCount)}`);
      if (empty) Page.notify(`The baseline is empty, so everything shows as new. ${empty}.`);
    }
    Page.showRun(sides[0].run, isDiff ? "Differential flame graph" : "Flame graph", facts);
    byId("side").hidden = !isDiff;
    fill(
      byId("thread"),
      choices.map(({ label }) => make("option", {}, printable(label))),
    );
  }

  showHeader();
  listen();
  choose();
})();
