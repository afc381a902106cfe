// What the heatmap's two kinds of page share.
globalThis.Heat = (() => {
  const { make, printable } = Page;
  const linkTo = (page, line) =>
    `file_${page}.html${State.address({ ...Switches.carried(), line })}`;

  // A link to a line of any file. A synthetic frame has only a name.
  function placeCell({ name, page, file, line }) {
    const title = printable(name);
    if (page === undefined) return make("td", { title }, title);
    const link = make("a", { href: linkTo(page, line) }, title);
    return make("td", { title }, link, " ", Page.faint(`${printable(file)}:${line || "?"}`));
  }

  // The item with its figures summed over the classes of samples that count. Its `heat` has, for
  // each class that it has samples of, [class, self, selfUs, total, totalUs].
  function counted(item) {
    const classes = Switches.classes();
    const parts = item.heat.filter(([at]) => classes.includes(at));
    const [self, selfUs, total, totalUs] = [1, 2, 3, 4].map((at) =>
      parts.reduce((sum, part) => sum + part[at], 0),
    );
    const waitingUs = Switches.cpuOnly() ? 0 : (item.waitingUs ?? 0);
    return { ...item, self, selfUs, total, totalUs, waitingUs };
  }

  const warm = (items = []) => items.map(counted).filter((item) => item.total || item.waitingUs);
  const view = () => Page.data.views[Switches.view()];
  let all;

  // Call it whenever the switches have changed.
  function recount() {
    all = counted(view().all);
    return all;
  }

  const share = (us) => Page.ratio(us, all.totalUs);
  return { counted, linkTo, placeCell, recount, share, view, warm };
})();
