// One file of the heatmap: its source with each line's samples, and the details of one line.
(() => {
  const { data, byId, make, faint, count, percent, printable, row } = Page;
  const CONTEXT_LINES = 3;
  const LISTED_CALLS = 50;
  const waits = data.views[0].waitingUs > 0;
  const texts = data.text ? data.text.replace(/\n$/, "").split("\n") : [];
  // These follow the switches.
  let heatOf, instructionsOf, callersOf, calleesOf, numbers;
  const drawn = {};

  function groupByLine(items) {
    const groups = new Map();
    items.sort((left, right) => right.totalUs - left.totalUs || right.waitingUs - left.waitingUs);
    for (const item of items) {
      if (!groups.has(item.line)) groups.set(item.line, []);
      groups.get(item.line).push(item);
    }
    return groups;
  }

  function isNearHeat(number) {
    for (let step = -CONTEXT_LINES; step <= CONTEXT_LINES; step++) {
      if (heatOf.has(number + step)) return true;
    }
    return false;
  }

  const markedLine = (number, item) => Page.markedLine(texts[number - 1] ?? "", item?.instruction);

  function sourceRow(number) {
    const heat = heatOf.get(number);
    const cells = [
      heat?.self ? count(heat.self) : "",
      heat?.total ? count(heat.total) : "",
      heat?.total ? percent(Heat.share(heat.totalUs)) : "",
      ...(waits ? [heat?.waitingUs ? Page.duration(heat.waitingUs) : ""] : []),
      faint(number || "?"),
      make("td", { className: "text" }, ...markedLine(number, instructionsOf.get(number)?.[0])),
    ];
    const fields = { id: `L${number}` };
    const onclick = () => State.set({ line: number }, true);
    if (heat) Object.assign(fields, { className: "warm", tabIndex: -1, onclick });
    else if (!isNearHeat(number)) fields.className = "far";
    return row(cells, fields);
  }

  function paint(measure) {
    const most = [...heatOf.values()].reduce((found, line) => Math.max(found, line[measure]), 0);
    const marks = [];
    numbers.forEach((number, at) => {
      const heat = heatOf.get(number);
      if (!heat) return;
      const warmth = heat[measure] ? 0.08 + 0.6 * Math.sqrt(heat[measure] / most) : 0;
      byId(`L${number}`).style.setProperty("--warmth", warmth);
      const mark = make("div", { className: "warm", title: `Line ${number}` });
      mark.onclick = () => State.set({ line: number });
      mark.style.cssText = `top:${(99 * at) / numbers.length}%;--warmth:${1.5 * warmth}`;
      marks.push(mark);
    });
    Page.fill(byId("overview"), marks);
  }

  const amountHeadings = waits ? ["Samples", "Waited"] : ["Samples"];
  const amounts = (item) => [count(item.total), ...(waits ? [Page.duration(item.waitingUs)] : [])];

  function section(id, heading, column, rows) {
    if (!rows.length) return null;
    const table = Page.table([column, ...amountHeadings], rows);
    return make("section", { id }, make("h3", {}, heading), table);
  }

  function callRows(calls = []) {
    const listed = calls.slice(0, LISTED_CALLS);
    const rows = listed.map((call) => row([Heat.placeCell(call.place), ...amounts(call)]));
    const rest = calls.length - listed.length;
    return rest ? [...rows, row([faint(`and ${rest} more`)])] : rows;
  }

  // Pointing at or moving to an instruction marks its span in the source.
  function instructionRow(item) {
    const [, span] = markedLine(item.line, item);
    const text = span?.textContent ?? "";
    const name = make("td", { title: text }, printable(item.instruction.opcode), " ", faint(text));
    const onmouseenter = () =>
      byId(`L${item.line}`).lastChild.replaceChildren(...markedLine(item.line, item));
    return row([name, ...amounts(item)], { onmouseenter, onfocus: onmouseenter, tabIndex: 0 });
  }

  function describe(label, samples, us) {
    const figures = [Page.samples(samples), Page.duration(us), percent(Heat.share(us))];
    return make("p", {}, `${label}: ${figures.join(" · ")}`);
  }

  function showDetail(number) {
    const heat = heatOf.get(number);
    const instructions = (instructionsOf.get(number) ?? []).map(instructionRow);
    const parts = [
      make("h2", {}, number ? `Line ${number}` : "Unknown line"),
      describe("Self", heat.self, heat.selfUs),
      describe("Total", heat.total, heat.totalUs),
      section("callers", "Called from", "Line", callRows(callersOf.get(number))),
      section("callees", "Calls", "Line", callRows(calleesOf.get(number))),
      section("instructions", "Instructions", "Opcode", instructions),
    ];
    Page.fill(byId("detail"), parts.filter(Boolean));
    const [before, now] = [document.querySelector(".chosen"), byId(`L${number}`)];
    before?.classList.remove("chosen");
    before?.setAttribute("tabindex", -1);
    now.classList.add("chosen");
    now.tabIndex = 0;
    if (now !== document.activeElement) now.scrollIntoView({ block: "nearest" });
  }

  function explainSource() {
    if (data.missing !== undefined) {
      return `${Page.sourceNote(data)} The sampled lines are listed by number.`;
    }
    if (numbers.at(-1) > Math.max(1, texts.length)) {
      return "Some sampled lines lie past the end of this file: it has changed since it ran.";
    }
    return Page.sourceNote(data);
  }

  function showSource() {
    const [view, all] = [Heat.view(), Heat.recount()];
    heatOf = new Map(Heat.warm(view.lines).map((line) => [line.line, line]));
    const lists = [view.instructions, view.callers, view.callees];
    [instructionsOf, callersOf, calleesOf] = lists.map((list) => groupByLine(Heat.warm(list)));
    // Sampled lines are listed even where the source does not reach.
    numbers = [...new Set([...texts.map((_, at) => at + 1), ...heatOf.keys()])];
    numbers.sort((left, right) => left - right);
    const { self, total } = Heat.counted(view);
    Page.showRun(view.run, Page.shortName(data.path), [
      ...Switches.facts(),
      `${count(self)} self and ${count(total)} total of ${Page.samples(all.total)}`,
    ]);
    const none = heatOf.size ? "" : "No sample of this file passes these switches.";
    Page.notify(`${explainSource()} ${none}`.trim());
    const headings = ["Self", "Total", "Share", ...(waits ? ["Tasks waited"] : []), "Line", ""];
    Page.fillTable(byId("source"), headings, numbers.map(sourceRow));
    byId("index").href = `index.html${State.address(Switches.carried())}`;
  }

  // The line in the address, or else the hottest.
  function chosenLine() {
    const asked = Number(State.get().line);
    const hotter = (a, b) => b.selfUs - a.selfUs || b.totalUs - a.totalUs;
    return heatOf.has(asked) ? asked : [...heatOf.values()].sort(hotter)[0]?.line;
  }

  function render(state) {
    const switches = `${Switches.view()} ${Switches.classes()}`;
    const measure = ["selfUs", "waitingUs"].includes(state.measure) ? state.measure : "totalUs";
    if (drawn.switches !== switches) showSource();
    if (drawn.switches !== switches || drawn.measure !== measure) paint(measure);
    Object.assign(drawn, { switches, measure });
    byId("source").classList.toggle("folded", State.isOn("fold"));
    if (heatOf.size) showDetail(chosenLine());
    else Page.fill(byId("detail"), []);
  }

  // From one sampled line to the next.
  byId("source").addEventListener("keydown", (event) => {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const sampled = numbers.filter((number) => heatOf.has(number));
    const line = sampled[sampled.indexOf(chosenLine()) + step];
    if (line === undefined) return;
    event.preventDefault();
    State.set({ line }, true);
    byId(`L${line}`).focus();
  });
  byId("path").textContent = printable(data.path);
  if (waits) byId("measure").append(make("option", { value: "waitingUs" }, "Colour by waiting"));
  Switches.bind();
  State.bindMenu("measure");
  State.bindButton("fold");
  State.start(render);
})();
