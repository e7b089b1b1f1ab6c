// One part, over the list that it was opened from. The keys walk along that list.

import { outcomeBadge, partId } from "./cards.js";
import { failure, h, isTyping, show } from "./dom.js";
import { partFacts, viewFacts } from "./facts.js";
import { reviewPanel } from "./review.js";
import { linkWith } from "./route.js";
import { get, picture } from "./server.js";
import { boxedFindings, viewer } from "./viewer.js";
import { MARKS, OUTCOMES } from "./words.js";

const dialog = document.getElementById("part");
const layers = { heat: true, boxes: true }; // they stay as they are from part to part
let openId = null;
let keys = {}; // of the part on show: none while the next loads, so none is marked unseen
let lastStored = "";

export async function openPart(id) {
  if (id === openId) return;
  [openId, keys] = [id, {}];
  dialog.classList.add("loading");
  const part = await get(`parts/${id}`).catch((error) => error);
  if (id !== openId) return;
  if (part instanceof Error) show(dialog, h("header", h("h2", "Part"), walkers()), failure(part));
  else draw(part);
  dialog.classList.remove("loading");
  if (!dialog.open) dialog.showModal();
  dialog.focus();
}

export function closePart() {
  const card = cardOf(openId);
  [openId, keys, lastStored] = [null, {}, ""];
  dialog.close();
  show(dialog);
  card?.focus();
}

const cardOf = (id) => document.querySelector(`.card[data-id="${id}"]`);
const leave = () => location.replace(linkWith({}));

function neighbour(step) {
  const listed = [...document.querySelectorAll(".card")];
  const at = listed.indexOf(cardOf(openId));
  return at < 0 ? null : listed[at + step];
}

async function walk(step) {
  const from = openId;
  if (step > 0 && !neighbour(step)) {
    const own = keys;
    keys = {};
    await document.getElementById("more")?.load();
    if (from !== openId) return;
    keys = own;
  }
  const next = neighbour(step);
  if (!next) return;
  history.replaceState(null, "", linkWith({ part: next.dataset.id }));
  openPart(Number(next.dataset.id));
}

function walkers() {
  const button = (label, sign, onclick) =>
    h("button.square", { "aria-label": label, title: label, onclick }, sign);
  return h(
    ".group",
    button("Previous (←)", "‹", () => walk(-1)),
    button("Next (→)", "›", () => walk(1)),
    button("Close (Esc)", "×", leave),
  );
}

function draw(part) {
  const { views, reason } = part.verdict;
  const [screen, facts] = [h(".screen"), h("")];
  const stored = h("span.stored.faint.what", { role: "status" }, lastStored);
  const review = reviewPanel(part, (mark) => {
    stored.textContent = lastStored = `${MARKS[mark].done}: ${part.part_id}`;
    if (part.id === openId) walk(1);
  });
  let current, shownView;

  const toggles = Object.entries({ heat: "Heat map", boxes: "Boxes" }).map(([layer, words]) =>
    h("button", { "data-layer": layer, onclick: () => toggle(layer) }, words, h("kbd", words[0])),
  );
  const viewButtons = views.map(({ name, outcome }, index) =>
    h(
      "button.view",
      { class: OUTCOMES[outcome.replace("OUTCOME_", "")]?.tone, onclick: () => showView(index) },
      name,
    ),
  );

  function applyLayers() {
    for (const button of toggles) {
      button.setAttribute("aria-pressed", layers[button.dataset.layer]);
      screen.classList.toggle(`no-${button.dataset.layer}`, !layers[button.dataset.layer]);
    }
    if (layers.heat) current.showHeat();
  }

  function toggle(layer) {
    layers[layer] = !layers[layer];
    applyLayers();
  }

  function showView(index) {
    [current, shownView] = [viewer(part, index), views[index]];
    viewButtons.forEach((button, each) => button.setAttribute("aria-pressed", each === index));
    toggles[0].disabled = !part.pictures[index].heat;
    show(screen, current.element);
    show(facts, viewFacts(part, index, current.zoomTo));
    applyLayers();
  }

  function zoomToFinding() {
    const [first] = boxedFindings(shownView);
    if (!current.isFitted()) current.fit();
    else if (first) current.zoomTo(first.box);
    else current.zoomBy(2);
  }

  const zoomIn = () => current.zoomBy(1.5);
  const zoomOut = () => current.zoomBy(1 / 1.5);
  show(
    dialog,
    h(
      "header",
      outcomeBadge(part.outcome),
      part.challenge && h("span.badge.plain", "Challenge"),
      h("h2", partId(part)),
      stored,
      walkers(),
    ),
    h(
      ".looking",
      screen,
      h(
        ".tools",
        h(".group", viewButtons),
        h(".group", toggles),
        h(
          ".group",
          h("button.square", { "aria-label": "Zoom out", onclick: zoomOut }, "−"),
          h("button.square", { "aria-label": "Zoom in", onclick: zoomIn }, "+"),
          h("button", { onclick: zoomToFinding }, "Close-up", h("kbd", "Z")),
        ),
      ),
    ),
    h("aside", h("p.reason", reason), review.element, facts, partFacts(part)),
  );
  keys = { ...review.keys };
  if (!views.length) return;
  showView(
    part.view ??
      Math.max(
        0,
        views.findIndex((view) => view.frame),
      ),
  );
  views.slice(0, 9).forEach((_, index) => (keys[index + 1] = () => showView(index)));
  Object.assign(keys, {
    h: () => toggle("heat"),
    b: () => toggle("boxes"),
    z: zoomToFinding,
    "+": zoomIn,
    "=": zoomIn,
    "-": zoomOut,
    0: () => current.fit(),
  });

  const next = neighbour(1)?.dataset;
  if (next?.view) picture(next.id, next.view, "frame").catch(() => {}); // it is asked for again
}

const STEPS = { arrowright: 1, j: 1, arrowleft: -1, k: -1 };

// On the document, since a control that is redrawn takes the focus with it.
document.addEventListener("keydown", (event) => {
  if (!dialog.open || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const key = event.key.toLowerCase();
  if (isTyping(event)) {
    if (key !== "enter" && key !== "escape") return;
    dialog.focus();
  } else if (key in STEPS) walk(STEPS[key]);
  else if (!keys[key]) return;
  else if (!event.repeat) keys[key](); // a key that is held must not mark part after part
  event.preventDefault();
});
dialog.addEventListener("close", () => openId !== null && !dialog.open && leave());
dialog.addEventListener("mousedown", (event) => event.target === dialog && leave());
