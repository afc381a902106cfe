// The flame graph's figures. `sides` is one profile, or two: side 0 is this run and side 1 the
// baseline. Their stacks are kept in one table, and their functions are matched.
globalThis.Profile = (sides) => {
  const isDiff = sides.length > 1;

  const stackCount = sides.reduce((sum, side) => sum + side.stacks.length / 2, 0);
  const baselineRoot = sides[0].stacks.length / 2;
  const roots = isDiff ? [0, baselineRoot] : [0];
  const sideOf = (stack) => (stack < baselineRoot ? 0 : 1);
  const isRoot = (stack) => stack === 0 || stack === baselineRoot;
  const parentOf = new Int32Array(stackCount);
  const functionOf = new Int32Array(stackCount);
  const firstChild = new Int32Array(stackCount); // 0 for none, as for the next sibling
  const nextSibling = new Int32Array(stackCount);
  const functions = [];

  function sharedEnding(left, right) {
    const [lefts, rights] = [left, right].map((path) => path.split("/").reverse());
    const differs = lefts.findIndex((part, at) => part !== rights[at]);
    return differs < 0 ? lefts.length + (lefts.length === rights.length) : differs;
  }

  // A release is often unpacked into a folder of its own. So a baseline's file stands for the file
  // of this run whose path ends most like its own, unless another of its files is more like that.
  function matchFiles() {
    const byName = new Map();
    for (const file of sides[0].files) {
      const name = Page.shortName(file.path);
      byName.set(name, [...(byName.get(name) ?? []), file]);
    }
    const pairs = sides[1].files.flatMap((old) =>
      (byName.get(Page.shortName(old.path)) ?? [])
        .filter((file) => file.origin === old.origin)
        .map((file) => ({ old, file, score: sharedEnding(old.path, file.path) })),
    );
    const taken = new Set();
    for (const { old, file } of pairs.sort((left, right) => right.score - left.score)) {
      if (old.current || taken.has(file)) continue;
      old.current = file;
      taken.add(file);
    }
  }

  // Returns the index in `functions` of each of the side's. Edits move definitions, so between two
  // runs the line is no part of a function's identity.
  function addFunctions(side, indexes) {
    return side.functions.map(([name, kind, fileIndex, line, module]) => {
      const file = side.files[fileIndex]?.current ?? side.files[fileIndex];
      const key = `${kind}\0${name}\0${file?.path ?? module}\0${isDiff ? "" : line}`;
      if (!indexes.has(key)) {
        indexes.set(key, functions.length);
        const origin = kind === "python" ? (file?.origin ?? "other") : kind;
        functions.push({
          number: functions.length,
          name: Page.printable(name),
          origin,
          file,
          line,
          module,
        });
      }
      return indexes.get(key);
    });
  }

  // Tachyon starts a script through runpy, and we do not. A comparison moves what runs beneath
  // those frames up to the root, or no path of the one run would be found in the other.
  const isLauncher = (fn) => fn.origin === "stdlib" && /[ /]runpy(>|\.py)$/.test(fn.file.path);

  function load() {
    if (isDiff) matchFiles();
    const indexes = new Map();
    sides.forEach((side, number) => {
      const mapped = addFunctions(side, indexes);
      const launchers = new Set([roots[number]]);
      for (let at = 1; at < side.stacks.length / 2; at++) {
        const stack = roots[number] + at;
        let parent = stack - side.stacks[2 * at];
        functionOf[stack] = mapped[side.frames[side.stacks[2 * at + 1]][0]];
        if (isDiff && launchers.has(parent)) {
          parent = roots[number];
          if (isLauncher(functions[functionOf[stack]])) launchers.add(stack);
        }
        parentOf[stack] = parent;
        nextSibling[stack] = firstChild[parent];
        firstChild[parent] = stack;
      }
    });
  }

  const amounts = () => ({ us: new Float64Array(stackCount), count: new Float64Array(stackCount) });

  // The samples of the threads that `accepts`, in some classes; or the time that their tasks waited.
  class Selection {
    constructor(accepts, waiting, classes) {
      this.waiting = waiting;
      this.self = amounts();
      sides.forEach((side, number) => {
        const accepted = side.threads.map(accepts);
        for (const [thread, stack, isWaiting, ofClass, count, us] of side.entries) {
          if (!accepted[thread] || Boolean(isWaiting) !== waiting) continue;
          if (!waiting && !classes.includes(ofClass)) continue;
          this.self.us[roots[number] + stack] += us;
          this.self.count[roots[number] + stack] += count;
        }
      });
      this.total = { us: this.self.us.slice(), count: this.self.count.slice() };
      for (let stack = stackCount - 1; stack > 0; stack--) {
        if (isRoot(stack)) continue;
        this.total.us[parentOf[stack]] += this.total.us[stack];
        this.total.count[parentOf[stack]] += this.total.count[stack];
      }
      this.us = roots.map((root) => this.total.us[root]);
      this.count = roots.map((root) => this.total.count[root]);
    }

    share(us, side) {
      return Page.ratio(us, this.us[side]);
    }

    // For each function that was seen, its self and total time on each side. Recursion counts once.
    byFunction() {
      const sums = functions.map((fn) => ({ fn, self: [0, 0], total: [0, 0], open: 0 }));
      for (const [side, root] of roots.entries()) {
        // A negative entry stands for leaving that stack.
        for (const pending = [root]; pending.length; ) {
          const stack = pending.pop();
          const sum = sums[functionOf[Math.abs(stack)]];
          if (stack < 0) {
            sum.open--;
            continue;
          }
          if (stack !== root) {
            // In the view of own code, a library's time is its caller's own.
            const isCharged = sum.fn.origin === "library" && parentOf[stack] !== root;
            sums[functionOf[isCharged ? parentOf[stack] : stack]].self[side] += this.self.us[stack];
            if (sum.open++ === 0) sum.total[side] += this.total.us[stack];
            pending.push(-stack);
          }
          for (let child = firstChild[stack]; child; child = nextSibling[child]) {
            if (this.total.count[child]) pending.push(child);
          }
        }
      }
      return sums.filter((sum) => sum.total[0] || sum.total[1]);
    }

    // The samples of one side that hold any of a set of functions.
    holding(wanted, side) {
      const isWanted = functions.map((fn) => wanted.has(fn));
      const holds = new Uint8Array(stackCount);
      const found = { us: 0, count: 0 };
      for (let stack = roots[side] + 1; stack < (roots[side + 1] ?? stackCount); stack++) {
        holds[stack] = holds[parentOf[stack]] || isWanted[functionOf[stack]];
        if (!holds[stack]) continue;
        found.us += this.self.us[stack];
        found.count += this.self.count[stack];
      }
      return found;
    }

    // The numbers of the functions on the way to the widest box of any of them, or null.
    widestPath(wanted, side, inverted) {
      const { us } = inverted ? this.self : this.total;
      const nearest = new Int32Array(stackCount); // the innermost match of each stack
      let best = 0;
      for (let stack = roots[side] + 1; stack < (roots[side + 1] ?? stackCount); stack++) {
        const inherited = inverted ? nearest[parentOf[stack]] : 0;
        nearest[stack] = wanted.has(functions[functionOf[stack]]) ? stack : inherited;
        if (nearest[stack] && us[stack] > (best ? us[best] : 0)) best = stack;
      }
      const path = [];
      const end = inverted ? parentOf[nearest[best]] : roots[side];
      for (let stack = best; best && stack !== end; stack = parentOf[stack]) {
        path.push(functionOf[stack]);
      }
      if (!inverted) path.reverse();
      return best ? path : null;
    }
  }

  // A box of the graph: the stacks that share a path of functions, from the root or, inverted, from
  // the leaf. Its children are found when first asked for, so only what is drawn is ever built.
  class Box {
    constructor(selection, inverted, parent = null, fn = null) {
      this.selection = selection;
      this.inverted = inverted;
      this.parent = parent;
      this.depth = parent ? parent.depth + 1 : 0;
      this.fn = fn;
      this.stacks = [];
      this.leaves = []; // inverted: for each of `stacks`, the whole stack that it is a part of
      this.us = parent ? [0, 0] : selection.us;
      this.count = parent ? [0, 0] : selection.count;
      this.found = null;
    }

    share(side) {
      return this.selection.share(this.us[side], side);
    }

    selfUs(side) {
      if (this.inverted) return this.parent?.parent === null ? this.us[side] : null;
      const own = this.stacks.filter((stack) => sideOf(stack) === side);
      return own.reduce((sum, stack) => sum + this.selection.self.us[stack], 0);
    }

    // Calls visit(stack, leaf) for each stack one step further from the graph's root.
    #eachNext(visit) {
      const { self, total } = this.selection;
      if (!this.inverted) {
        for (const stack of this.parent ? this.stacks : roots) {
          for (let child = firstChild[stack]; child; child = nextSibling[child]) {
            if (total.count[child]) visit(child, child);
          }
        }
      } else if (this.parent) {
        this.stacks.forEach((stack, at) => {
          if (!isRoot(parentOf[stack])) visit(parentOf[stack], this.leaves[at]);
        });
      } else {
        self.count.forEach((count, stack) => {
          if (count) visit(stack, stack);
        });
      }
    }

    get #amounts() {
      return this.inverted ? this.selection.self : this.selection.total;
    }

    get children() {
      if (this.found) return this.found;
      const { us, count } = this.#amounts;
      const children = new Map();
      this.#eachNext((stack, leaf) => {
        const fn = functions[functionOf[stack]];
        if (!children.has(fn)) children.set(fn, new Box(this.selection, this.inverted, this, fn));
        const child = children.get(fn);
        child.stacks.push(stack);
        child.leaves.push(leaf);
        child.us[sideOf(stack)] += us[leaf];
        child.count[sideOf(stack)] += count[leaf];
      });
      this.found = [...children.values()];
      return this.found;
    }

    // This run's time in the box by line, and within each line by instruction.
    byLine() {
      const lines = new Map();
      this.stacks.forEach((stack, at) => {
        if (sideOf(stack) !== 0) return;
        const [, number, instruction] = sides[0].frames[sides[0].stacks[2 * stack + 1]];
        const us = this.#amounts.us[this.leaves[at]];
        if (!lines.has(number)) lines.set(number, { number, us: 0, instructions: new Map() });
        const line = lines.get(number);
        line.us += us;
        if (instruction) {
          line.instructions.set(instruction, (line.instructions.get(instruction) ?? 0) + us);
        }
      });
      return [...lines.values()];
    }
  }

  load();
  return { functions, Selection, Box };
};
