// One function's source as a heat map. A line opens to show its BPF and native instructions.

// openSource shows a function, at a line or else at its hottest.
const openSource = (index, line = "", more = {}) => view.set({ source: index < 0 ? "none" : index, line, open: "", ...more });

// hottestSource returns the index of the function that costs most by itself, in a group or else in the table, or -1.
function hottestSource({ event, all, weigh }, group) {
  const rows = event.rows ?? [];
  const listed = [...rows.keys()].filter((i) => rows[i].sources && !rows[i].hidden);
  const hottest = rows[heaviest(listed, (i) => all.byRow(rows.length).self[i])];
  const sources = event.sources ?? [];
  const candidates = group === undefined ? hottest?.sources ?? [] : [...sources.keys()].filter((i) => sources[i].group === group);
  return heaviest(candidates, (i) => weigh(sources[i].own)) ?? -1;
}

// callingLine returns the function and the line, among some functions, that spend most in calls of a name.
function callingLine({ event, weigh }, indexes, name, map) {
  const isWanted = (call) => (!name || call.names.includes(name)) && (!map || call.map === map);
  // The time under a lock has a row of its own, which names the unlock.
  const cost = (line) => (name && line.aside && line.text.includes(name) ? weigh(line) : sum((line.calls ?? []).filter(isWanted), weigh));
  const places = indexes.flatMap((source) => event.sources[source].lines.map((line, i) => ({ source, line: i, cost: cost(line) })));
  return heaviest(places.filter((place) => place.cost > 0), (place) => place.cost);
}

function sourceCard(state, index) {
  const { event, subject, weigh, share, isWhole } = state;
  const source = event.sources[index];
  if (!source) {
    return card("source", "Source", null, h("p.empty", null,
      "The page has no source for that function. It has that of BPF programs, of their helpers, and of the hottest other functions whose code is at hand."));
  }
  const siblings = [...event.sources.entries()].filter(([, other]) => other.group === source.group).sort(([, a], [, b]) => weigh(b) - weigh(a));
  const picker = h("select", { "aria-label": "Function, with its total", "data-key": "function", onchange: ({ target }) => openSource(target.value, "", { fn: "" }) },
    siblings.map(([i, other]) => h("option", { value: i, selected: i === index ? "" : undefined }, `${share(other)} ${shorten(other.name, 50)}${other.inlined ? " (inlined)" : ""}`)));
  const chosen = view.index("line", source.lines.length, -1);
  const current = chosen >= 0 ? chosen : heaviest([...source.lines.keys()], (i) => weigh(source.lines[i]));
  // A function whose text is not at hand has only its instructions to show.
  const open = new Set((view.get("open") || (source.lines.some((line) => line.number && line.text) ? "none" : "all")).split("."));
  const allOpen = open.has("all");
  const toggle = (line) => {
    const next = new Set(allOpen ? source.lines.map((_, i) => String(i)) : open);
    if (!next.delete(String(line))) next.add(String(line));
    view.set({ source: index, open: [...next].join(".") || "none" });
  };
  const toggleAll = source.lines.some((line) => line.bpf || line.native) && h("button", { "aria-pressed": allOpen, "data-key": "all-open", onclick: () => view.set({ open: allOpen ? "none" : "all" }) }, "Instructions");

  // The time of a run is known only for the whole recording.
  const perRun = isWhole && source.lines.some((line) => line.perRun);
  const cells = (thing, at, code) => [
    h("span.share", null, weigh(thing) ? share(thing) : ""), perRun && h("span.per-run", null, thing.perRun), h("span.number", null, at), code];
  const heatOf = (thing) => heat(weigh(thing), weigh(source));
  let file;
  const rows = source.lines.map((line, i) => {
    const heading = line.file && line.file !== file && h("div.file", { title: line.file }, baseName((file = line.file)));
    const hasCode = Boolean(line.bpf || line.native);
    const isOpen = hasCode && (allOpen || open.has(String(i)));
    const attributes = { style: heatOf(line), "data-key": "line" + i, "data-current": i === current ? "" : undefined, "aria-current": i === chosen ? "true" : undefined };
    const content = cells(line, line.number, h("span.code" + (line.aside ? ".aside" : ""), null, line.text, line.tag && h("span.tag", null, line.tag)));
    return [
      heading,
      hasCode ? h("button.line", { ...attributes, "aria-expanded": isOpen, onclick: () => toggle(i) }, content) : h("div.line", attributes, content),
      (line.calls ?? []).filter(weigh).map((call, j) => h("div.line.call", null, cells(call, "", h("span.code", null, callLabel(call, `call${i}.${j}`))))),
      isOpen && h("div.instructions", null, [["BPF", line.bpf], ["Native", line.native]].map(([title, list]) => list && [
        line.bpf && h("div.file", null, title), list.map((insn) => h("div.line.insn", { style: heatOf(insn) }, cells(insn, insn.at, h("span.code", null, insn.text)))),
      ])),
    ];
  });
  const callees = source.group < event.programs?.length ? "the BPF functions that it calls" : "what it calls or inlines";
  const own = weigh(source.own) < weigh(source) ? `, ${share(source.own)} without ${callees}` : "";
  const caption = `${source.name === source.within ? "" : " in " + source.within}: ${share(source)} in total${own}. ` +
    `Shares are of all ${event.unit.noun}s${subject && " of " + subject}${isWhole ? "" : " in the span"}${perRun ? ", beside the cost per run" : ""}, with what each line calls.`;
  return card("source", "Source", [picker, toggleAll], h("p.pad", null, h("span", null, abridged(source.name), caption)), h("div.listing", null, rows));
}

// A call leads into its function, where the page has that.
function callLabel(call, key) {
  const label = h("span", null, "↳ ", abridged(call.text));
  return call.source === undefined ? label : link(key, () => openSource(call.source, "", { fn: "" }), label);
}
