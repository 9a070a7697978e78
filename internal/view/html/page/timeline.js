// The recording over time, with each program's life. Dragging, or the two sliders, select a span.

const TIMELINE_PROGRAMS = 6;

class Timeline {
  constructor(data, all, inBPF) {
    this.data = data;
    const whole = all.periodsByBucket(data.buckets);
    const bpf = inBPF.periodsByBucket(data.buckets);
    const peak = Math.max(...whole) || 1;
    const columns = Array.from(whole, (period, i) =>
      h("span", { style: `height:${(100 * period) / peak}%` }, h("span", { style: `height:${period ? (100 * bpf[i]) / period : 0}%` })));
    const programs = data.programs ?? [];
    const lanes = programs.slice(0, TIMELINE_PROGRAMS);
    if (programs.length > lanes.length) {
      const rest = programs.slice(lanes.length);
      lanes.push({ name: `${count(rest.length)} more`, lives: mergeLives(rest.flatMap((program) => program.lives)) });
    }
    this.shade = h("div.selection");
    this.track = h("div.track", null, h("div.histogram", null, columns), lanes.map((lane) => h("div.lane", null,
      lane.lives.map(([from, to]) => h("span", { style: `left:${100 * from}%;width:${100 * (to - from)}%` })))), this.shade);
    this.track.addEventListener("pointerdown", (event) => this.drag(event));
    this.sliders = ["Start", "End"].map((label) =>
      h("input", { type: "range", min: 0, max: data.buckets - 1, "aria-label": label + " of the span", oninput: () => this.slide() }));
    this.label = h("span.muted");
    this.reset = h("button", { onclick: () => view.set({ span: "" }) }, "Whole recording");
    this.element = card("timeline", "Timeline", [this.label, this.reset], h("div.timeline", null,
      h("div.lane-names", null, h("div.histogram", null, legend([["bpf", "BPF"], ["other", "other"]])), lanes.map((lane) => h("div.lane", { title: lane.name }, lane.name))),
      h("div", null, this.track, h("div.sliders", null, this.sliders))));
  }

  // span is the first and the last selected bucket.
  span() {
    const [first, last] = view.get("span").split("-").map(Number);
    const valid = Number.isInteger(first) && Number.isInteger(last) && first <= last && last < this.data.buckets;
    return valid ? [first, last] : [0, this.data.buckets - 1];
  }

  isWhole() {
    const [first, last] = this.span();
    return last - first + 1 === this.data.buckets;
  }

  select(a, b, options) {
    view.set({ span: `${Math.min(a, b)}-${Math.max(a, b)}` }, options);
  }

  slide() {
    this.select(...this.sliders.map((slider) => slider.valueAsNumber), { transient: true });
  }

  drag(down) {
    const { left, width } = this.track.getBoundingClientRect();
    const bucket = (event) => Math.max(0, Math.min(this.data.buckets - 1, Math.floor(((event.clientX - left) / width) * this.data.buckets)));
    this.track.setPointerCapture(down.pointerId);
    this.track.onpointermove = (event) => this.paint(Math.min(bucket(down), bucket(event)), Math.max(bucket(down), bucket(event)));
    this.track.onpointerup = (event) => {
      this.track.onpointermove = this.track.onpointerup = null;
      if (Math.abs(event.clientX - down.clientX) < 3) view.set({ span: "" });
      else this.select(bucket(down), bucket(event));
    };
  }

  paint(first, last) {
    const { buckets, bucketWidth } = this.data;
    this.shade.style.cssText = `left:${(100 * first) / buckets}%;width:${(100 * (last - first + 1)) / buckets}%`;
    this.shade.hidden = this.reset.hidden = last - first + 1 === buckets;
    this.label.textContent = `${duration(first * bucketWidth)} to ${duration((last + 1) * bucketWidth)}`;
  }

  draw() {
    const span = this.span();
    this.paint(...span);
    this.sliders.forEach((slider, i) => (slider.value = span[i]));
  }
}

function mergeLives(lives) {
  const merged = [];
  for (const [from, to] of lives.sort((a, b) => a[0] - b[0])) {
    if (merged.length && from - merged.at(-1)[1] < 0.001) merged.at(-1)[1] = Math.max(merged.at(-1)[1], to);
    else merged.push([from, to]);
  }
  return merged;
}
