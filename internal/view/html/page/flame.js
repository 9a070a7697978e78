// A flame graph of any tree whose nodes have an id, a name, a weight and children(). The root is on top.

const FLAME_ROW = 22;
const FLAME_MIN_PIXELS = 5;
const FLAME_LETTER_PIXELS = 7.3;

class Flame {
  // describe(node) gives a node's {classes, label, detail}. pick(box) hears of a choice.
  constructor({ describe, pick }) {
    Object.assign(this, { describe, pick });
    this.canvas = h("div.flame-canvas", { role: "group", "aria-label": "Flame graph. Arrow keys move, Enter zooms, Escape zooms out." });
    this.scroller = h("div.flame", null, this.canvas);
    this.detail = h("p.detail", { "aria-live": "polite" });
    this.element = h("div", null, this.scroller, this.detail);
    this.canvas.addEventListener("keydown", (event) => this.move(event));
  }

  // draw shows the node at a path of ids such as "3.17", with its ancestors above it.
  draw(root, zoom) {
    this.boxes = [];
    this.pixels = this.canvas.clientWidth || 800;
    let box = this.add(root, null, 0, 1);
    for (const id of zoom.split(".").filter(Boolean)) {
      const child = childWithID(box.node, id);
      if (!child) break;
      box.element.classList.add("above");
      box = this.add(child, box, 0, 1);
    }
    this.zoomed = box;
    for (let next = this.boxes.length - 1; next < this.boxes.length; next++) this.addChildren(this.boxes[next]);
    box.element.tabIndex = 0;
    this.canvas.style.height = FLAME_ROW * (this.boxes.at(-1).depth + 1) + "px";
    this.canvas.replaceChildren(...this.boxes.map(({ element }) => element));
    this.show(box);
  }

  // Children that are too narrow to see share a box, which opens only when it is zoomed.
  addChildren(box) {
    if (box.node.parts && box !== this.zoomed) return;
    const children = box.node.children();
    const scale = box.width / Math.max(box.node.weight, sum(children, (child) => child.weight));
    const shown = children.filter((child) => child.weight * scale * this.pixels >= FLAME_MIN_PIXELS);
    // If no part of a zoomed box is wide enough either, a tenth of them leads on.
    const size = box.node.parts && !shown.length ? Math.ceil(children.length / 10) : children.length;
    for (let from = shown.length; from < children.length; from += size) {
      shown.push(from + 1 === children.length ? children[from] : bundle(children, from, from + size));
    }
    let left = box.left;
    for (const child of shown) {
      const width = child.weight * scale;
      if (width * this.pixels >= 1) this.add(child, box, left, width);
      left += width;
    }
  }

  add(node, parent, left, width) {
    const depth = parent ? parent.depth + 1 : 0;
    const path = !parent ? "" : parent.path ? `${parent.path}.${node.id}` : String(node.id);
    const { classes, label, detail } = this.describe(node);
    const box = { node, parent, left, width, depth, path, detail };
    box.element = h("button.frame" + classes, {
      style: `left:${100 * left}%;width:${100 * width}%;top:${FLAME_ROW * depth}px`,
      tabindex: -1, "aria-label": detail, "data-key": "frame" + path, "data-name": node.name,
      onclick: () => this.pick(box), onmouseenter: () => this.show(box), onfocus: () => this.focus(box),
    }, width * this.pixels > 24 ? shorten(label, (width * this.pixels - 8) / FLAME_LETTER_PIXELS) : "");
    this.boxes.push(box);
    return box;
  }

  show(box) {
    this.detail.textContent = box.detail;
  }

  move(event) {
    const at = this.boxes.findIndex(({ element }) => element === event.target);
    const box = this.boxes[at];
    const beside = (other) => (other?.depth === box.depth ? other : box);
    const moves = {
      ArrowUp: () => box.parent,
      ArrowDown: () => this.boxes.find((other) => other.parent === box),
      ArrowLeft: () => beside(this.boxes[at - 1]),
      ArrowRight: () => beside(this.boxes[at + 1]),
    };
    if (!box || !moves[event.key]) return;
    event.preventDefault();
    const target = moves[event.key]() ?? box;
    target.element.focus();
  }

  // Tab returns to the box that last had the focus.
  focus(box) {
    for (const { element } of this.boxes) element.tabIndex = element === box.element ? 0 : -1;
    this.show(box);
  }
}

function bundle(children, from, to) {
  const parts = children.slice(from, to);
  return {
    id: `${from}to${to}`, name: `[${count(parts.length)} small]`, kind: "group", parts, children: () => parts,
    weight: sum(parts, (part) => part.weight), samples: sum(parts, (part) => part.samples),
  };
}

function childWithID(node, id) {
  const [from, to] = id.split("to").map(Number);
  const children = node.children();
  return from < to && from < children.length ? bundle(children, from, to) : children.find((child) => String(child.id) === id);
}

// shorten keeps what tells methods apart, which is their end: it drops templates, then parameters, then scopes.
function shorten(name, letters) {
  for (const part of [/(?<=\w)<[^<>]*>/, /(?<=\w)\([^()]+\)( const)?$/, /^[^▲▼]*?(?:::|\/)(?=.)/]) {
    while (name.length > letters && part.test(name)) name = name.replace(part, "");
  }
  return name;
}

// abridged folds the arguments of templates, innermost first, until a name takes a line or two of a table.
// It may break after a scope.
function abridged(name) {
  const most = 60;
  const shown = [2, 1, 0].reduce((text, kept) => (text.length > most ? foldTemplates(text, kept) : text), name);
  const scopes = shown.split(/(?<=::)/).map((scope) => [scope, h("wbr")]);
  return h("span", { title: shown === name ? undefined : name }, scopes);
}

// foldTemplates keeps some levels of brackets. It leaves a name alone if they do not pair.
function foldTemplates(name, kept) {
  let depth = 0;
  const folded = name.replace(/operator[<>=-]+|->|./g, (token) => {
    if (token === ">") depth--;
    const shown = depth > kept ? "" : token === "<" && depth === kept ? "<…" : token;
    if (token === "<") depth++;
    return shown;
  });
  return depth === 0 ? folded : name;
}

const heaviestFirst = (a, b) => b.weight - a.weight || (a.name < b.name ? -1 : a.name > b.name ? 1 : 0);

function legend(entries) {
  return h("span.legend", null, entries.map(([kind, label]) => h("span", null, h("i.frame." + kind), label)));
}
