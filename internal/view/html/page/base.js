// What both pages share: the data, the view in the URL, elements and numbers.

async function loadData() {
  const text = document.getElementById("data").textContent;
  const packed = Uint8Array.fromBase64 ? Uint8Array.fromBase64(text) : Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
  const buffer = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
  const length = new DataView(buffer).getUint32(0, true);
  return {
    data: JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length))),
    columns: new Uint8Array(buffer, 4 + length),
  };
}

// h makes an element. Strings become text nodes, and are never parsed.
function h(spec, attributes, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

// The view lives in the URL's fragment, so that it can be bookmarked, and Back undoes a step.
const view = {
  values: new URLSearchParams(location.hash.slice(1)),
  onChange: () => {},
  get(name) {
    return this.values.get(name) ?? "";
  },
  // index reads a whole number below a limit.
  index(name, limit, fallback) {
    const value = /^\d+$/.test(this.get(name)) ? Number(this.get(name)) : limit;
    return value < limit ? value : fallback;
  },
  // set takes a step. Changes that follow each other in one gesture, such as typing, are one step.
  set(changes, gesture) {
    const before = String(this.values);
    for (const [name, value] of Object.entries(changes)) {
      if (value === "") this.values.delete(name);
      else this.values.set(name, value);
    }
    if (String(this.values) !== before) {
      history[gesture && gesture === this.gesture ? "replaceState" : "pushState"](null, "", "#" + this.values);
      this.gesture = gesture;
    }
    this.onChange();
  },
};

// redraw runs a change of the page, and gives the focus back to the element that has the same key.
// If that is gone, its card keeps the focus.
function redraw(draw) {
  const key = document.activeElement?.dataset.key;
  const cardID = document.activeElement?.closest(".card")?.id;
  draw();
  if (!key || document.activeElement?.dataset.key === key) return;
  const home = document.getElementById(cardID);
  const heir = document.querySelector(`[data-key="${CSS.escape(key)}"]`) ?? home?.querySelector('[tabindex="0"]') ?? home;
  heir?.focus({ preventScroll: true });
}

async function start(build) {
  const { data, columns } = await loadData();
  const render = build(data, columns);
  view.onChange = () => {
    document.documentElement.dataset.theme = view.get("theme");
    redraw(render);
  };
  addEventListener("popstate", () => {
    view.values = new URLSearchParams(location.hash.slice(1));
    view.gesture = undefined;
    view.onChange();
  });
  addEventListener("resize", view.onChange);
  view.onChange();
  document.body.dataset.ready = Math.round(performance.now());
}

// shortcuts binds single keys, outside text fields.
function shortcuts(actions) {
  addEventListener("keydown", (event) => {
    const action = actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input[type=search], select")) return;
    event.preventDefault();
    action();
  });
}

function masthead(title, facts, tools) {
  document.title = title + " · hotbee";
  const toggleTheme = () => {
    const dark = view.get("theme") ? view.get("theme") === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    view.set({ theme: dark ? "light" : "dark" });
  };
  return h("header", null,
    h("span.logo", { "aria-hidden": "true" }), h("span.brand", null, "hotbee"), h("h1", null, title),
    h("span.facts", null, facts.filter(Boolean).join(" · ")),
    tools, h("button", { id: "theme", onclick: toggleTheme }, "Light / dark"));
}

// messages folds all but the first of many warnings away, so that they do not bury the result.
function messages(warnings, notes) {
  const shown = (warnings ?? []).map((text) => h("p.message.warning", { role: "alert" }, h("strong", null, "Warning: "), text + "."));
  const folded = shown.length > 2 ? shown.splice(1) : [];
  return [
    shown, folded.length > 0 && h("details", { id: "more-warnings" }, h("summary", null, `${folded.length} more warnings`), folded),
    (notes ?? []).map((text) => h("p.message", null, h("strong", null, "Note: "), text + ".")),
  ];
}

// panel shows a part of what a command prints: tables, lines that it indents to keep their shape, and prose.
function panel({ headline, lines, isWarning }) {
  const blocks = (lines ?? []).join("\n").match(/^[\t\v].*(\n[\t\v].*)*|^ .*(\n .*)*|.+/gm) ?? [];
  const show = (block) => (/^[\t\v]/.test(block) ? printedTable(block) : h(block[0] === " " ? "pre" : "p", null, block));
  // A number stays with its unit.
  const title = headline.replace(/(?<=\d) (?=[nµm]?s\b)/g, "\u00a0");
  return h(isWarning ? "section.panel.warning" : "section.panel", null, h(title.endsWith(".") ? "p" : "h2", null, title), blocks.map(show));
}

// printedTable takes lines in which each cell follows \t, or \v if it is a number.
function printedTable(text) {
  const [titles, ...rows] = text.split("\n").map((line) => line.split(/(?=[\t\v])/));
  const kind = (cell) => (cell[0] === "\v" ? ".number" : ".text");
  return table(titles.map((cell) => ["th" + kind(cell), cell.slice(1)]),
    rows.map((row) => h("tr", null, row.map((cell, i) => h("td" + kind(cell), { "data-title": titles[i].slice(1) }, cell.slice(1))))));
}

// fill replaces an element's children, which it takes as h does.
const fill = (element, ...children) => element.replaceChildren(...children.flat(Infinity).filter(Boolean));

const link = (key, onclick, label) => h("button.link", { "data-key": key, onclick }, label);

// table takes its columns as pairs of an element's spec and its title.
function table(columns, rows) {
  return h("table", null, h("thead", null, h("tr", null, columns.map(([spec, title]) => h(spec, null, title)))), h("tbody", null, rows));
}

// firstOf returns as many of some items as the view asks for under a name, and the button that asks for more.
function firstOf(items, name, usual) {
  const limit = view.index(name, 1e6, usual);
  const ask = () => view.set({ [name]: limit * 4 });
  return [items.slice(0, limit), items.length > limit && h("button.more", { "data-key": "more" + name, onclick: ask }, `Show more of ${count(items.length)}`)];
}

function card(id, title, tools, ...body) {
  return h("section.card", { id, "aria-label": title, tabindex: -1 }, h("div.head", null, h("h2", null, title), tools), body);
}

// choice is a row of buttons of which one is pressed.
function choice(name, options, current, pick) {
  return h("span.choice", { role: "group" }, options.map(([value, label]) =>
    h("button", { "aria-pressed": value === current, "data-key": name + value, onclick: () => pick(value) }, label)));
}

const count = (n) => Math.round(n).toLocaleString("en-US");
const percent = (part, whole) => fixed(whole ? (100 * part) / whole : 0, 2) + "%";

// fixed rounds as the command line does: an exact half goes to the even digit, where toFixed would go up.
function fixed(value, digits) {
  const isHalfway = Math.abs(value * 2 ** (digits + 1)) % 2 === 1;
  const scale = 10 ** digits / 2;
  return (isHalfway ? Math.round(value * scale) / scale : value).toFixed(digits);
}

function duration(ns) {
  const units = ["ns", "µs", "ms", "s"];
  while (Math.abs(ns) >= 999.5 && units.length > 1) {
    ns /= 1000;
    units.shift();
  }
  return fixed(ns, Math.abs(ns) >= 99.95 || ns === 0 ? 0 : Math.abs(ns) >= 9.995 ? 1 : 2) + " " + units[0];
}

const sum = (items, weigh) => items.reduce((total, item) => total + weigh(item), 0);
// heaviest returns the first of the items that weigh the most, or undefined if there are none.
const heaviest = (items, weigh) => items.reduce((best, item) => (weigh(item) > weigh(best) ? item : best), items[0]);
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);
// heat makes small shares visible, and keeps the text on large ones readable.
const heat = (part, whole) => `--heat:${whole && part ? 0.08 + 0.5 * Math.sqrt(Math.min(1, part / whole)) : 0}`;
