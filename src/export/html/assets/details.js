// What the flame graph says of a box: its figures, and its source lines. The panel has the chosen
// box, and the tooltip the one under the mouse.
globalThis.Details = (() => {
  const { make, faint, percent, printable, duration, row } = Page;
  const SHOWN_LINES = 10;
  const SHOWN_OPCODES = 3;
  const MARGIN_PX = 14;
  const tooltip = Page.byId("tooltip");
  let described = null;

  function points(change) {
    return `${change < 0 ? "−" : "+"}${Math.abs(100 * change).toFixed(1)}`;
  }

  function figures(box, side) {
    const parts = [percent(box.share(side)), duration(box.us[side])];
    if (!box.selection.waiting) parts.push(Page.samples(box.count[side]));
    const selfUs = box.parent && box.selfUs(side);
    if (selfUs) parts.push(`self ${percent(box.selection.share(selfUs, side))}`);
    return parts.join(" · ");
  }

  function comparison(box) {
    let verdict = `${points(box.share(0) - box.share(1))} points`;
    if (!box.count[0]) verdict = "Vanished";
    if (!box.count[1]) verdict = "New";
    return [
      make("div", {}, `This run: ${figures(box, 0)}`),
      make("div", {}, `Baseline: ${figures(box, 1)}`),
      make("strong", {}, verdict),
    ];
  }

  function lineRows(box, line, text) {
    const hottest = [...line.instructions].sort((left, right) => right[1] - left[1]);
    const code = make("code", {}, ...Page.markedLine(text ?? "", hottest[0]?.[0]));
    const rows = [
      row([Page.shareCell(Page.ratio(line.us, box.us[0])), faint(line.number || "?"), code]),
    ];
    const opcodes = hottest
      .slice(0, SHOWN_OPCODES)
      .map(([{ opcode }, us]) => `${printable(opcode)} ${percent(Page.ratio(us, box.us[0]))}`);
    if (opcodes.length) rows.push(row(["", "", faint(opcodes.join(" · "))]));
    return rows;
  }

  function source(box) {
    const { file, line: definition } = box.fn;
    const lines = box.byLine().sort((left, right) => right.us - left.us);
    const shown = lines.slice(0, SHOWN_LINES).sort((left, right) => left.number - right.number);
    const rows = shown.flatMap((line) => lineRows(box, line, file.lines?.[line.number]));
    const heading = file.lines?.[definition];
    if (heading && definition < shown[0]?.number && box.fn.name !== "<module>") {
      rows.unshift(row(["", faint(definition), make("code", {}, printable(heading))]));
    }
    if (lines.length > shown.length) {
      rows.push(row(["", "", faint(`and ${lines.length - shown.length} more lines`)]));
    }
    const listing = make("div", { className: "lines" }, make("table", {}, ...rows));
    return [listing, make("div", { className: "caution" }, Page.sourceNote(file))];
  }

  function describe(element, box, title) {
    const file = box.fn?.file;
    const place = file
      ? printable(file.path) + (box.fn.line > 0 ? `:${box.fn.line}` : "")
      : printable(box.fn?.module ?? "");
    element.replaceChildren(
      make("strong", {}, title),
      make("div", {}, faint(place)),
      ...(Page.data.baselines ? comparison(box) : [make("div", {}, figures(box, 0))]),
      ...(file ? source(box) : []),
    );
  }

  function showTooltip(box, title, { clientX: x, clientY: y }) {
    if (box !== described) describe(tooltip, box, title);
    described = box;
    tooltip.hidden = false;
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const top = y + MARGIN_PX + height < innerHeight ? y + MARGIN_PX : y - MARGIN_PX - height;
    tooltip.style.left = `${Math.max(0, Math.min(x + MARGIN_PX, innerWidth - width - MARGIN_PX))}px`;
    tooltip.style.top = `${Math.max(0, top)}px`;
  }

  function hideTooltip() {
    tooltip.hidden = true;
  }

  const showPanel = (box, title) => describe(Page.byId("panel"), box, title);

  return { hideTooltip, points, showPanel, showTooltip };
})();
