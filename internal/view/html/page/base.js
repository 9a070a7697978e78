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
  set(changes, { transient = false } = {}) {
    for (const [name, value] of Object.entries(changes)) {
      if (value === "") this.values.delete(name);
      else this.values.set(name, value);
    }
    history[transient ? "replaceState" : "pushState"](null, "", "#" + this.values);
    this.onChange();
  },
};

// redraw runs a change of the page, and gives the focus back to the element that has the same key.
function redraw(draw) {
  const key = document.activeElement?.dataset.key;
  draw();
  if (key && document.activeElement?.dataset.key !== key) {
    document.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  }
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

function masthead(title, facts) {
  document.title = title + " · hotbee";
  const toggleTheme = () => {
    const dark = view.get("theme") ? view.get("theme") === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    view.set({ theme: dark ? "light" : "dark" }, { transient: true });
  };
  return h("header", null,
    h("span.logo", { "aria-hidden": "true" }), h("span.brand", null, "hotbee"), h("h1", null, title),
    h("span.facts", null, facts.filter(Boolean).join(" · ")),
    h("button", { id: "theme", onclick: toggleTheme }, "Light / dark"));
}

function messages(data) {
  const sentence = (text) => text[0].toUpperCase() + text.slice(1) + ".";
  return [
    (data.warnings ?? []).map((text) => h("p.message.warning", { role: "alert" }, h("strong", null, "Warning "), sentence(text))),
    (data.notes ?? []).map((text) => h("p.message", null, h("strong", null, "Note "), text + ".")),
  ];
}

function card(id, title, tools, ...body) {
  return h("section.card", { id, "aria-label": title }, h("div.head", null, h("h2", null, title), tools), body);
}

// choice is a row of buttons of which one is pressed.
function choice(name, options, current, pick) {
  return h("span.choice", { role: "group" }, options.map(([value, label]) =>
    h("button", { "aria-pressed": value === current, "data-key": name + value, onclick: () => pick(value) }, label)));
}

const count = (n) => Math.round(n).toLocaleString("en-US");
const percent = (part, whole) => (whole ? (100 * part) / whole : 0).toFixed(2) + "%";

function duration(ns) {
  const units = ["ns", "µs", "ms", "s"];
  while (Math.abs(ns) >= 999.5 && units.length > 1) {
    ns /= 1000;
    units.shift();
  }
  return ns.toFixed(Math.abs(ns) >= 99.95 || ns === 0 ? 0 : Math.abs(ns) >= 9.995 ? 1 : 2) + " " + units[0];
}

const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);
const bar = (share) => h("span.bar", { "aria-hidden": "true" }, h("span", { style: `width:${Math.min(100, 100 * share)}%` }));
// heat makes small shares visible, and keeps the text on large ones readable.
const heat = (part, whole) => `--heat:${whole && part ? 0.08 + 0.5 * Math.sqrt(Math.min(1, part / whole)) : 0}`;
