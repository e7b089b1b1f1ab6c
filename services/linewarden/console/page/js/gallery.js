// The gallery: parts by outcome, review, defect, time, id and tag.

import { cards } from "./cards.js";
import { empty, h, picker, show, tabs } from "./dom.js";
import { go, link, linkWith, tagsField, tagsOf } from "./route.js";
import { get } from "./server.js";
import { MARKS, count, plural, sentence } from "./words.js";

const SHOWS = {
  rejects: "Rejects",
  not_ok: "NOT OK",
  not_decidable: "NOT DECIDABLE",
  samples: "Sampled OK",
  challenges: "Challenges",
  all: "All",
};
const FILTERS = ["review", "cause", "defect", "tags", "text", "start", "end"];

export async function galleryPage(root, place, { signal }) {
  const asked = Object.fromEntries(["line", "show", ...FILTERS].map((name) => [name, place[name]]));
  const first = await get("parts", asked);
  if (signal.aborted) return;
  const withTag = ([key, value]) =>
    linkWith({ text: null, tags: tagsField({ ...tagsOf(place), [key]: value }) });
  if (!first.counts.all && first.tags.length === 1) return location.replace(withTag(first.tags[0]));

  const shows = Object.entries(SHOWS).map(([each, words]) => [
    linkWith({ show: each }),
    each === (place.show ?? "rejects"),
    words,
    h("span.faint", count(first.counts[each])),
  ]);
  const grid = h(".cards", cards(first.parts));
  show(
    root,
    h(".title", h("h1", "Parts"), tabs("Outcome", shows)),
    filters(place, first),
    first.tags.length > 0 &&
      h(
        ".filters",
        h("span.faint", "Tags that match"),
        first.tags.map((tag) => h("a.chip", { href: withTag(tag) }, tagWords(tag), tagCounts(tag))),
      ),
    first.parts.length
      ? grid
      : empty("No parts match", first.counts.all ? "Another outcome has some." : null),
    first.more && moreButton(grid, asked, signal),
  );
}

export const tagWords = ([key, value]) => [h("bdi.faint", key), h("bdi", value)];

function tagCounts([, , parts, rejects]) {
  return h(
    "span.faint",
    `· ${plural(parts, "part")}`,
    rejects > 0 && h("span.bad", `, ${plural(rejects, "reject")}`),
  );
}

function filters(place, { causes, defects }) {
  const choose = (name, any, options) => {
    const chosen = place[name] ?? "";
    const known = !chosen || options.some(([value]) => value === chosen);
    const all = [["", any], ...options, ...(known ? [] : [[chosen, chosen]])];
    return picker(sentence(name), all, chosen, (value) => go(linkWith({ [name]: value })));
  };
  const marks = Object.entries(MARKS).map(([mark, { done }]) => [mark, done]);
  const tags = Object.entries(tagsOf(place));
  const without = (key) =>
    linkWith({ tags: tagsField(Object.fromEntries(tags.filter(([each]) => each !== key))) });
  return h(
    ".filters",
    choose("review", "Any review", [["none", "Not reviewed"], ...marks]),
    choose(
      "defect",
      "Any defect",
      defects.map(([defect]) => [defect, defect]),
    ),
    choose(
      "cause",
      "Any reason",
      causes.map(([cause]) => [cause, sentence(cause)]),
    ),
    timeField("From", "start", place.start),
    timeField("To", "end", place.end),
    place.text && removable(linkWith({ text: null }), tagWords(["id has", place.text])),
    tags.map((tag) => removable(without(tag[0]), tagWords(tag))),
    FILTERS.some((name) => place[name]) &&
      h(
        "a",
        { href: link({ page: "parts", line: place.line, show: place.show }) },
        "Clear filters",
      ),
  );
}

function removable(href, words) {
  return h(
    "a.chip.set",
    { href, title: "Remove this filter" },
    words,
    h("span", { "aria-hidden": "true" }, "×"),
  );
}

/** The address holds microseconds, and the field local time. */
function timeField(label, name, microseconds) {
  const time = new Date(microseconds / 1000);
  const local = new Date(time - time.getTimezoneOffset() * 60_000);
  const value = isNaN(local) ? "" : local.toISOString().slice(0, 16);
  const apply = ({ target }) => {
    if (target.value !== value)
      go(linkWith({ [name]: Math.max(Date.parse(target.value) * 1000, 0) || null }));
  };
  const onkeydown = (event) => event.key === "Enter" && apply(event);
  return h(
    "label.faint",
    label,
    h("input", { type: "datetime-local", value, class: value && "set", onblur: apply, onkeydown }),
  );
}

/** It presses itself as it comes into sight. An open part presses it too, to find its next. */
function moreButton(grid, asked, signal) {
  let loading = null;
  const load = async () => {
    try {
      const page = await get("parts", { ...asked, before: grid.lastElementChild.dataset.id });
      grid.append(...cards(page.parts));
      if (!page.more) button.remove();
      button.textContent = "Show more";
    } catch (error) {
      button.textContent = `${error.message} Try again`;
    }
    loading = null;
  };
  const button = h("button", { id: "more", onclick: () => button.load() }, "Show more");
  button.load = () => (loading ??= load());
  const inSight = new IntersectionObserver(([entry]) => entry.isIntersecting && button.load(), {
    rootMargin: "600px",
  });
  inSight.observe(button);
  signal.addEventListener("abort", () => inSight.disconnect());
  return button;
}
