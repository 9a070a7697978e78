// What BPF costs: by program, and by helper and map.

const PROGRAM_ROWS = 8;
const HELPER_ROWS = 6;
const COUNTED = "The time is the kernel's count, since there are too few samples of it.";

// The kernel's counts are of the whole recording, so a span of the timeline has only its samples.
function programCosts({ event, inBPF, isWhole }) {
  const costs = inBPF.callersFirst().children().map((node) => ({ ...node }));
  (event.programs ?? []).forEach(({ name, runs, perRun, counted, unsampled, apart }, program) => {
    if (runs === null || !isWhole) return;
    let cost = costs.find((node) => node.program === program);
    if (!cost) costs.push((cost = { name, program, weight: 0 }));
    Object.assign(cost, { runs, perRun, counted, apart, weight: cost.weight + unsampled });
  });
  return costs.sort(heaviestFirst);
}

function programsCard(state, costs) {
  const { event, whole, amount, isResult } = state;
  if (!costs.length) return card("programs", "BPF programs", null, h("p.empty", null, `No ${event.unit.noun} of the span is in a BPF program.`));
  const [shown, more] = firstOf(costs, "programs", PROGRAM_ROWS);
  const hasRuns = event.isTime && costs.some((node) => node.runs);
  const pick = (node) => openSource(hottestSource(state, node.program), "", { scope: "bpf", invert: "", fn: "", zoom: node.id ?? "" });
  const rows = shown.map((node) => {
    const program = event.programs[node.program];
    const ids = !program ? "" : program.ids.length > 1 ? `${count(program.ids.length)} loads` : program.ids[0] || "";
    return h("tr", null,
      h("td.name", null, link("program" + node.program, () => pick(node), node.name),
        program?.missed && h("span.tag", null, "no code"), node.counted && h("span.tag", { title: COUNTED }, "counted")),
      h("td.number", { style: heat(node.weight, whole) }, node.apart ? "–" : percent(node.weight, whole)), h("td.number", null, amount(node.weight)),
      hasRuns && [h("td.number.minor", null, node.runs ? count(node.runs) : ""), h("td.number", null, node.runs ? duration(node.perRun) : "")],
      !isResult && h("td.number.muted.minor", null, ids), h("td.object.muted.minor", { title: program?.attach }, program?.attach || program?.type),
      !isResult && h("td.object.muted.minor", { title: program?.owner }, program?.owner));
  });
  // In a command's result, hotbee itself loaded the programs, so their IDs and owner say nothing.
  const columns = [["th", "Program"], ["th.number", "Share"], ["th.number", amountTitle(event)],
    hasRuns && ["th.number.minor", "Runs"], hasRuns && ["th.number", "Per run"],
    !isResult && ["th.number.minor", "ID"], ["th.minor", "Hook"], !isResult && ["th.minor", "Owner"]];
  return card("programs", "BPF programs", null, table(columns.filter(Boolean), rows), more);
}

const amountTitle = (event) => (event.isTime ? event.timeTitle : event.unit.isExact ? event.unit.title : "Events");

// helpersCard has the rows of 'hotbee report --sort helper,map', or of either key.
function helpersCard(state) {
  const { event, whole, weigh, amount, matches } = state;
  const by = ["helper", "map"].includes(view.get("by")) ? view.get("by") : "";
  const sums = new Map();
  for (const helper of event.helpers) {
    const [name, map] = [by === "map" ? "" : helper.name, by === "helper" ? "" : helper.map];
    const key = JSON.stringify([name, map]);
    sums.set(key, { name, map, key, weight: weigh(helper) + (sums.get(key)?.weight ?? 0) });
  }
  const found = [...sums.values()].filter((row) => row.weight > 0 && (row.name || row.map) && (!matches || matches(row)));
  const [shown, more] = firstOf(found.sort(heaviestFirst), "helpers", HELPER_ROWS);
  const pick = ({ name, map }) => {
    const inPrograms = [...(event.sources ?? []).keys()].filter((i) => event.sources[i].group < event.programs.length);
    const place = callingLine(state, inPrograms, name, map);
    openSource(place?.source ?? -1, place?.line, { fn: "" });
    document.getElementById("source")?.scrollIntoView({ block: "nearest" });
  };
  const rows = shown.map((row) => h("tr", null,
    h("td.name", null, link("helper" + row.key, () => pick(row), row.name || row.map)), !by && h("td.name", null, row.map),
    h("td.number", { style: heat(row.weight, whole) }, percent(row.weight, whole)), h("td.number.minor", null, amount(row.weight))));
  const columns = [["th", by === "map" ? "Map" : "Helper"], ...(by ? [] : [["th", "Map"]]), ["th.number", "Share"], ["th.number.minor", amountTitle(event)]];
  const tools = choice("by", [["", "Both"], ["helper", "By helper"], ["map", "By map"]], by, (value) => view.set({ by: value }));
  return card("helpers", "Helpers and maps", tools, table(columns, rows), more, matches && !found.length && noMatch());
}
