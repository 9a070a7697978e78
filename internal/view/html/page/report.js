// The report: programs, timeline, flame graph, functions and source.

const PROGRAM_ROWS = 8;

start((data, bytes) => {
  const columns = new Columns(bytes);
  const frames = data.frames ?? [];
  const all = new Tree(data.all, columns, frames, "all");
  const inBPF = new Tree(data.bpf, columns, frames, "BPF programs and their hooks");
  const timeline = new Timeline(data, all, inBPF);
  all.select(0, data.buckets - 1);
  const recorded = all.total[0];
  const amount = (node) => (data.isTime ? duration(node.weight) : count(node.weight));
  const { unit } = data;
  const tally = (node) => `${count(unit.isExact ? node.weight : node.samples)} ${unit.noun}s`;
  const sourceOf = (node) => (node.program >= 0 ? data.programs[node.program].source : (node.source ?? -1));
  const openSource = (index, more) => {
    view.set({ source: index < 0 ? "none" : index, open: "", ...more });
    if (index >= 0 && !more) document.getElementById("source").scrollIntoView({ block: "nearest" });
  };

  const usualScope = data.hasWaits ? "all" : "bpf";
  let matches = null;
  const flame = new Flame({
    describe: (node) => ({
      classes: `.${node.kind ?? "group"}${matches && node.id >= 0 ? (matches(node.name) ? ".match" : ".faded") : ""}`,
      label: node.deferred ? `[deferred] ${node.name}` : node.name,
      detail: [node.name, KIND_NAMES[node.kind], percent(node.weight, all.total[0]), !unit.isExact && amount(node), tally(node), node.deferred && DEFERRED]
        .filter(Boolean).join(" · "),
    }),
    pick: (box) => {
      // A helper's cost is on the line that called it.
      let { node, parent } = box;
      while (node.kind === "helper" && parent && !view.get("invert")) ({ node, parent } = parent);
      if (node.row >= 0 || node.program >= 0) openSource(sourceOf(node), { zoom: box.path });
      else view.set({ zoom: box.path });
    },
  });
  const search = h("input", { type: "search", id: "search", placeholder: "Search  /", "aria-label": "Search functions", oninput: () => view.set({ q: search.value }, { transient: true }) });
  const invert = () => view.set({ invert: view.get("invert") ? "" : 1, zoom: "" });
  shortcuts({ "/": () => search.focus(), i: invert, Escape: () => view.set({ zoom: "" }) });

  const slots = Object.fromEntries(["summary", "programs", "tools", "found", "functions", "source"].map((name) => [name, h("div.slot")]));
  const kinds = legend([["bpf", "BPF"], ["helper", "helper"], ["hook", "hook"], ["kernel", "kernel"], ["user", "user"],
    ...(data.hasWaits ? [["asleep", "asleep"], ["runnable", "waiting for a CPU"]] : [])]);
  document.body.append(masthead(data.title, data.facts), h("main", null,
    h("div.column", null, slots.summary, messages(data), slots.programs, data.bucketWidth > 0 && !unit.isExact && timeline.element,
      card("flame", "Flame graph", [slots.found, search, slots.tools], flame.element, h("div.foot", null, kinds,
        h("span.muted", null, "Click or Enter zooms and opens the source · Esc zooms out · i inverts"))),
      slots.functions, data.command && h("p.muted.command", null, data.command)),
    h("aside", null, slots.source)));

  return () => {
    for (const tree of [all, inBPF]) tree.select(...timeline.span());
    timeline.draw();
    const whole = all.total[0];
    const wanted = view.get("scope") || usualScope;
    const scope = inBPF.size > 1 && data.programs && wanted !== "all" ? "bpf" : "all";
    const tree = scope === "bpf" ? inBPF : all;
    const query = (search.value = view.get("q")).toLowerCase();
    matches = query && ((name) => name.toLowerCase().includes(query));

    const costs = inBPF.callersFirst().children();
    const inPrograms = costs.reduce((sum, node) => sum + (node.program >= 0 ? node.weight : 0), 0);
    slots.summary.replaceChildren(h("div.figures", null,
      data.hasWaits ? waitFigures(all, frames, whole) : [
        figure("share", percent(inPrograms, whole), "in BPF programs"),
        data.isTime && figure("time", duration(inPrograms), data.timeTitle === "CPU time" ? "of CPU time in them" : "in them")],
      unit.isExact ? figure("samples", count(whole), unit.full + "s") : figure("samples", count(all.totalCount[0]), `${unit.full}s of ${data.event}`),
      figure("losses", data.warnings?.length ? count(data.warnings.length) : "No", data.warnings?.length === 1 ? "warning" : data.warnings?.length ? "warnings" : "loss recorded")));
    slots.programs.replaceChildren(data.hasWaits && !costs.length ? "" : programsCard(data, timeline.isWhole() ? withCounts(data, costs) : costs, whole, amount,
      (node) => openSource(sourceOf(node), { scope: "", invert: "", zoom: node.id ?? "" })));
    slots.tools.replaceChildren(
      data.programs ? choice("scope", [["bpf", "BPF"], ["all", "Everything"]], scope, (value) => view.set({ scope: value === usualScope ? "" : value, zoom: "" })) : "",
      h("button", { id: "invert", "aria-pressed": Boolean(view.get("invert")), "data-key": "invert", onclick: invert }, "Invert"));
    slots.found.replaceChildren(
      matches ? h("span.muted", { id: "found" }, percent(tree.matching(frames.map((frame) => matches(frame.name))), whole) + " match") : "",
      tree.folded ? h("span.tag", { title: "To keep the page small, rare stacks show only their outer callers and the sampled function." }, "rare stacks folded") : "");
    flame.draw(view.get("invert") ? tree.calleesFirst() : tree.callersFirst(), view.get("zoom"));
    slots.functions.replaceChildren(functionsCard(data, all, { scope: tree, whole, isWhole: timeline.isWhole(), matches, openSource }));

    const hottest = Math.max(0, data.programs?.[0].source ?? 0);
    const scrolled = slots.source.querySelector(".listing")?.scrollTop;
    const index = view.get("source") === "none" ? -1 : view.index("source", data.sources?.length ?? 0, hottest);
    slots.source.replaceChildren(sourceCard(data, index, recorded));
    const listing = slots.source.querySelector(".listing");
    if (listing) listing.scrollTop = slots.source.shown === index ? scrolled : hottestOffset(listing, data.sources[index]);
    slots.source.shown = index;
  };
});

const KIND_NAMES = { bpf: "BPF function", program: "BPF program", helper: "called by BPF", hook: "hook overhead", kernel: "kernel", user: "user code" };

function hottestOffset(listing, source) {
  return (listing.querySelector(`[data-key="line${hottestLine(source)}"]`)?.offsetTop ?? 0) - listing.clientHeight / 2;
}

function waitFigures(tree, frames, whole) {
  const time = (kind) => tree.matching(frames.map((frame) => frame.kind === kind));
  const [asleep, runnable] = [time("asleep"), time("runnable")];
  const running = whole - asleep - runnable;
  return [running > whole / 1e6 && figure("running", duration(running), "running"),
    figure("asleep", duration(asleep), "asleep"), figure("runnable", duration(runnable), "waiting for a CPU")];
}

function figure(id, value, label) {
  return h("div.figure", { id }, h("strong", null, value), h("span.muted", null, label));
}

// The kernel's counts are of the whole recording, so a span of the timeline has only its samples.
function withCounts(data, sampled) {
  const costs = sampled.map((node) => ({ ...node }));
  (data.programs ?? []).forEach(({ name, runs, perRun, counted, unsampled, apart }, program) => {
    if (runs === null) return;
    let cost = costs.find((node) => node.program === program);
    if (!cost) costs.push((cost = { name, program, weight: 0 }));
    Object.assign(cost, { runs, perRun, counted, apart, weight: cost.weight + unsampled });
  });
  return costs.sort(heaviestFirst);
}

const COUNTED = "The time is the kernel's count, since there are too few samples of it.";

function programsCard(data, costs, whole, amount, pick) {
  if (!costs.length) return card("programs", "BPF programs", null, h("p.empty", null, `No ${data.unit.noun} is in a BPF program.`));
  const limit = view.index("programs", 1e6, PROGRAM_ROWS);
  const hasRuns = costs.some((node) => node.runs);
  const rows = costs.slice(0, limit).map((node) => {
    const program = data.programs?.[node.program];
    const ids = !program ? "" : program.ids.length > 1 ? `${count(program.ids.length)} loads` : program.ids[0] || "";
    return h("tr", null,
      h("td.name", null, h("button.link", { "data-key": "program" + node.program, onclick: () => pick(node) }, node.name),
        program?.missed && h("span.tag", null, "no code"), node.counted && h("span.tag", { title: COUNTED }, "counted")),
      h("td.number", null, node.apart ? "–" : percent(node.weight, whole)), h("td.wide", null, bar(node.weight / (costs[0].weight || 1))), h("td.number", null, amount(node)),
      hasRuns && [h("td.number", null, node.runs ? count(node.runs) : ""), h("td.number", null, node.runs ? duration(node.perRun) : "")],
      h("td.number.muted", null, ids), h("td.name.muted", null, program?.attach || program?.type), h("td.name.muted", null, program?.owner));
  });
  const titles = [["th", "Program"], ["th.number", "Share"], ["th", ""], ["th.number", data.isTime ? data.timeTitle : data.unit.isExact ? data.unit.title : "Events"],
    ...(hasRuns ? [["th.number", "Runs"], ["th.number", "Per run"]] : []), ["th.number", "ID"], ["th", "Hook"], ["th", "Owner"]];
  return card("programs", "BPF programs", null,
    h("table", null, h("thead", null, h("tr", null, titles.map(([spec, title]) => h(spec, null, title)))), h("tbody", null, rows)),
    costs.length > limit && h("button.more", { "data-key": "more-programs", onclick: () => view.set({ programs: limit * 8 }, { transient: true }) }, `Show more of ${count(costs.length)}`));
}
