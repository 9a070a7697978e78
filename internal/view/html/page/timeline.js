// The recording over time, with its threads' work and its programs' lives. Dragging, or the two sliders, select a span.

const TIMELINE_PROGRAMS = 6;

class Timeline {
  constructor(data, event, all, inBPF) {
    this.data = data;
    this.exists = Boolean(event.threads?.length);
    if (!this.exists) return;
    const whole = all.periodsByBucket(data.buckets);
    const bpf = inBPF.periodsByBucket(data.buckets);
    const peak = Math.max(...whole) || 1;
    const columns = Array.from(whole, (period, i) =>
      h("span", { style: `height:${(100 * period) / peak}%` }, h("span", { style: `height:${period ? (100 * bpf[i]) / period : 0}%` })));
    this.threads = event.threads.map((thread) => ({ ...thread, share: h("span.muted") }));
    const programs = programLanes(event.programs ?? []);
    const lives = programs.map((lane) => h("div.lane.life", null,
      lane.lives.map(([from, to]) => h("span", { style: `left:${100 * from}%;width:${100 * (to - from)}%` }))));
    this.shade = h("div.selection");
    this.track = h("div.track", null, h("div.histogram", null, columns), threadLanes(event.threads, data.buckets), lives, this.shade);
    this.track.addEventListener("pointerdown", (down) => this.drag(down));
    this.sliders = ["Start", "End"].map((label) =>
      h("input", { type: "range", min: 0, max: data.buckets - 1, "aria-label": label + " of the span", oninput: () => this.slide() }));
    this.label = h("span.muted", { id: "span" });
    this.reset = h("button", { "data-key": "whole", onclick: () => view.set({ span: "" }) }, "Whole recording");
    const names = h("div.lane-names", null,
      h("div.histogram", null, event.programs && legend([["bpf", "BPF"], ["other", "other"]])),
      this.threads.map(({ name, share }) => h("div.lane.thread", { title: name }, h("span", null, name), share)),
      programs.map(({ name }) => h("div.lane", { title: name }, h("span", null, name), h("span.muted", null, "loaded"))));
    this.element = card("timeline", "Timeline", [event.hasWaits && h("span.tag", null, "a wait counts at its end"), this.label, this.reset], h("div.timeline", null,
      names, h("div", null, this.track, axis(data.buckets * data.bucketWidth), h("div.sliders", null, this.sliders))));
  }

  // weigher returns the function that cuts what timed.go writes to the span.
  weigher() {
    if (this.isWhole()) return (timed) => timed.total ?? 0;
    const [first, last] = this.span();
    return ({ over = [] }) => {
      let period = 0;
      for (let i = 0; i < over.length; i += 2) period += first <= over[i] && over[i] <= last ? over[i + 1] : 0;
      return period;
    };
  }

  // span is the first and the last selected bucket.
  span() {
    const [first, last] = view.get("span").split("-").map(Number);
    const valid = this.exists && Number.isInteger(first) && Number.isInteger(last) && first <= last && last < this.data.buckets;
    return valid ? [first, last] : [0, this.data.buckets - 1];
  }

  isWhole() {
    const [first, last] = this.span();
    return last - first + 1 === this.data.buckets;
  }

  select(a, b, gesture) {
    view.set({ span: `${Math.min(a, b)}-${Math.max(a, b)}` }, gesture);
  }

  slide() {
    this.select(...this.sliders.map((slider) => slider.valueAsNumber), "slide");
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

  draw(share) {
    if (!this.exists) return;
    const span = this.span();
    this.paint(...span);
    this.sliders.forEach((slider, i) => (slider.value = span[i]));
    for (const thread of this.threads) thread.share.textContent = share(thread);
  }
}

// axis has its ticks at round times.
function axis(length) {
  const decade = 10 ** Math.floor(Math.log10(length / 5));
  const step = decade * [1, 2, 5, 10].find((factor) => length / (factor * decade) <= 5);
  const ticks = [];
  for (let time = 0; time < 0.8 * length; time += step) ticks.push(h("span", { style: `left:${(100 * time) / length}%` }, time ? duration(time) : "0"));
  return h("div.axis", null, ticks);
}

// All lanes have one scale, so that they can be compared.
function threadLanes(threads, buckets) {
  const peak = Math.max(1, ...threads.flatMap(({ over = [] }) => over.filter((_, i) => i % 2)));
  return threads.map(({ over = [] }) => {
    const cells = [];
    for (let i = 0; i < over.length; i += 2) {
      cells.push(h("span", { style: `left:${(100 * over[i]) / buckets}%;width:${100 / buckets}%;height:${(85 * over[i + 1]) / peak}%` }));
    }
    return h("div.lane.work", null, cells);
  });
}

function programLanes(programs) {
  const rest = programs.slice(TIMELINE_PROGRAMS);
  const others = { name: `${count(rest.length)} more`, lives: mergeLives(rest.flatMap((program) => program.lives)) };
  return [...programs.slice(0, TIMELINE_PROGRAMS), ...(rest.length ? [others] : [])];
}

function mergeLives(lives) {
  const merged = [];
  for (const [from, to] of lives.sort((a, b) => a[0] - b[0])) {
    if (merged.length && from - merged.at(-1)[1] < 0.001) merged.at(-1)[1] = Math.max(merged.at(-1)[1], to);
    else merged.push([from, to]);
  }
  return merged;
}
