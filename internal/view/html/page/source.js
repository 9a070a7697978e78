// One function's source as a heat map. A line opens to show its BPF and native instructions.

function sourceCard(data, index, whole) {
  const source = data.sources?.[index];
  if (!source) {
    return card("source", "Source", null, h("p.empty", null, data.sources
      ? "The page has no source for that frame. It has that of BPF programs, of their helpers, and of the hottest other functions whose code is at hand."
      : "The recording has no code that can be shown."));
  }
  const siblings = data.sources.map((other, i) => [i, other]).filter(([, other]) => other.group === source.group);
  const picker = h("select", { "aria-label": "Function", "data-key": "function", onchange: (event) => view.set({ source: event.target.value, open: "" }) },
    siblings.map(([i, other]) => h("option", { value: i, selected: i === index ? "" : undefined }, `${other.name}  ${percent(other.own, whole)}`)));
  const open = new Set((view.get("open") || String(hottestLine(source))).split("."));
  const allOpen = open.has("all");
  const toggle = (line) => {
    const next = new Set(allOpen ? source.lines.map((_, i) => String(i)) : open);
    if (!next.delete(String(line))) next.add(String(line));
    view.set({ open: [...next].join(".") || "none" }, { transient: true });
  };
  const toggleAll = h("button", { "aria-pressed": allOpen, "data-key": "all-open", onclick: () => view.set({ open: allOpen ? "none" : "all" }, { transient: true }) }, "Instructions");

  let file;
  const rows = source.lines.map((line, i) => {
    const heading = line.file && line.file !== file && h("div.file", { title: line.file }, baseName((file = line.file)));
    const hasCode = Boolean(line.bpf || line.native);
    const isOpen = hasCode && (allOpen || open.has(String(i)));
    const cells = [
      h("span.share", null, line.total ? percent(line.total, whole) : ""), h("span.number", null, line.number ?? ""),
      h("span.code" + (line.aside ? ".aside" : ""), null, line.text ?? "", line.masked && h("span.tag", null, "interrupts off")),
    ];
    const style = heat(line.total, source.total);
    return [
      heading,
      hasCode ? h("button.line", { style, "aria-expanded": isOpen, "data-key": "line" + i, onclick: () => toggle(i) }, cells) : h("div.line", { style, "data-key": "line" + i }, cells),
      (line.calls ?? []).map((call, j) => sourceEntry(".call", call.total, whole, "", callLabel(call, `call${i}.${j}`))),
      isOpen && h("div.instructions", null, [["BPF", line.bpf], ["Native", line.native]].map(([title, list]) => list && [
        h("div.file", null, title), list.map((insn) => sourceEntry(".insn", insn.total, whole, insn.at, insn.text, heat(insn.total, source.total))),
      ])),
    ];
  });
  return card("source", "Source", [picker, toggleAll],
    h("p.muted.pad", null, `In ${source.within}. Shares are of the whole recording, with what each line calls.`), h("div.listing", null, rows));
}

// A call leads into its helper, where the page has that.
function callLabel(call, key) {
  const label = `↳ ${call.text}`;
  return call.source === undefined ? label : h("button.link", { "data-key": key, onclick: () => view.set({ source: call.source, open: "" }) }, label);
}

const hottestLine = ({ lines }) => lines.reduce((best, line, i) => ((line.total ?? 0) > (lines[best].total ?? 0) ? i : best), 0);

function sourceEntry(classes, period, whole, at, text, style) {
  return h("div.line" + classes, { style }, h("span.share", null, period ? percent(period, whole) : ""), h("span.number", null, at), h("span.code", null, text));
}
