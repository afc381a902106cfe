// What the reader has chosen. It lives in the address, so Back, a reload and a copied link keep it.
// Controls only change the state, and a page draws itself, controls included, from it alone.
globalThis.State = (() => {
  const { byId } = Page;
  const read = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const controls = [];
  let values = read();
  let render;

  function address(fields) {
    const given = Object.entries(fields).filter(([, value]) => value !== "" && value !== undefined);
    return `#${new URLSearchParams(given)}`;
  }

  function show() {
    render(values);
    for (const update of controls) update();
  }

  // With `quietly`, Back passes over the change.
  function set(changes, quietly = false) {
    const next = address({ ...values, ...changes });
    if (next !== address(values)) history[quietly ? "replaceState" : "pushState"](null, "", next);
    values = read();
    show();
  }

  const isOn = (name, byDefault = false) => (name in values ? values[name] === "1" : byDefault);

  // Each of these ties the element of that id to the field of that name. `also` is set with it.
  function bindButton(name, byDefault = false, also = {}) {
    byId(name).addEventListener("click", () => {
      const next = !isOn(name, byDefault);
      set({ [name]: next === byDefault ? "" : Number(next), ...also });
    });
    controls.push(() => byId(name).setAttribute("aria-pressed", isOn(name, byDefault)));
  }

  function bindMenu(name) {
    const menu = byId(name);
    menu.addEventListener("change", () => set({ [name]: menu.value }));
    controls.push(() => {
      menu.value = values[name] ?? "";
      menu.selectedIndex = Math.max(0, menu.selectedIndex);
    });
  }

  // `also(text)` gives more changes. A search is one step of the history, however it was typed.
  function bindSearch(also = () => ({})) {
    const input = byId("search");
    input.addEventListener("input", () => {
      set({ search: input.value, ...also(input.value) }, Boolean(values.search && input.value));
    });
    controls.push(() => {
      if (input.value !== (values.search ?? "")) input.value = values.search ?? "";
    });
  }

  function start(draw) {
    render = draw;
    addEventListener("hashchange", () => {
      values = read();
      show();
    });
    addEventListener("pageshow", () => {
      for (const update of controls) update();
    });
    show();
  }

  return { address, bindButton, bindMenu, bindSearch, get: () => values, isOn, set, start };
})();
