// The comparison: each later version against the first, as verdicts, a differential flame graph and side by side.

const VERDICT_ROWS = 12;
const FUNCTION_ROWS = 12;

start((data) => {
  const programs = data.programs ?? [];
  const slots = Object.fromEntries(["verdicts", "summary", "sources"].map((name) => [name, h("div.slot")]));
  let program, later;
  const cost = (value) => (program.unit === "ns" ? duration(value) : value.toLocaleString("en-US", { maximumFractionDigits: value < 1000 ? 2 : 0 }));

  // Both versions give a box its width, so that what was removed shows as well as what was added.
  const box = (node, id) => ({
    ...node, id, weight: node.costs[0] + node.costs[later],
    children: () => (node.children ?? []).map(box).sort(heaviestFirst),
  });
  const flame = new Flame({
    describe: (node) => {
      // Functions are judged by their own code and their helpers, as in the table.
      const judged = node.kind === "program" ? program : node.kind !== "helper" && program.functions?.find(({ name }) => name === node.name);
      const change = judged?.changes?.[later - 1];
      const [before, after] = [0, later].map((version) => cost(sum(node.parts ?? [node], (part) => part.costs[version])));
      const told = change?.verdict && [judged !== program && "own cost", change.text, change.interval && `(${change.interval})`, change.verdict].filter(Boolean).join(" ");
      return {
        classes: "." + tone(change),
        label: tone(change) === "noise" ? node.name : `${ARROWS[tone(change)]}${change.text}  ${node.name}`,
        detail: [`${before} → ${after} with callees`, told, node.name].filter(Boolean).join(" · "),
      };
    },
    pick: ({ node, path }) => {
      view.set({ zoom: path });
      const at = program.functions?.findIndex(({ name }) => name === node.name) ?? -1;
      if (node.kind !== "helper") document.getElementById("function" + at)?.scrollIntoView({ block: "nearest", behavior: "smooth" });
    },
  });
  shortcuts({ Escape: () => view.set({ zoom: "" }) });
  const tones = programs[0]?.isExact ? ["▲ more", "▼ fewer", "the same"] : ["▲ slower", "▼ faster", "within noise, or not judged"];
  document.body.append(masthead(data.versions.join(" → "), []), h("main.single", null, h("div.column", null,
    messages(data.warnings), slots.verdicts, messages(null, data.notes), slots.summary,
    programs.length > 0 && card("flame", "Differential flame graph", null, flame.element, h("div.foot", null,
      legend(["slower", "faster", "noise"].map((kind, i) => [kind, tones[i]])), h("span.muted", null, "Width is the cost in both versions together · A function's change is of its own cost"))),
    slots.sources, h("p.muted.pad", null, data.basis))));

  return () => {
    later = Math.max(1, view.index("version", data.versions.length, 1));
    program = programs[view.index("program", programs.length, 0)];
    const versions = data.versions.length > 2 && choice("version", [...data.versions.entries()].slice(1), later, (version) => view.set({ version }));
    const row = (thing, name) => h("tr", null, name, [0, later].map((i) => h("td.number", null, thing.costs[i].text || "–")),
      changeCell("td.number", thing.changes[later - 1]), h("td.muted.minor", null, thing.changes[later - 1].interval));
    const changes = (rows) => table([["th", ""], ...[0, later].map((i) => ["th.number.version", data.versions[i]]), ["th.number", "Change"],
      ["th.minor.wide", programs[0]?.isExact ? "" : "Confidence interval"]], rows);

    const [listed, more] = firstOf(programs, "programs", VERDICT_ROWS);
    const choose = (other, i) => h("td.name", { "aria-current": other === program }, link("program" + i, () => view.set({ program: i, zoom: "" }), other.name));
    const commands = data.commands;
    // A significant change is listed wherever it ranks.
    const [first, moreFunctions] = firstOf(program?.functions ?? [], "functions", FUNCTION_ROWS);
    const functions = (program?.functions ?? []).filter((f, i) => i < first.length || tone(f.changes[later - 1]) !== "noise");
    fill(slots.verdicts, card("verdicts", "Verdicts", versions,
      (commands?.names ?? []).map((name) => h("p.pad", null, h("code", null, name))), (commands?.verdicts ?? []).map((headline) => panel({ headline })),
      listed.map((other) => (other.verdicts[later - 1] ?? []).map(panel)), more));
    fill(slots.summary,
      commands && card("commands", "Time per run of the command", null, changes(commands.rows.map((thing, i) => row(thing, h(i < 2 ? "th.name" : "td.name.indent", null, thing.name))))),
      programs.length > 1 && card("programs", "Programs", null, changes(listed.map((other, i) => row(other, choose(other, i))))),
      program && card("changes", `${program.name}: ${program.unit === "ns" ? "time" : program.unit} ${program.unit === "visits" ? "by the verifier" : program.per}`, null, changes([
        row(program, h("th.name", null, program.name)),
        functions.map((f) => row(f, h("td.name.indent", null, abridged(f.label)))),
        program.firstPass && row(program.firstPass, h("th.name", null, program.firstPass.name))]), moreFunctions));
    if (!program) return;
    flame.draw(box(program.tree, 0), view.get("zoom"));
    const peak = Math.max(program.costs[0].value, program.costs[later].value);
    fill(slots.sources, (program.functions ?? []).map((f, i) => f.lines && sideBySide(f, i, later, peak)));
  };
});

const TONES = { slower: "slower", more: "slower", faster: "faster", fewer: "faster" };
const ARROWS = { slower: "▲ ", faster: "▼ " };
const tone = (change) => TONES[change?.verdict] ?? "noise";

function changeCell(spec, change) {
  const text = tone(change) === "noise" ? `${change.text} ${change.verdict}`.trim() : ARROWS[tone(change)] + change.text;
  return h(`${spec}.change.${tone(change)}`, { title: change.interval }, text);
}

const MARK_SIGNS = { edited: "~", added: "+", removed: "-", moved: ">" };

// An object may know a line's number, and not its text.
const placeOf = ({ file = "", number }) => (number ? `${baseName(file)}:${number}` : "code without a source line");

function sideBySide(f, index, later, peak) {
  const side = (line, version, name) => {
    const source = line.sources[version];
    const mark = line.marks[later - 1];
    const { value, text } = line.costs[version];
    const style = heat(value, peak);
    return [
      h("span.cost." + name, { style }, value ? text : ""),
      h("span.side." + name, { style, title: source?.file }, source && [
        h("span.number", null, source.number), h("span.mark", { title: mark }, MARK_SIGNS[mark]),
        h("span.code" + (source.text ? "" : ".aside"), null, source.text || placeOf(source))]),
    ];
  };
  const rows = f.lines.filter((line) => line.sources[0] || line.sources[later]).map((line) => {
    const change = line.changes[later - 1];
    return h("div.pair", { "data-mark": line.marks[later - 1] }, side(line, 0, "before"), side(line, later, "after"), tone(change) !== "noise" && changeCell("span", change));
  });
  return card("function" + index, f.label, changeCell("span", f.changes[later - 1]), h("div.sides", null, rows));
}
