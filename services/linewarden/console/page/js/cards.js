// A part in brief, as every list shows it.

import { h } from "./dom.js";
import { linkWith } from "./route.js";
import { pictureSoon } from "./server.js";
import { MARKS, OUTCOMES, clock, figure, sentence } from "./words.js";

const inSight = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && entry.target.load()),
  { rootMargin: "300px" },
);

/** Fetches its picture when it comes into sight. An `img` alone could not send the token. */
class Thumbnail extends HTMLElement {
  static observedAttributes = ["of"];

  attributeChangedCallback() {
    if (this.isConnected) this.load();
  }

  connectedCallback() {
    inSight.observe(this);
  }

  disconnectedCallback() {
    inSight.unobserve(this);
  }

  async load() {
    inSight.unobserve(this);
    const of = this.getAttribute("of");
    this.replaceChildren();
    const drawn = await pictureSoon(...of.split("/"), "thumbnail").then(
      ({ url }) => h("img", { src: url, alt: "" }),
      (error) => h("span", { title: error.message }, "No picture"),
    );
    if (of === this.getAttribute("of")) this.replaceChildren(drawn);
  }
}
customElements.define("part-thumbnail", Thumbnail);

export function outcomeBadge(outcome) {
  const { tone, words } = OUTCOMES[outcome];
  return h("span.badge", { class: tone }, words);
}

/** One that is too long loses its start, which says less than its end. */
export const partId = ({ part_id }) => h("span.id", { title: part_id }, h("bdi", part_id));

export function markBadge(mark) {
  return h("span.badge.mark", { class: MARKS[mark].tone }, MARKS[mark].done);
}

export function cards(parts) {
  return parts.map((part) =>
    h(
      "a.card",
      { href: linkWith({ part: part.id }), "data-id": part.id, "data-view": part.view },
      h(
        ".picture",
        part.view === null
          ? h("span", part.outcome === "OK" ? "Frames not kept" : "No picture")
          : h("part-thumbnail", { of: `${part.id}/${part.view}` }),
        h(
          ".badges",
          part.challenge && h("span.badge.mark.plain", "Challenge"),
          h("span.review", part.review ? markBadge(part.review) : null),
        ),
      ),
      h(
        ".caption",
        partId(part),
        h(
          ".row",
          h("span.what", { class: OUTCOMES[part.outcome].tone }, summary(part)),
          part.ratio &&
            h("span.faint", { title: "Score over threshold" }, `${figure(part.ratio)}×`),
        ),
        h(".row.faint", h("bdi.what", part.line), h("time", clock(part.id / 1e6))),
      ),
    ),
  );
}

function summary({ outcome, defects, cause }) {
  if (outcome === "NOT_OK") return defects.join(", ");
  return cause ? sentence(cause) : "OK";
}

export function showReviewOnCards(id, mark) {
  for (const spot of document.querySelectorAll(`.card[data-id="${id}"] .review`)) {
    spot.replaceChildren(markBadge(mark));
  }
}
