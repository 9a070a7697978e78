// The table of functions, with the rows of 'hotbee report --sort dso,sym --inline', and the callers of one.

const TABLE_PAGE = 25;
const CALLER_ROWS = 4;
const DEFERRED = "The time was spent before this point, with interrupts off, where a timer cannot sample.";

// The tag in the name of a program's object would leave no room for its end.
const withoutTag = (object) => object.replace(/^bpf_prog_[0-9a-f]{16}_/, "bpf_prog_…_");

const noMatch = () => h("p.empty", null, "None matches the search.");

// The numbers are always those of all stacks. The scope only chooses the rows.
function functionsCard(state, scope) {
  const { event, all, whole, isWhole, matches } = state;
  const rows = event.rows ?? [];
  const columns = [["self", "Self", "th.number"], ["total", "Total", "th.number"], ["samples", event.unit.title, "th.number.minor"], ["name", "Function", "th"], ["object", "Shared object", "th.minor"]];
  const sums = all.byRow(rows.length);
  // A folded tree has lost some callers. For the whole recording, their totals were kept aside.
  const keptTotals = all.folded && isWhole;
  const total = (i) => (keptTotals ? rows[i].total : sums.total[i]);
  const counts = event.unit.isExact ? sums.self : sums.samples;
  const values = { self: (i) => sums.self[i], total, samples: (i) => counts[i], name: (i) => rows[i].name, object: (i) => rows[i].object };

  const reversed = view.get("sort").startsWith("-");
  const key = columns.find(([name]) => name === view.get("sort").replace("-", ""))?.[0] ?? "self";
  const isText = key === "name" || key === "object";
  const sign = isText === reversed ? -1 : 1;
  const value = values[key];
  const found = [...rows.keys()].filter((i) => !rows[i].hidden && (scope === all ? total(i) : scope.byRow(rows.length).total[i]) > 0 && (!matches || matches(rows[i])));
  found.sort((a, b) => sign * (value(a) < value(b) ? -1 : value(a) > value(b) ? 1 : 0) || total(b) - total(a) || (rows[a].name < rows[b].name ? -1 : 1));
  const [shown, more] = firstOf(found, "rows", event.programs ? TABLE_PAGE : 12);

  const head = columns.map(([name, title, spec]) => h(spec, { "aria-sort": name === key ? (sign > 0 ? "ascending" : "descending") : "none" },
    link("sort" + name, () => view.set({ sort: name === key && !reversed ? "-" + name : name }), title)));
  const body = shown.map((i) => h("tr", null,
    h("td.number", { style: heat(sums.self[i], whole) }, percent(sums.self[i], whole)),
    h("td.number", null, all.folded && !keptTotals ? "≥ " : "", percent(total(i), whole)),
    h("td.number.minor", null, count(counts[i])),
    h(rows[i].sources ? "td.name" : "td.name.plain", null, link("row" + i, () => openRow(state, i), abridged(rows[i].name)),
      2 * sums.deferred[i] > sums.self[i] && h("span.tag", { title: DEFERRED }, "deferred")),
    h("td.object.muted.minor", { title: rows[i].object }, withoutTag(rows[i].object))));
  return card("functions", "Functions", null, h("table.functions", null, h("thead", null, h("tr", null, head)), h("tbody", null, body)), more, matches && !found.length && noMatch());
}

// openRow shows a function's callers and source. If programs share it, the source is that of the one on view.
function openRow({ event, weigh, group }, row) {
  const sources = event.rows[row].sources ?? [];
  const source = sources.find((i) => event.sources[i].group === group) ?? heaviest(sources, (i) => weigh(event.sources[i]));
  openSource(source ?? -1, "", { fn: row });
  document.getElementById("callers")?.scrollIntoView({ block: "nearest" });
}

function callersCard(state, row) {
  const { event, all, whole } = state;
  const callers = new Map();
  for (const [id, weight] of all.callers(row)) {
    const frame = event.frames[id];
    const key = frame.row < 0 ? frame.name : frame.row;
    callers.set(key, { ...frame, weight: weight + (callers.get(key)?.weight ?? 0) });
  }
  const [shown, more] = firstOf([...callers.values()].sort(heaviestFirst), "callers", CALLER_ROWS);
  const rows = shown.map((caller) => h("tr", null, h("td.number", null, all.folded ? "≥ " : "", percent(caller.weight, whole)),
    h("td.name", null, caller.row >= 0 ? link("caller" + caller.row, () => openRow(state, caller.row), abridged(event.rows[caller.row].name)) : h("span.muted", null, `none recorded, in ${caller.name}`))));
  return card("callers", "Callers", null, h("p.pad", null, `${event.rows[row].name} in ${event.rows[row].object}`), h("table", null, h("tbody", null, rows)), more);
}
