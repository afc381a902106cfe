// One file of the heatmap: its source with each line's samples, and the details of one line.
(() => {
  const { data, byId, make, faint, count, percent, printable, row } = Page;
  const CONTEXT_LINES = 3;
  const LISTED_CALLS = 50;
  const waits = data.waitingUs > 0;
  const texts = data.text ? data.text.replace(/\n$/, "").split("\n") : [];
  const heatOf = new Map(data.lines.map((line) => [line.line, line]));
  const [instructionsOf, callersOf, calleesOf] = [
    data.instructions,
    data.callers,
    data.callees,
  ].map(groupByLine);
  // Sampled lines are listed even where the source does not reach.
  const numbers = [...new Set([...texts.map((_, at) => at + 1), ...heatOf.keys()])];
  numbers.sort((left, right) => left - right);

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
    if (heat) Object.assign(fields, { className: "warm", onclick: () => visit(number) });
    else if (!isNearHeat(number)) fields.className = "far";
    return row(cells, fields);
  }

  function paint() {
    const measure = byId("measure").value;
    const most = data.lines.reduce((found, line) => Math.max(found, line[measure]), 0);
    const marks = [];
    numbers.forEach((number, at) => {
      const heat = heatOf.get(number);
      if (!heat) return;
      const warmth = heat[measure] ? 0.08 + 0.6 * Math.sqrt(heat[measure] / most) : 0;
      byId(`L${number}`).style.setProperty("--warmth", warmth);
      const mark = make("a", { href: `#L${number}`, className: "warm", title: `Line ${number}` });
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

  // Pointing at an instruction marks its span in the source.
  function instructionRow(item) {
    const [, span] = markedLine(item.line, item);
    const text = span?.textContent ?? "";
    const name = make("td", { title: text }, printable(item.instruction.opcode), " ", faint(text));
    const onmouseenter = () =>
      byId(`L${item.line}`).lastChild.replaceChildren(...markedLine(item.line, item));
    return row([name, ...amounts(item)], { onmouseenter });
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
    document.querySelector(".chosen")?.classList.remove("chosen");
    byId(`L${number}`).classList.add("chosen");
  }

  // Unlike a link, it does not scroll.
  function visit(number) {
    history.replaceState(null, "", `#L${number}`);
    showDetail(number);
  }

  // Opens the line in the address, or else the hottest.
  function arrive() {
    const asked = Number.parseInt(location.hash.slice(2), 10);
    const hottest = [...data.lines].sort((a, b) => b.selfUs - a.selfUs || b.totalUs - a.totalUs)[0];
    const number = heatOf.has(asked) ? asked : hottest?.line;
    if (number === undefined) return;
    showDetail(number);
    byId(`L${number}`).scrollIntoView({ block: "nearest" });
  }

  function explainSource() {
    if (data.missing !== undefined) {
      Page.notify(`No source: ${data.missing}. The sampled lines are listed by number.`);
    } else if (numbers.at(-1) > Math.max(1, texts.length)) {
      Page.notify("Some sampled lines lie past the end of this file: it has changed since it ran.");
    }
  }

  Page.showRun(data.run, Page.shortName(data.path), [
    `${count(data.self)} self and ${count(data.total)} total of ${Page.samples(data.all.total)}`,
  ]);
  byId("path").textContent = printable(data.path);
  explainSource();
  const headings = ["Self", "Total", "Share", ...(waits ? ["Tasks waited"] : []), "Line", ""];
  Page.fillTable(byId("source"), headings, numbers.map(sourceRow));
  if (waits) byId("measure").append(make("option", { value: "waitingUs" }, "Colour by waiting"));
  byId("measure").addEventListener("change", paint);
  Page.toggle(byId("fold"), (pressed) => byId("source").classList.toggle("folded", pressed));
  addEventListener("hashchange", arrive);
  paint();
  arrive();
})();
