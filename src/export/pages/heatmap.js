// What the heatmap's two kinds of page share.
globalThis.Heat = (() => {
  const { make, printable } = Page;
  const pageOf = (number) => `file_${number}.html`;

  // A link to a line of any file. A synthetic frame has only a name.
  function placeCell({ name, page, file, line }) {
    const title = printable(name);
    if (page === undefined) return make("td", { title }, title);
    const link = make("a", { href: `${pageOf(page)}#L${line}` }, title);
    return make("td", { title }, link, " ", Page.faint(`${printable(file)}:${line || "?"}`));
  }

  return { pageOf, placeCell, share: (us) => Page.ratio(us, Page.data.all.totalUs) };
})();
