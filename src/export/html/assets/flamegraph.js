// Draws the flame graph's page from its state. A box is named there by the numbers of the functions
// on its path: `zoom` fills the width, and `at` is the one that the panel describes.
(() => {
  const { byId, data, make, fill, percent, printable } = Page;
  const isDiff = Boolean(data.baselines);
  const NARROWEST_MATCH_PX = 8;
  const REVEALED_SHARE = 0.15; // of the width, at least, for a match that was zoomed to
  const FULL_COLOUR_CHANGE = 0.02; // at least: noise between like runs must stay pale
  const LEGEND = isDiff
    ? { grew: "Larger share", shrank: "Smaller share" }
    : {
        user: "Your code",
        package: "Packages",
        stdlib: "Standard library",
        library: "Time in libraries",
        task: "Tasks",
        gc: "GC",
        compiled: "C, C++, Rust",
        native: "Native",
        unread: "Not read",
      };

  const sidesOf = (at) => [data.views[at], ...(isDiff ? [data.baselines[at]] : [])];
  const profiles = [];
  const choices = listChoices();
  const view = {};

  function threadChoices() {
    const { threads, run } = data.views[0];
    const pids = run.processes > 1 ? [...new Set(threads.map((thread) => thread.pid))] : [];
    const nameOf = (thread) => thread.name || (thread.isMain ? "MainThread" : "Thread");
    return [
      ...pids.map((pid) => ({ label: `Process ${pid}`, accepts: (other) => other.pid === pid })),
      ...threads.map((thread) => ({
        label: `${nameOf(thread)} (${pids.length ? `${thread.pid}/` : ""}${thread.tid})`,
        accepts: (other) => other.pid === thread.pid && other.tid === thread.tid,
      })),
    ];
  }

  // Two runs have no ids in common, so their threads are matched by name.
  function groupChoices(sides) {
    const groupOf = (thread) => (thread.isMain ? "MainThread" : thread.group || "Unnamed threads");
    const groups = new Set(sides.flatMap((side) => side.threads.map(groupOf)));
    return [...groups].map((label) => ({ label, accepts: (other) => groupOf(other) === label }));
  }

  function listChoices() {
    const all = () => true;
    const sides = sidesOf(0);
    const waits = sides.some((side) => side.entries.some(([, , waiting]) => waiting));
    return [
      { label: "All threads", accepts: all },
      ...(waits ? [{ label: "Waiting tasks", accepts: all, waiting: true }] : []),
      ...(isDiff ? groupChoices(sides) : threadChoices()),
    ];
  }

  const titleOf = (box) => box.fn?.name ?? printable(view.choice.label);

  function fillOf(box) {
    if (!box.fn) return "var(--other)";
    if (!isDiff) return `var(--${box.fn.origin})`;
    const change = box.share(0) - box.share(1);
    const strength = percent(Math.min(1, Math.sqrt(Math.abs(change) / view.largestChange)));
    return `color-mix(in srgb, var(--${change > 0 ? "grew" : "shrank"}) ${strength}, var(--other))`;
  }

  function decorate(element, box) {
    element.style.setProperty("--fill", fillOf(box));
    element.classList.toggle("match", Boolean(view.matches?.has(box.fn)));
    element.classList.toggle("only-here", isDiff && !box.count[1 - view.side]);
  }

  function pathOf(box) {
    const numbers = [];
    for (let at = box; at.parent; at = at.parent) numbers.push(at.fn.number);
    return numbers.reverse().join(".");
  }

  // As far along the path as there are samples.
  function boxAt(path = "") {
    let box = view.root;
    for (const number of path ? path.split(".").map(Number) : []) {
      const next = box.children.find((child) => child.fn.number === number);
      if (!next?.us[view.side]) break;
      box = next;
    }
    return box;
  }

  // Folders are not shown, so they count only for a text that has a slash.
  function matchesOf({ search = "", fn }) {
    const { functions } = view.profile;
    if (functions[fn]) return new Set([functions[fn]]);
    const text = search.trim().toLowerCase();
    const fileOf = (path) => (text.includes("/") ? path : Page.shortName(path));
    const holds = (one) =>
      `${one.name}\n${fileOf(one.file?.path ?? "")}`.toLowerCase().includes(text);
    return text ? new Set(functions.filter(holds)) : null;
  }

  // The state that shows the widest match. It keeps `zoom` if that already draws it well.
  function reveal(matches, zoom = "") {
    const path = matches && view.selection.widestPath(matches, view.side, view.root.inverted);
    if (!path) return { zoom, at: "" };
    const match = boxAt(path.join("."));
    const us = match.us[view.side];
    const kept = boxAt(zoom);
    const at = pathOf(match);
    const isAbove = `${zoom}.`.startsWith(`${at}.`);
    const isDrawn = (focus) => us * Graph.widthPx() >= NARROWEST_MATCH_PX * focus.us[view.side];
    if (isAbove || ((!zoom || at.startsWith(`${zoom}.`)) && isDrawn(kept))) return { zoom, at };
    if (isDrawn(view.root)) return { zoom: "", at };
    let focus = match;
    while (focus.parent && us >= REVEALED_SHARE * focus.parent.us[view.side]) focus = focus.parent;
    return { zoom: pathOf(focus), at };
  }

  function pick(fn) {
    State.set({ search: fn.name, fn: fn.number, ...reveal(new Set([fn]), State.get().zoom) });
    byId("viewport").scrollIntoView({ block: "nearest" });
  }

  function searched(search) {
    if (!State.get().search) view.zoomBeforeSearch = State.get().zoom;
    return { fn: "", ...reveal(matchesOf({ search }), view.zoomBeforeSearch) };
  }

  function showMatches() {
    byId("graph").classList.toggle("searching", Boolean(view.matches));
    let text = "";
    if (view.matches) {
      const { us, count } = view.selection.holding(view.matches, view.side);
      const amount = view.selection.waiting ? Page.duration(us) : Page.samples(count);
      text = count ? `${percent(view.selection.share(us, view.side))} · ${amount}` : "No match";
    }
    byId("matches").textContent = text;
  }

  function showHeader() {
    const all = new view.profile.Selection(() => true, false, Switches.classes());
    const heading = isDiff ? "Differential flame graph" : "Flame graph";
    Page.showRun(data.views[0].run, heading, [...Switches.facts(), Page.samples(all.count[0])]);
    let notice = Switches.whyEmpty();
    if (isDiff) {
      const { run } = data.baselines[0];
      const name = `Baseline: ${data.baselineName}`;
      const facts = [name, run.command, ...Page.runFacts(run), Page.samples(all.count[1])];
      Page.showFacts(byId("baseline"), facts);
      if (run.empty) notice ||= `The baseline is empty, so everything shows as new. ${run.empty}.`;
    }
    Page.notify(notice);
  }

  function select() {
    const at = Switches.view();
    profiles[at] ??= Profile(sidesOf(at));
    view.profile = profiles[at];
    const { accepts, waiting } = view.choice;
    const selection = new view.profile.Selection(accepts, Boolean(waiting), Switches.classes());
    const sums = selection.byFunction();
    const change = ({ total }) => selection.share(total[0], 0) - selection.share(total[1], 1);
    const larger = (most, sum) => Math.max(most, Math.abs(change(sum)));
    const largestChange = sums.reduce(larger, FULL_COLOUR_CHANGE);
    Object.assign(view, { selection, largestChange, root: null });
    const origins = new Set(sums.map((sum) => sum.fn.origin));
    const keys = Object.keys(LEGEND).filter((key) => isDiff || origins.has(key));
    const swatch = (key) =>
      make("li", { className: "swatch", "--fill": `var(--${key})` }, LEGEND[key]);
    fill(byId("legend"), keys.map(swatch));
    fill(byId("tables"), Rankings[isDiff ? "comparisons" : "hottest"](selection, sums, pick));
    showHeader();
  }

  function render(state) {
    const key = `${state.thread} ${Switches.view()} ${Switches.classes()}`;
    view.choice = choices[state.thread] ?? choices[0];
    view.side = Number(isDiff && state.side === "1");
    if (key !== view.key) select();
    view.key = key;
    const inverted = State.isOn("invert");
    if (view.root?.inverted !== inverted) {
      view.root = new view.profile.Box(view.selection, inverted);
    }
    view.matches = matchesOf(state);
    showMatches();
    Details.hideTooltip();
    const focus = boxAt(state.zoom);
    byId("reset").disabled = !focus.parent;
    Graph.show({ ...HANDLERS, focus, chosen: state.at ? boxAt(state.at) : focus, side: view.side });
  }

  const zoomTo = (box) => State.set({ zoom: pathOf(box), at: "" });
  const HANDLERS = {
    decorate,
    titleOf,
    onZoom: zoomTo,
    onChosen: (box) => Details.showPanel(box, titleOf(box)),
    onPointed: (box, event) =>
      box ? Details.showTooltip(box, titleOf(box), event) : Details.hideTooltip(),
  };

  const option = ({ label }, at) => make("option", { value: at || "" }, printable(label));
  fill(byId("thread"), choices.map(option));
  byId("side").hidden = !isDiff;
  Switches.bind({ zoom: "", at: "", fn: "" });
  State.bindMenu("thread");
  State.bindMenu("side");
  State.bindButton("invert", false, { zoom: "", at: "" });
  State.bindSearch(searched);
  byId("reset").addEventListener("click", () => zoomTo(view.root));
  addEventListener("keydown", ({ key, target }) => {
    const inSearch = target === byId("search");
    if (key === "Escape" && !inSearch) zoomTo(view.root);
    if (key === "Enter" && inSearch) byId("graph").querySelector(".chosen").focus();
  });
  State.start(render);
})();
