// The heatmap's first page: the files by cost, and the hottest lines of all.
(() => {
  const { data, byId, make, faint, count, printable, row } = Page;
  const share = (us) => Page.shareCell(Heat.share(us));
  const COLUMNS = [
    { heading: "File", key: "path", cell: fileCell },
    { heading: "Self samples", key: "self", cell: (file) => count(file.self) },
    { heading: "Self", key: "selfUs", cell: (file) => share(file.selfUs) },
    { heading: "Total samples", key: "total", cell: (file) => count(file.total) },
    { heading: "Total", key: "totalUs", cell: (file) => share(file.totalUs) },
  ];
  if (data.all.waitingUs) {
    const cell = (file) => (file.waitingUs ? Page.duration(file.waitingUs) : "");
    COLUMNS.push({ heading: "Tasks waited", key: "waitingUs", cell });
  }
  let sortKey = "selfUs";

  function fileCell(file) {
    const path = printable(file.path);
    const name = Page.shortName(path);
    const link = make(
      "a",
      { href: Heat.pageOf(file.page), className: "swatch", "--fill": `var(--${file.origin})` },
      name || path,
    );
    return make("td", { title: path }, link, " ", faint(path.slice(0, -name.length)));
  }

  function compare(left, right) {
    if (sortKey === "path") return left.path.localeCompare(right.path);
    return right[sortKey] - left[sortKey] || right.totalUs - left.totalUs;
  }

  function headingCell({ heading, key }) {
    const onclick = () => {
      sortKey = key;
      showFiles();
    };
    const ariaSort = key === "path" ? "ascending" : "descending";
    return make("th", key === sortKey ? { onclick, ariaSort } : { onclick }, heading);
  }

  function showFiles() {
    const text = byId("search").value.trim().toLowerCase();
    const files = data.files.filter((file) => file.path.toLowerCase().includes(text)).sort(compare);
    const rows = files.map((file) => row(COLUMNS.map(({ cell }) => cell(file))));
    Page.fillTable(byId("files"), COLUMNS.map(headingCell), rows);
  }

  Page.showRun(data.run, "Heatmap", [Page.samples(data.all.total)]);
  byId("search").addEventListener("input", showFiles);
  showFiles();
  Page.fillTable(
    byId("hottest"),
    ["Line", "Self samples", "Self"],
    data.hottest.map((line) =>
      row([Heat.placeCell(line.place), count(line.self), share(line.selfUs)]),
    ),
  );
})();
