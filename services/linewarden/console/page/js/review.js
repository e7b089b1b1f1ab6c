// Reviewing a part. A review is added to the record, and never changes the verdict.

import { markBadge, showReviewOnCards } from "./cards.js";
import { h, show } from "./dom.js";
import { get, post } from "./server.js";
import { MARKS, clockOf } from "./words.js";

const MEANINGS = {
  OK: { confirm: "It is good", escape: "It is bad" },
  NOT_OK: { confirm: "It is bad", false_reject: "It is good" },
  NOT_DECIDABLE: { confirm: "Rightly rejected", false_reject: "It is good" },
};

/** Gives {element, keys}. `onStored` is called once a review is on record. */
export function reviewPanel(part, onStored) {
  const path = `parts/${part.id}/reviews`;
  const past = h(".past");
  const fault = h("p.bad", { role: "alert" });
  const field = (words, maxlength, key) =>
    h("input", { "aria-label": words, placeholder: `${words} (${key})`, maxlength });
  const [label, note] = [field("Kind of defect", 64, "D"), field("Note", 2000, "N")];
  let reviews = [];
  let isSaving = false;

  const buttons = part.marks.map((mark) =>
    h(
      "button.verdict",
      { class: MARKS[mark].tone, "data-mark": mark, onclick: () => save(mark) },
      h("span", h("b", MARKS[mark].action), h("small", MEANINGS[part.outcome][mark])),
      h("kbd", MARKS[mark].key.toUpperCase()),
    ),
  );

  function draw(standing) {
    buttons.forEach((button) =>
      button.setAttribute("aria-pressed", button.dataset.mark === standing),
    );
    show(past, reviews.toReversed().map(pastReview));
    if (standing) showReviewOnCards(part.id, standing);
  }

  async function save(mark) {
    if (isSaving) return;
    isSaving = true;
    try {
      reviews.push(await post(path, { mark, note: note.value, label: label.value }));
      fault.textContent = note.value = label.value = "";
      draw(mark);
      onStored(mark);
    } catch (error) {
      fault.textContent = `The review of ${part.part_id} was not saved. ${error.message}`;
      if (!fault.isConnected) alert(fault.textContent); // another part is on show by now
    }
    isSaving = false;
  }

  draw(part.review);
  get(path).then(
    (stored) => {
      if (stored.reviews.length <= reviews.length) return;
      reviews = stored.reviews;
      draw(reviews.at(-1).mark);
    },
    (error) => part.review && show(past, markBadge(part.review), h("p.faint", error.message)),
  );

  const element = h(
    "section.reviewing",
    buttons.length
      ? [h(".halves", buttons), h(".halves", label, note)]
      : h("p.faint", "To review it, your token needs the role administer."),
    fault,
    past,
  );
  const keys = Object.fromEntries(part.marks.map((mark) => [MARKS[mark].key, () => save(mark)]));
  return { element, keys: { ...keys, d: () => label.focus(), n: () => note.focus() } };
}

function pastReview({ mark, by, time, note, label }) {
  return h(
    "",
    h(
      ".row",
      h("span", markBadge(mark), " ", h("bdi", label)),
      h("span.faint", `${by}, ${clockOf(time)}`),
    ),
    note && h("p.said", { dir: "auto" }, note),
  );
}
