// The heatmap's first page: the files by cost, and the hottest lines of all.
(() => {
  const { byId, make, faint, count, printable, row } = Page;
  const HOTTEST_LINES = 15;
  const share = (us) => Page.shareCell(Heat.share(us));
  const COLUMNS = [
    { heading: "File", key: "path", cell: fileCell },
    { heading: "Self samples", key: "self", cell: (file) => count(file.self) },
    { heading: "Self", key: "selfUs", cell: (file) => share(file.selfUs) },
    { heading: "Total samples", key: "total", cell: (file) => count(file.total) },
    { heading: "Total", key: "totalUs", cell: (file) => share(file.totalUs) },
  ];
  if (Page.data.views[0].all.waitingUs) {
    const cell = (file) => (file.waitingUs ? Page.duration(file.waitingUs) : "");
    COLUMNS.push({ heading: "Tasks waited", key: "waitingUs", cell });
  }

  function fileCell(file) {
    const path = printable(file.path);
    const name = Page.shortName(path);
    const link = make(
      "a",
      { href: Heat.linkTo(file.page), className: "swatch", "--fill": `var(--${file.origin})` },
      name || path,
    );
    return make("td", { title: path }, link, " ", faint(path.slice(0, -name.length)));
  }

  function headingCell({ heading, key }, sortKey) {
    const onclick = () => {
      State.set({ sort: key });
      byId(`sort-${key}`).focus();
    };
    const button = make("button", { id: `sort-${key}`, className: "plain", onclick }, heading);
    const ariaSort = key === "path" ? "ascending" : "descending";
    return make("th", key === sortKey ? { ariaSort } : {}, button);
  }

  function showFiles({ search = "", sort }) {
    const key = COLUMNS.some((column) => column.key === sort) ? sort : "selfUs";
    const compare = (left, right) =>
      key === "path"
        ? left.path.localeCompare(right.path)
        : right[key] - left[key] || right.totalUs - left.totalUs;
    const holds = (file) => file.path.toLowerCase().includes(search.trim().toLowerCase());
    const files = Heat.warm(Heat.view().files).filter(holds).sort(compare);
    const rows = files.map((file) => row(COLUMNS.map(({ cell }) => cell(file))));
    const headings = COLUMNS.map((column) => headingCell(column, key));
    Page.fillTable(byId("files"), headings, rows);
  }

  function showHottest() {
    const lines = Heat.warm(Heat.view().hottest).filter((line) => line.self);
    lines.sort((left, right) => right.selfUs - left.selfUs);
    const rows = lines
      .slice(0, HOTTEST_LINES)
      .map((line) => row([Heat.placeCell(line.place), count(line.self), share(line.selfUs)]));
    Page.fillTable(byId("hottest"), ["Line", "Self samples", "Self"], rows);
  }

  Switches.bind();
  State.bindSearch();
  State.start((state) => {
    const all = Heat.recount();
    Page.showRun(Heat.view().run, "Heatmap", [...Switches.facts(), Page.samples(all.total)]);
    Page.notify(Switches.whyEmpty());
    showFiles(state);
    showHottest();
  });
})();
