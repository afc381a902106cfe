// The switches that every page shares with the live view: CPU or wall time, idle time, own code.
// Each sample is in one of four classes, by whether it was on a CPU and whether it was idle.
globalThis.Switches = (() => {
  const { byId, data } = Page;
  const [ON_CPU, IDLE] = [1, 2];
  const CLASSES = [0, 1, 2, 3];
  const { run } = data.views[0];
  const usOf = (test) => CLASSES.filter(test).reduce((sum, at) => sum + run.classUs[at], 0);
  const offersCpu = run.mode === "wall" && run.knowsCpu;
  const offersOwn = data.views.length > 1;
  const idleByDefault = !usOf((at) => !(at & IDLE));

  const cpuOnly = () => offersCpu && State.get().time === "cpu";
  const withIdle = () => State.isOn("idle", idleByDefault);
  const counts = (at) => (!cpuOnly() || at & ON_CPU) && (withIdle() || !(at & IDLE));

  // `changes` are made when the own code is switched, whose functions have other numbers.
  function bind(changes = {}) {
    byId("time").hidden = !offersCpu;
    byId("idle").hidden = !usOf((at) => at & IDLE);
    byId("own").hidden = !offersOwn;
    State.bindMenu("time");
    State.bindButton("idle", idleByDefault);
    State.bindButton("own", data.opensOwn, changes);
  }

  // For the header: what is counted.
  function facts() {
    if (run.weighsBytes)
      return ["pages that each line was first to touch, and that are still held"];
    const inMode = (at) => !cpuOnly() || at & ON_CPU;
    const idleUs = usOf((at) => inMode(at) && at & IDLE);
    const share = Page.percent(Page.ratio(idleUs, usOf(inMode)));
    return [
      `${cpuOnly() ? "cpu" : run.mode} mode`,
      idleUs && `${share} idle, ${withIdle() ? "included" : "left out"}`,
    ];
  }

  function whyEmpty() {
    if (run.empty) return `${run.empty}.`;
    return usOf(counts) ? "" : "No samples pass these switches.";
  }

  // The part of the state that a link to another page takes along.
  function carried() {
    const { time, idle, own } = State.get();
    return { time, idle, own };
  }

  return {
    bind,
    carried,
    classes: () => CLASSES.filter(counts),
    cpuOnly,
    facts,
    view: () => Number(offersOwn && State.isOn("own", data.opensOwn)),
    whyEmpty,
  };
})();
