// Draws units, on the paper and as tiles in the plan. A document's words only ever become text nodes.

const paper = document.getElementById("paper");
const plan = document.getElementById("plan");
const CLASSES = { item: "item", field: "field", code: "code", row: "table-row" }; // each takes a line of its own

let shown = []; // for each unit, its element on the paper and its element in the plan

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// A unit with no `content` is planned but not yet written.
export function draw(units) {
  const blocks = document.createDocumentFragment();
  const outline = document.createDocumentFragment();
  let paragraph, tiles;
  shown = units.map((unit) => {
    const span = element("span", `unit ${CLASSES[unit.kind] ?? ""}`);
    const heading = unit.kind === "heading";
    const mark = heading ? element("button", unit.depth > 2 ? "deep" : "") : element("span", "tile");
    if (heading) {
      blocks.append(element(`h${Math.min(unit.depth || 2, 6)}`, "", span));
      outline.append(mark);
      paragraph = tiles = null;
    } else {
      (paragraph ??= blocks.appendChild(element("p", ""))).append(span, " ");
      (tiles ??= outline.appendChild(element("div", "tiles"))).append(mark);
      if (unit.after === "\n\n") paragraph = null;
    }
    span.dataset.number = mark.dataset.number = unit.number;
    span.tabIndex = unit.number === 1 ? 0 : -1;
    span.setAttribute("role", "button");
    span.setAttribute("aria-pressed", Boolean(unit.pinned));
    for (const part of [span, mark]) part.classList.toggle("pinned", Boolean(unit.pinned));
    return [span, mark];
  });
  for (const unit of units) {
    write(unit.number, unit.kind === "heading" ? unit.content : (unit.text ?? unit.content), unit.tokens);
    colour(unit.number, unit.vector);
  }
  paper.replaceChildren(blocks);
  plan.replaceChildren(outline);
}

export function write(number, text, tokens) {
  if (!shown[number - 1]) return;
  const [span, mark] = shown[number - 1];
  const blank = text === null;
  span.textContent = blank ? "word ".repeat(Math.max(tokens, 3)).trim() : text || "…";
  for (const part of [span, mark]) part.classList.toggle("blank", blank);
  if (mark.tagName === "BUTTON") mark.textContent = text || "…";
  else if (!blank) mark.title = text.slice(0, 200);
  mark.style.setProperty("--words", span.textContent.length / 6);
}

// The first three dimensions, which vary most, become a hue, its strength and its lightness.
export function colour(number, vector) {
  const mark = shown[number - 1]?.[1];
  if (!mark || !vector?.length) return;
  const [x, y = 0, z = 0] = vector;
  mark.classList.add("placed");
  mark.style.setProperty("--hue", (Math.atan2(y, x) * 180) / Math.PI + 360);
  mark.style.setProperty("--chroma", 0.05 + 0.08 * Math.tanh(Math.hypot(x, y)));
  mark.style.setProperty("--light", 0.08 * Math.tanh(z));
}

// Gives the class `name` to these units and to no others.
export function flag(name, numbers) {
  const wanted = new Set(numbers);
  shown.forEach((parts, at) => parts.forEach((part) => part.classList.toggle(name, wanted.has(at + 1))));
}

// Tab stops at one unit only, so that it can get past the document.
export function focus(number, scroll) {
  const span = shown[number - 1]?.[0];
  if (!span) return;
  for (const [other] of shown) other.tabIndex = other === span ? 0 : -1;
  span.focus({ preventScroll: true });
  if (scroll) span.scrollIntoView({ block: "nearest" });
}
