// The report: for one event at a time, its programs, timeline, flame graph, functions and source.

const KIND_NAMES = { bpf: "BPF function", program: "BPF program", helper: "called by BPF", hook: "hook overhead", kernel: "kernel", user: "user code" };
const LEGEND = { bpf: "BPF", helper: "helper", hook: "hook", kernel: "kernel", user: "user", asleep: "asleep", runnable: "waiting for a CPU" };

start((data, bytes) => {
  // Frames, rows and sources are numbered for each event.
  const pick = ({ target }) => view.set({ event: target.value, zoom: "", fn: "", source: "", line: "", open: "" });
  const events = h("select", { id: "event", "aria-label": "Event", onchange: pick }, data.events.map(({ name }, i) => h("option", { value: i }, name)));
  let report = null;
  document.body.append(masthead(data.title, data.facts, data.events.length > 1 && h("label", null, `${data.events.length} events: `, events)));
  shortcuts({ "/": () => report.search.focus(), i: invert, Escape: () => view.set({ zoom: "" }) });
  return () => {
    const event = data.events[(events.value = view.index("event", data.events.length, 0))];
    if (report?.event !== event) {
      report?.element.remove();
      report = new Report(data, event, bytes);
      document.body.append(report.element);
    }
    report.draw();
  };
});

const invert = () => view.set({ invert: view.get("invert") ? "" : 1, zoom: "" });

class Report {
  constructor(data, event, bytes) {
    const columns = new Columns(bytes, event.offset);
    Object.assign(this, { event, subject: data.subject, isResult: Boolean(data.panels) });
    this.frames = event.frames ?? [];
    this.all = new Tree(event.all, columns, this.frames, "all");
    this.inBPF = new Tree(event.bpf, columns, this.frames, "BPF programs and their hooks");
    this.timeline = new Timeline(data, event, this.all, this.inBPF);
    this.flame = new Flame({ describe: (node) => this.describe(node), pick: (box) => this.pick(box) });
    this.search = h("input", { type: "search", id: "search", placeholder: "Search  /", "aria-label": "Search functions, helpers and maps" });
    this.search.oninput = () => view.set({ q: this.search.value }, "search");
    const names = ["figures", "programs", "helpers", "tools", "found", "functions", "callers", "source"];
    const slots = (this.slots = Object.fromEntries(names.map((name) => [name, h("div.slot")])));

    const kinds = Object.entries(LEGEND).filter(([kind]) => this.frames.some((frame) => frame.kind === kind));
    const flame = card("flame", "Flame graph", [slots.found, this.search, slots.tools], this.flame.element,
      h("div.foot", null, legend(kinds), h("span.muted", null, "Click or Enter zooms and opens the source · Esc zooms out · i inverts")));
    const filter = data.filter && h("p.message", { id: "filter" }, h("strong", null, "Only "), h("code", null, data.filter),
      event.rows?.some((row) => row.hidden) && ", with callees", event.kept && `: ${event.kept}. Shares are of the larger number.`);
    const cards = event.opensOnPrograms ? [slots.programs, this.timeline.element, flame, slots.helpers, slots.functions]
      : [slots.functions, flame, this.timeline.element, slots.programs, slots.helpers];
    this.element = h("main", null,
      h("div.column", null, data.panels && h("div.panels", null, data.panels.map(panel)), slots.figures, filter, messages(data.warnings, event.notes), cards,
        data.command && h("p.muted.command", null, data.command)),
      h("aside", null, slots.callers, slots.source));
  }

  // measure returns all that the cards need to know of the span and the search.
  measure() {
    const { event, all, inBPF, timeline } = this;
    for (const tree of [all, inBPF]) tree.select(...timeline.span());
    const weigh = timeline.weigher();
    const whole = weigh(event.whole);
    const query = (this.search.value = view.get("q")).toLowerCase();
    return {
      subject: this.subject, isResult: this.isResult, event, all, inBPF, weigh, whole, isWhole: timeline.isWhole(),
      share: (timed) => percent(weigh(timed), whole),
      amount: (period) => (event.isTime ? duration(period) : count(period)),
      matches: query && (({ name, map }) => [name, map].some((text) => text?.toLowerCase().includes(query))),
    };
  }

  draw() {
    const { event, all, inBPF, slots } = this;
    const state = (this.state = this.measure());
    const costs = programCosts(state);
    const usual = event.opensOnPrograms && !event.hasWaits ? "bpf" : "all";
    const scope = inBPF.size > 1 && event.programs && (view.get("scope") || usual) === "bpf" ? "bpf" : "all";
    const tree = scope === "bpf" ? inBPF : all;

    // The source comes first, since the width that it leaves decides the flame graph's boxes.
    this.drawSource(costs);
    this.timeline.draw(state.share);
    // The page of a test run has its figures in the panels.
    fill(slots.figures, !this.subject && h("div.figures", null, figures(state)));
    fill(slots.programs, event.programs?.length > (this.subject ? 1 : 0) && programsCard(state, costs));
    fill(slots.helpers, event.helpers && helpersCard(state));
    fill(slots.functions, functionsCard(state, tree));
    fill(slots.tools,
      event.programs && choice("scope", [["bpf", "BPF"], ["all", "Everything"]], scope, (value) => view.set({ scope: value === usual ? "" : value, zoom: "" })),
      h("button", { id: "invert", "aria-pressed": Boolean(view.get("invert")), "data-key": "invert", onclick: invert }, "Invert"));
    // Only the tree of BPF has helpers and maps by their names in the source.
    const matched = state.matches && this.frames.map(state.matches);
    fill(slots.found,
      matched && h("span.muted", { id: "found" }, percent(tree.matching(matched) || inBPF.matching(matched), state.whole) + " match"),
      tree.folded && h("span.tag", { title: "To keep the page small, rare stacks show only their outer callers and the sampled function." }, "rare stacks folded"));
    this.flame.draw(view.get("invert") ? tree.calleesFirst() : tree.callersFirst(), view.get("zoom"));
  }

  drawSource(costs) {
    const { event, slots, state } = this;
    const programs = costs.filter((node) => event.opensOnPrograms && node.program >= 0).map((node) => node.program);
    const group = programs.find((program) => event.sources?.some((source) => source.group === program));
    const index = view.get("source") === "none" ? -1 : view.index("source", event.sources?.length ?? 0, hottestSource(state, group));
    const row = view.index("fn", event.rows?.length ?? 0, -1);
    state.group = event.sources?.[index]?.group;
    const scrolled = slots.source.querySelector(".listing")?.scrollTop;
    fill(slots.callers, row >= 0 && callersCard(state, row));
    fill(slots.source, event.sources && sourceCard(state, index));
    this.element.classList.toggle("single", !event.sources && row < 0);

    const current = slots.source.querySelector("[data-current]");
    const place = `${index} ${current?.dataset.key}`;
    const listing = current?.parentElement;
    if (listing) listing.scrollTop = this.place === place ? scrolled : current.offsetTop - listing.clientHeight / 2;
    this.place = place;
  }

  describe(node) {
    const { matches, whole, amount } = this.state;
    const { unit, isTime } = this.event;
    const name = node.map ? `${node.map}: ${node.name}` : node.name;
    const isMatch = matches && (node.parts ?? [node]).some(matches);
    const tally = `${count(unit.isExact ? node.weight : node.samples)} ${unit.noun}s`;
    return {
      classes: `.${node.kind ?? "group"}${!matches || node.id < 0 ? "" : isMatch ? ".match" : ".faded"}`,
      label: node.deferred ? `[deferred] ${name}` : name,
      detail: [percent(node.weight, whole), !unit.isExact && amount(node.weight) + (isTime ? "" : " events"), tally, KIND_NAMES[node.kind], name, node.deferred && DEFERRED].filter(Boolean).join(" · "),
    };
  }

  pick(box) {
    const { node, path } = box;
    const more = { zoom: path, fn: node.row >= 0 ? node.row : "" };
    if (node.program >= 0) return openSource(hottestSource(this.state, node.program), "", more);
    const place = node.kind === "helper" && this.callOf(box);
    if (place) return openSource(place.source, place.line, more);
    return node.row >= 0 ? openSource(node.source, "", more) : view.set({ zoom: path });
  }

  // callOf finds the line that bears the cost of a helper, or of what that called.
  callOf(box) {
    const callerOf = ({ node, parent }) => (view.get("invert") ? node.children()[0] && { node: node.children()[0] } : parent);
    let helper = box;
    while (callerOf(helper)?.node.kind === "helper") helper = callerOf(helper);
    const source = callerOf(helper)?.node.source;
    if (!(source >= 0)) return undefined;
    return callingLine(this.state, [source], helper.node.name, helper.node.map) ?? { source };
  }
}

function figures({ event, all, inBPF, whole }) {
  const figure = (id, value, label) => h("div.figure", { id }, h("strong", null, value), h("span.muted", null, label));
  const { unit } = event;
  const samples = unit.isExact ? figure("samples", count(all.total[0]), unit.full + "s") : figure("samples", count(all.totalCount[0]), `${unit.full}s of ${event.name}`);
  if (event.hasWaits) {
    const time = (kind) => all.matching(all.frames.map((frame) => frame.kind === kind));
    const [asleep, runnable] = [time("asleep"), time("runnable")];
    const running = all.total[0] - asleep - runnable;
    return [running > whole / 1e6 && figure("running", duration(running), "running"),
      figure("asleep", duration(asleep), "asleep"), figure("runnable", duration(runnable), "waiting for a CPU"), samples];
  }
  if (!event.programs) return [samples, event.isTime && figure("time", duration(all.total[0]), event.timeTitle)];
  if (unit.isExact && !event.kept) return samples;
  const inPrograms = sum(inBPF.callersFirst().children(), (node) => (node.program >= 0 ? node.weight : 0));
  return [
    figure("share", percent(inPrograms, whole), event.kept ? "in BPF programs, under the filter" : "in BPF programs"),
    event.isTime && figure("time", duration(inPrograms), event.timeTitle === "CPU time" ? "of CPU time in them" : "in them"),
    samples,
  ];
}
