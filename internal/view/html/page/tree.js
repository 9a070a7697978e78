// The prefix tree of stacks that tree.go writes. Nodes are in preorder, and node 0 is the root.

class Columns {
  constructor(bytes, offset) {
    this.bytes = bytes;
    this.at = offset;
  }

  read(length, Type = Int32Array) {
    const numbers = new Type(length);
    const { bytes } = this;
    let { at } = this;
    for (let i = 0; i < length; i++) {
      let value = 0;
      for (let scale = 1, more = true; more; scale *= 128) {
        value += (bytes[at] & 127) * scale;
        more = bytes[at++] > 127;
      }
      numbers[i] = value;
    }
    this.at = at;
    return numbers;
  }
}

class Tree {
  constructor(layout, columns, frames, rootName) {
    const [shared, added, entries] = [1, 2, 3].map(() => columns.read(layout.paths));
    const size = layout.nodes + 1;
    Object.assign(this, { frames, rootName, size, folded: layout.folded, parent: new Int32Array(size), frame: new Int32Array(size) });
    this.frame.set(columns.read(layout.nodes), 1);
    this.entryBucket = columns.read(layout.entries);
    this.entryCount = columns.read(layout.entries, Float64Array);
    this.entryPeriod = columns.read(layout.entries, Float64Array);
    this.entryNode = new Int32Array(layout.entries);
    const path = [0];
    for (let i = 0, node = 1, entry = 0; i < layout.paths; i++) {
      let depth = shared[i];
      for (let n = 0; n < added[i]; n++, node++) {
        this.parent[node] = path[depth];
        path[++depth] = node;
      }
      for (let n = 0; n < entries[i]; n++, entry++) {
        const zigzag = this.entryPeriod[entry];
        this.entryPeriod[entry] = this.entryCount[entry] * layout.unit + (zigzag % 2 ? -(zigzag + 1) / 2 : zigzag / 2);
        this.entryBucket[entry] += n ? this.entryBucket[entry - 1] : 0;
        this.entryNode[entry] = path[depth];
      }
    }
    // A node's descendants are those before its end.
    this.end = Int32Array.from(this.parent, (_, node) => node + 1);
    for (let node = size - 1; node > 0; node--) this.end[this.parent[node]] = Math.max(this.end[this.parent[node]], this.end[node]);
  }

  periodsByBucket(buckets) {
    const periods = new Float64Array(buckets);
    for (let i = 0; i < this.entryNode.length; i++) periods[this.entryBucket[i]] += this.entryPeriod[i];
    return periods;
  }

  // select weighs the nodes by the buckets from first to last.
  select(first, last) {
    if (this.first === first && this.last === last) return;
    Object.assign(this, { first, last, rows: null, inverted: null, self: new Float64Array(this.size), selfCount: new Float64Array(this.size) });
    const { entryBucket, entryNode, self, selfCount, parent } = this;
    for (let i = 0; i < entryNode.length; i++) {
      if (entryBucket[i] < first || entryBucket[i] > last) continue;
      self[entryNode[i]] += this.entryPeriod[i];
      selfCount[entryNode[i]] += this.entryCount[i];
    }
    const total = (this.total = self.slice());
    const totalCount = (this.totalCount = selfCount.slice());
    for (let node = this.size - 1; node > 0; node--) {
      total[parent[node]] += total[node];
      totalCount[parent[node]] += totalCount[node];
    }
  }

  // box describes a frame for the flame graph. The root has the id -1.
  box(id, weight, samples, children) {
    let known;
    return { ...this.frames[id], name: this.frames[id]?.name ?? this.rootName, id, weight, samples, children: () => (known ??= children().sort(heaviestFirst)) };
  }

  callersFirst(node = 0) {
    return this.box(node ? this.frame[node] : -1, this.total[node], this.totalCount[node], () => {
      const children = [];
      for (let child = node + 1; child < this.end[node]; child = this.end[child]) {
        if (this.totalCount[child]) children.push(this.callersFirst(child));
      }
      return children;
    });
  }

  // calleesFirst splits the sampled nodes by their frames, and then by their parents', as far as anyone looks.
  calleesFirst() {
    const split = (leaves, cursors) => {
      const groups = new Map();
      for (let i = 0; i < leaves.length; i++) {
        if (!cursors[i]) continue;
        const id = this.frame[cursors[i]];
        let group = groups.get(id);
        if (!group) groups.set(id, (group = { leaves: [], cursors: [], weight: 0, samples: 0 }));
        group.leaves.push(leaves[i]);
        group.cursors.push(this.parent[cursors[i]]);
        group.weight += this.self[leaves[i]];
        group.samples += this.selfCount[leaves[i]];
      }
      return [...groups].map(([id, group]) => this.box(id, group.weight, group.samples, () => split(group.leaves, group.cursors)));
    };
    return (this.inverted ??= this.box(-1, this.total[0], this.totalCount[0], () => {
      const leaves = [];
      this.selfCount.forEach((samples, node) => samples && leaves.push(node));
      return split(leaves, leaves);
    }));
  }

  // byRow sums the nodes by function. Recursion counts once.
  byRow(length) {
    if (this.rows) return this.rows;
    const rows = { self: new Float64Array(length), samples: new Float64Array(length), total: new Float64Array(length), deferred: new Float64Array(length) };
    const coveredUntil = new Int32Array(length);
    const rowOf = Int32Array.from(this.frames, (frame) => frame.row);
    const isState = Uint8Array.from(this.frames, ({ kind }) => kind === "asleep" || kind === "runnable");
    const deferred = Uint8Array.from(this.frames, (frame) => frame.deferred ?? 0);
    for (let node = 1; node < this.size; node++) {
      // The frame of a wait's state stands on the function whose cost it is.
      const row = rowOf[this.frame[isState[this.frame[node]] ? this.parent[node] : node]];
      if (row < 0) continue;
      rows.self[row] += this.self[node];
      rows.samples[row] += this.selfCount[node];
      rows.deferred[row] += this.self[node] * deferred[this.frame[node]];
      if (node >= coveredUntil[row]) {
        coveredUntil[row] = this.end[node];
        rows.total[row] += this.total[node];
      }
    }
    return (this.rows = rows);
  }

  // callers returns the weight of a row by the frame that called it. Recursion counts once.
  callers(row) {
    const weights = new Map();
    for (let node = 1; node < this.size; ) {
      const isOfRow = this.frames[this.frame[node]].row === row;
      const caller = this.frame[this.parent[node]];
      if (isOfRow && this.total[node]) weights.set(caller, (weights.get(caller) ?? 0) + this.total[node]);
      node = isOfRow ? this.end[node] : node + 1;
    }
    return weights;
  }

  // matching is the weight of the stacks that have a frame for which matched is true.
  matching(matched) {
    let weight = 0;
    for (let node = 1; node < this.size; ) {
      if (matched[this.frame[node]]) weight += this.total[node];
      node = matched[this.frame[node]] ? this.end[node] : node + 1;
    }
    return weight;
  }
}
