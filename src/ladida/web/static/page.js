// What the writer's clicks and keys do. The server holds the draft; this holds its last answer and the selection.

import { call, generate } from "./api.js";
import * as view from "./view.js";

const $ = (id) => document.getElementById(id);
const vectors = new Map(); // by a unit's content, so that tiles keep their colours through an edit
const downloaded = new Map(); // the revision of each draft when it was last downloaded

let server, draft;
let selected = 0; // a unit's number
let comparing = false;
let writing = false;
let queue = Promise.resolve();
let waiting = 0;
let running, picturing; // AbortControllers

// Actions run one after another, so three quick undos are three undos.
function act(action) {
  document.body.ariaBusy = ++waiting > 0;
  queue = queue.then(async () => {
    running = new AbortController();
    try {
      await action(running.signal);
    } catch (error) {
      const stopped = running.signal.aborted;
      if (draft) await load(draft.id).catch(() => show(draft)); // it may have changed elsewhere
      else compose();
      say(stopped ? "Stopped." : error.message, stopped ? "" : "bad");
    }
    document.body.ariaBusy = --waiting > 0;
  });
}

function say(message, tone = "") {
  Object.assign($("notice"), { hidden: !message, className: tone });
  $("message").textContent = message;
  $("stop").hidden = tone !== "working";
}

async function refresh() {
  server = await call("GET", "");
  $("drafts").replaceChildren(...server.drafts.map(({ id, name }) => new Option(name, id)));
  const { takes, labels } = server.model;
  for (const field of document.querySelectorAll("[data-takes]")) {
    field.hidden = !takes.includes(field.dataset.takes) || (field.dataset.takes === "label" && !labels.length);
  }
  if ($("brief").label.length === 1) $("brief").label.append(...labels.map((label) => new Option(label, label)));
}

async function load(id) {
  const next = await call("GET", `/drafts/${id}`);
  say("");
  show(next);
}

async function adopt(text, name, label) {
  const next = await call("POST", "/drafts", { text, name: name.slice(0, 200), label });
  await refresh();
  say("");
  show(next);
}

function show(next) {
  const before = draft?.id === next.id ? new Set(draft.units.map((unit) => unit.text)) : null;
  if (!before) selected = 0;
  draft = next;
  writing = false;
  comparing &&= draft.choices.length > 0;
  history.replaceState(null, "", `#${draft.id}`);
  document.title = `${draft.name} · Ladida`;
  $("drafts").value = draft.id;
  view.draw(draft.units.map((unit) => ({ ...unit, vector: vectors.get(unit.content) })));
  const fresh = draft.units.filter((unit) => before && !before.has(unit.text)).map((unit) => unit.number);
  view.flag("fresh", fresh);
  if (draft.notes.length) say(draft.notes.splice(0).join(" "));
  reveal("desk");
  select(fresh.length && !section(selected).some((unit) => fresh.includes(unit.number)) ? fresh[0] : selected, comparing);
  picture();
}

async function picture() {
  const { id, units, revision } = draft;
  picturing?.abort();
  if (units.every((unit) => vectors.has(unit.content))) return;
  picturing = new AbortController();
  const plan = await call("GET", `/drafts/${id}/plan`, null, picturing.signal).catch(() => null); // grey tiles will do
  if (plan?.revision !== revision) return;
  units.forEach((unit, at) => vectors.set(unit.content, plan.vectors[at]));
  if (!writing) for (const unit of draft.units) view.colour(unit.number, vectors.get(unit.content));
}

function reveal(id) {
  for (const other of ["brief", "desk"]) $(other).hidden = other !== id;
  if (document.activeElement.closest("[hidden]")) document.activeElement.blur(); // or it would swallow the next keys
  controls();
}

function compose() {
  writing = false;
  reveal("brief");
  $("brief").querySelector("label:not([hidden]) > *").focus();
}

const editing = () => Boolean(draft) && !writing && !$("desk").hidden;
const creates = () => server?.file && !server.file.exists;

function controls() {
  const unit = editing() ? draft.units[selected - 1] : null;
  const inFile = draft?.id === "file";
  $("undo").disabled = !(editing() && draft.can_undo);
  $("redo").disabled = !(editing() && draft.can_redo);
  $("save").disabled = !editing();
  $("close").disabled = !editing() || inFile;
  $("save").textContent = inFile ? "Download" : "Save";
  $("save").title = `${creates() ? `Save to ${server.file.name}` : "Download as Markdown"} (Ctrl+S)`;
  $("saved").textContent = !editing() ? "" : inFile ? "Saved" : unsaved() ? "Not saved" : "Downloaded";
  $("drafts").hidden = $("dock").hidden = !editing();
  $("back").hidden = !draft;
  $("hint").hidden = Boolean(unit);
  $("actions").hidden = !unit;
  $("retyping").hidden = true;
  $("choices").hidden = !(unit && comparing);
  if (!unit) return;
  $("pin").firstChild.textContent = unit.pinned ? "Unpin" : "Pin";
  $("reroll").firstChild.textContent = unit.kind === "heading" ? "Reroll section" : "Reroll";
  $("expand").disabled = !headingAbove();
  const options = draft.choices.map((changes, at) => option(at + 1, changes.map((change) => change.new).join(" … ")));
  $("choices").replaceChildren(...options, option("Esc", "Keep it as it is"));
}

const unsaved = () => downloaded.get(draft.id) !== draft.revision;

function option(key, text) {
  const button = view.element("button", "", view.element("kbd", "", key), view.element("span", "", text));
  button.dataset.key = key;
  button.onclick = () => (key === "Esc" ? select(selected) : edit({ action: "choose", choice: key }));
  return button;
}

function select(number, compare = false) {
  selected = Math.min(number, draft.units.length);
  comparing = compare;
  view.flag("chosen", [selected]);
  controls();
  view.focus(selected, true);
}

// The unit, or if it is a heading, all that stands under it too.
function section(number) {
  const [first, ...rest] = number ? draft.units.slice(number - 1) : [];
  if (first?.kind !== "heading") return first ? [first] : [];
  const end = rest.findIndex((unit) => unit.kind === "heading" && unit.depth <= first.depth);
  return [first, ...(end < 0 ? rest : rest.slice(0, end))];
}

const headingAbove = () => draft.units.slice(0, selected).findLast((unit) => unit.kind === "heading");

// `body` may be a function, to be asked when the actions before it are done.
function edit(body, working) {
  act(async (signal) => {
    const sent = { ...(body.call?.() ?? body), revision: draft.revision };
    say(working ?? "", "working");
    if (working) {
      picturing?.abort();
      view.flag("working", section(sent.units).filter((u) => !u.pinned && u.kind !== "heading").map((u) => u.number));
    }
    const next = await call("POST", `/drafts/${draft.id}`, sent, signal);
    if (sent.action === "save") await refresh();
    comparing = sent.action === "choices";
    say("");
    show(next);
  });
}

function download() {
  const href = URL.createObjectURL(new Blob([draft.text], { type: "text/markdown" }));
  Object.assign(document.createElement("a"), { href, download: draft.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  downloaded.set(draft.id, draft.revision);
  controls();
}

function nameOf(text) {
  const words = text.match(/[\p{L}\p{N}]+/gu) ?? ["draft"];
  return `${[...words.slice(0, 4).join("-").toLowerCase()].slice(0, 40).join("")}.md`;
}

const redraw = (action) => ({ action, units: selected, strength: $("strength").valueAsNumber });

$("reroll").onclick = () => edit(redraw("reroll"), "Rerolling…");
$("compare").onclick = () => edit(redraw("choices"), "Writing alternatives…");
$("expand").onclick = () => edit({ action: "expand", heading: headingAbove().number }, "Expanding…");
$("undo").onclick = () => edit({ action: "undo" });
$("redo").onclick = () => edit({ action: "redo" });
$("save").onclick = () => (creates() ? edit({ action: "save" }) : act(download));
$("stop").onclick = () => running?.abort();
$("new").onclick = () => act(() => (say(""), compose()));
$("back").onclick = () => act(() => load(draft.id));
$("open").onclick = () => $("file").click();
$("drafts").onchange = ({ target: { value } }) => act(() => load(value));

$("pin").onclick = () => {
  const units = selected;
  edit(() => ({ action: draft.units[units - 1]?.pinned ? "unpin" : "pin", units }));
};

$("close").onclick = () => {
  if (unsaved() && !confirm(`Close ${draft.name} without saving it?`)) return;
  act(async () => {
    await call("DELETE", `/drafts/${draft.id}`);
    draft = null;
    await begin();
  });
};

$("retype").onclick = () =>
  act(() => {
    const unit = draft.units[selected - 1];
    if (unit.pinned) return say("That text is pinned. Unpin it to retype it.", "bad");
    $("actions").hidden = $("choices").hidden = true;
    $("retyping").hidden = false;
    $("retyping").text.value = unit.content;
    $("retyping").text.focus();
  });

$("retyping").onreset = () => select(selected);
$("retyping").onsubmit = (event) => {
  event.preventDefault();
  const body = { action: "retype", unit: selected, text: event.target.text.value, revision: draft.revision };
  act(async () => {
    const next = await call("POST", `/drafts/${draft.id}`, body).catch(async (error) => {
      await load(draft.id).catch(() => {});
      $("actions").hidden = true;
      $("retyping").hidden = false; // what was typed is still there
      say(error.message, "bad");
    });
    if (next) say(""), show(next);
  });
};

$("file").onchange = ({ target }) => {
  const [file] = target.files;
  target.value = "";
  act(async () => {
    const bytes = await file.arrayBuffer();
    let text;
    try {
      text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
    } catch {
      return say(`${file.name} is not UTF-8 text. Save it as UTF-8 Markdown or text.`, "bad");
    }
    await adopt(text, file.name);
  });
};

$("brief").onsubmit = (event) => {
  event.preventDefault();
  const fields = [...event.target.elements].filter((field) => field.name && field.value.trim());
  const brief = Object.fromEntries(fields.map((f) => [f.name, f.type === "number" ? f.valueAsNumber : f.value]));
  act(async (signal) => {
    picturing?.abort();
    say("Planning…", "working");
    try {
      const done = await generate(brief, signal, (event) => {
        if (event.event === "unit") return view.write(event.number, event.content);
        writing = true;
        view.draw(event.units);
        reveal("desk");
        scrollTo(0, 0);
        say("Writing…", "working");
      });
      await adopt(done.text, nameOf(done.text), done.label);
      say(`Seed ${done.seed}. The text is invented, not fact.`);
    } catch (error) {
      compose();
      say(signal.aborted ? "Stopped." : error.message, signal.aborted ? "" : "bad");
    }
  });
};

const numberAt = (event) => editing() && Number(event.target.closest("[data-number]")?.dataset.number);

$("desk").onclick = (event) => numberAt(event) && (waiting || say(""), select(numberAt(event)));
$("paper").ondblclick = (event) => numberAt(event) && $("retype").click();
$("paper").addEventListener("focusin", (event) => {
  const number = numberAt(event);
  if (number && number !== selected && event.target.matches(":focus-visible")) select(number);
});

function typingKey(event) {
  const { form } = event.target;
  if (event.key === "Escape" && form === $("retyping")) return () => form.reset();
  const sends = form === $("retyping") ? !event.shiftKey : event.ctrlKey || event.metaKey;
  if (event.key === "Enter" && sends && event.target.tagName !== "BUTTON") return () => form.requestSubmit();
}

function deskKey(event) {
  const key = event.key.toLowerCase();
  const press = (button) => button && !button.closest("[hidden]") && (() => button.click());
  if (event.ctrlKey || event.metaKey) return press($({ z: event.shiftKey ? "redo" : "undo", y: "redo", s: "save" }[key]));
  if (key === "u") return press($(event.shiftKey ? "redo" : "undo"));
  if (key === "n") return press($("new"));
  if (key === "escape") return () => (say(""), comparing ? select(selected) : (select(0), event.target.blur()));
  if (key === "-" || key === "+" || key === "=") return () => $("strength")[key === "-" ? "stepDown" : "stepUp"]();
  const onUnit = event.target.matches(".unit");
  const arrows = event.target !== $("strength") && { arrowleft: -1, arrowright: 1 };
  const step = { k: -1, j: 1, ...arrows, ...(onUnit && { arrowup: -1, arrowdown: 1 }) }[key];
  if (step) return () => (waiting || say(""), select(Math.max(1, selected + step)));
  if (onUnit && (key === "enter" || key === " ")) return press($(key === " " ? "pin" : "retype"));
  return press([...document.querySelectorAll("[data-key]")].find((button) => button.dataset.key === key));
}

document.onkeydown = (event) => {
  if (event.altKey || event.isComposing || event.target === $("drafts")) return;
  const stops = event.key === "Escape" && !$("stop").closest("[hidden]");
  const response = stops ? $("stop").onclick : event.target.form ? typingKey(event) : editing() && deskKey(event);
  if (!response) return;
  event.preventDefault();
  response();
};

// Coming back from another editor shows what was done there.
window.onfocus = () => {
  if (waiting || !editing() || !$("retyping").hidden) return;
  act(async () => {
    const next = await call("GET", `/drafts/${draft.id}`);
    if (JSON.stringify(next) !== JSON.stringify(draft)) show(next);
  });
};

async function begin() {
  await refresh();
  const wanted = [location.hash.slice(1), "file"].find((id) => server.drafts.some((other) => other.id === id));
  const id = wanted ?? server.drafts.at(-1)?.id;
  await (id ? load(id) : compose());
}

const narrow = matchMedia("(max-width: 52rem)");
(narrow.onchange = () => ($("side").open = !narrow.matches))();

act(begin);
