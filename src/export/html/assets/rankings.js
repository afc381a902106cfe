// The tables of functions beside the flame graph.
globalThis.Rankings = (() => {
  const { make, faint, percent, printable, row } = Page;
  const FIRST_ROWS = 30;
  const FIRST_COMPARED_ROWS = 10; // three tables share the room
  const SMALLEST_CHANGE = 0.0005;

  function functionRow({ fn }, cells, pick) {
    const path = printable(fn.file?.path ?? "");
    const fields = { className: "swatch plain", "--fill": `var(--${fn.origin})`, type: "button" };
    const name = make("button", fields, fn.name);
    const label = make("td", { title: `${fn.name}\n${path}` }, name, " ");
    label.append(faint(Page.shortName(path)));
    return row([label, ...cells], { onclick: () => pick(fn) });
  }

  // The functions with the highest positive `score`.
  function ranking({ sums, pick, limit }, id, heading, columns, score, cells) {
    const best = sums.filter((sum) => score(sum) > 0).sort((a, b) => score(b) - score(a));
    const rowsOf = (list) => list.map((sum) => functionRow(sum, cells(sum), pick));
    const headings = ["Function", ...columns];
    const body = best.length ? Page.table(headings, rowsOf(best.slice(0, limit))) : faint("None");
    const more = make("button", { className: "more", type: "button" }, `Show all ${best.length}`);
    more.onclick = () => {
      Page.fillTable(body, headings, rowsOf(best));
      body.querySelectorAll("button")[limit].focus();
      more.remove();
    };
    return make("section", { id }, make("h2", {}, heading), body, best[limit] ? more : null);
  }

  // `pick(fn)` is told of the row that was chosen.
  function comparisons(selection, sums, pick) {
    const list = { sums, pick, limit: FIRST_COMPARED_ROWS };
    const share = (us, side) => selection.share(us[side], side);
    const change = (sum) => share(sum.self, 0) - share(sum.self, 1);
    const columns = ["Before", "Now", "Change"];
    const cells = (sum) => [
      sum.total[1] ? percent(share(sum.self, 1)) : "new",
      percent(share(sum.self, 0)),
      Details.points(change(sum)),
    ];
    const growth = (sum) => change(sum) - SMALLEST_CHANGE;
    const loss = (sum) => (sum.total[0] ? -change(sum) - SMALLEST_CHANGE : 0);
    const lost = (sum) => (sum.total[0] ? 0 : share(sum.total, 1));
    return [
      ranking(list, "grew", "Grew, by self share", columns, growth, cells),
      ranking(list, "shrank", "Shrank, by self share", columns, loss, cells),
      ranking(list, "vanished", "Vanished", ["Total before"], lost, (sum) => [percent(lost(sum))]),
    ];
  }

  function hottest(selection, sums, pick) {
    const share = (us) => selection.share(us[0], 0);
    const cells = (sum) => [Page.shareCell(share(sum.self)), percent(share(sum.total))];
    const list = { sums, pick, limit: FIRST_ROWS };
    const self = (sum) => sum.self[0];
    return [ranking(list, "hottest", "Hottest functions", ["Self", "Total"], self, cells)];
  }

  return { comparisons, hottest };
})();
