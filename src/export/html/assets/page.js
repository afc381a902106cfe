// What every page shares. Whatever comes from the data reaches the document as text alone.
globalThis.Page = (() => {
  const THEME_KEY = "tachyon-top-theme";
  const byId = (id) => document.getElementById(id);

  // `fields` are properties of the element; those that start with -- are CSS variables.
  function make(tag, fields = {}, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(fields)) {
      if (name.startsWith("--")) element.style.setProperty(name, value);
      else element[name] = value;
    }
    element.append(...children.filter((child) => child !== null));
    return element;
  }

  // Unlike replaceChildren(...list), it takes a list of any length.
  function fill(element, children) {
    const fragment = document.createDocumentFragment();
    for (const child of children) fragment.append(child);
    element.replaceChildren(fragment);
    return element;
  }

  // Control and direction-changing characters are spelled out, as in the terminal.
  function printable(text) {
    return text.replace(/[^\P{Cc}\t]|[\p{Bidi_Control}\u2028\u2029]/gu, (character) => {
      const code = character.charCodeAt(0).toString(16);
      return code.length <= 2 ? `\\x${code.padStart(2, "0")}` : `\\u${code.padStart(4, "0")}`;
    });
  }

  const COUNT_FORMAT = new Intl.NumberFormat("en-US");
  const count = (number) => COUNT_FORMAT.format(number);
  // In a graph of memory, microseconds and samples both stand for bytes.
  const weighsBytes = () => Page.data.views?.[0].run.weighsBytes;
  const samples = (number) =>
    `${count(number)} ${weighsBytes() ? "byte" : "sample"}${number === 1 ? "" : "s"}`;
  const ratio = (part, whole) => (whole ? part / whole : 0);
  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  const shortName = (path) => path.match(/([^/]+\/)?__init__\.py$|[^/]*$/)[0];
  const faint = (text) => make("span", { className: "faint" }, text);

  function duration(us) {
    if (weighsBytes()) return `${(us / 2 ** 20).toFixed(1)} MB`;
    if (us < 1e3) return `${Math.round(us)} µs`;
    if (us < 1e6) return `${(us / 1e3).toFixed(us < 1e4 ? 1 : 0)} ms`;
    return us < 1e8 ? `${(us / 1e6).toFixed(2)} s` : `${count(Math.round(us / 1e6))} s`;
  }

  const shareCell = (share) =>
    make("td", { className: "bar", "--share": percent(share) }, percent(share));

  // Each cell is an element or a text.
  function row(cells, fields = {}, tag = "td") {
    const wrap = (cell) => (cell instanceof HTMLTableCellElement ? cell : make(tag, {}, cell));
    return make("tr", fields, ...cells.map(wrap));
  }

  function fillTable(table, headings, rows) {
    table.replaceChildren(make("thead", {}, row(headings, {}, "th")), fill(make("tbody"), rows));
    return table;
  }

  const table = (headings, rows) =>
    fillTable(make("table", { className: "figures" }), headings, rows);

  // A source line, with an instruction's span marked. Its columns count bytes of UTF-8.
  function markedLine(text, instruction) {
    if (instruction?.from === undefined) return [printable(text)];
    const bytes = new TextEncoder().encode(text);
    const piece = (from, to) => printable(new TextDecoder().decode(bytes.subarray(from, to)));
    const from = instruction.from;
    const to = Math.max(from, instruction.to ?? bytes.length);
    return [piece(0, from), make("mark", {}, piece(from, to)), piece(to)];
  }

  // An empty text takes the notice away.
  function notify(text) {
    byId("notice").textContent = printable(text);
    byId("notice").hidden = !text;
  }

  // What the reader must know of a file's source, or "".
  function sourceNote({ missing, mayDiffer }) {
    if (missing !== undefined) return `No source: ${printable(missing)}.`;
    return mayDiffer ? "This file was changed after the program began: lines may not match." : "";
  }

  function runFacts(run) {
    return [
      run.pid && `PID ${run.pid}`,
      run.processes > 1 && `${run.processes} processes`,
      run.version && `Python ${run.version}`,
      run.intervalMs && `${count(Math.round(1000 / run.intervalMs))} Hz`,
      run.lengthMs && duration(run.lengthMs * 1000),
      run.startMs && new Date(run.startMs).toLocaleString(),
    ];
  }

  function showFacts(list, facts) {
    const item = (fact) => make("li", {}, printable(fact));
    fill(list, facts.filter(Boolean).map(item));
  }

  function showRun(run, heading, moreFacts) {
    document.title = printable([heading, run.command].filter(Boolean).join(" · "));
    byId("heading").textContent = printable(heading);
    byId("command").textContent = printable(run.command);
    showFacts(byId("facts"), [...runFacts(run), ...moreFacts]);
  }

  // Some browsers refuse storage to local files. The choice then lasts for the one page.
  function withStorage(action) {
    try {
      return action(localStorage);
    } catch {
      return null;
    }
  }

  function setTheme(theme) {
    document.documentElement.dataset.theme = theme;
    byId("theme").textContent = theme === "dark" ? "Light theme" : "Dark theme";
  }

  setTheme(
    withStorage((storage) => storage.getItem(THEME_KEY)) ??
      (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"),
  );
  byId("theme").addEventListener("click", () => {
    const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    setTheme(theme);
    withStorage((storage) => storage.setItem(THEME_KEY, theme));
  });
  addEventListener("keydown", (event) => {
    const search = byId("search");
    if (event.key !== "/" || !search || event.target === search) return;
    event.preventDefault();
    search.focus();
  });

  return {
    data: JSON.parse(byId("data").textContent),
    byId,
    count,
    duration,
    faint,
    fill,
    fillTable,
    make,
    markedLine,
    notify,
    percent,
    printable,
    ratio,
    row,
    runFacts,
    samples,
    shareCell,
    shortName,
    showFacts,
    showRun,
    sourceNote,
    table,
  };
})();
