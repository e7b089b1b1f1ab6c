// The small charts of the lines' page.

import { h, share, svg } from "./dom.js";
import { clock, count, figure, percent, plural, sentence } from "./words.js";

const ABOVE = 58; // of a height of 100: parts stand on the axis, and rejects hang from it
const BELOW = 39;

/** Rejects have a scale of their own, or a line that runs well would show none. */
export function timeline({ ok, not_ok, not_decidable }, start, step) {
  const rejects = not_ok.map((parts, slot) => parts + not_decidable[slot]);
  const all = ok.map((parts, slot) => parts + rejects[slot]);
  const [most, mostRejects] = [Math.max(1, ...all), Math.max(4, ...rejects)];
  const bars = (top, height) =>
    all.map((_, slot) => `M${slot + 0.12} ${top(slot)}h.76v${height(slot)}h-.76z`).join("");
  const hung = (parts) => (BELOW * parts) / mostRejects;
  const tip = (slot) =>
    `${clock(start + slot * step)}\n${plural(all[slot], "part")}\n` +
    `${count(not_ok[slot])} NOT OK\n${count(not_decidable[slot])} NOT DECIDABLE`;
  return h(
    "figure.timeline",
    svg(
      "svg",
      {
        viewBox: `0 0 ${all.length} 100`,
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": "Parts and rejects over time",
      },
      svg("path.parts", {
        d: bars(
          () => ABOVE,
          (slot) => (-ABOVE * all[slot]) / most,
        ),
      }),
      svg("path.axis", { d: `M0 ${ABOVE + 1.5}H${all.length}` }),
      svg("path.bad", {
        d: bars(
          () => 100 - BELOW,
          (slot) => hung(not_ok[slot]),
        ),
      }),
      svg("path.warn", {
        d: bars(
          (slot) => 100 - BELOW + hung(not_ok[slot]),
          (slot) => hung(not_decidable[slot]),
        ),
      }),
      all.map((_, slot) =>
        svg("rect.slot", { x: slot, width: 1, height: 100 }, svg("title", tip(slot))),
      ),
    ),
    h(
      ".scale",
      h("span", h("b", count(most)), "parts"),
      h("span", h("b", count(mostRejects)), "rejects"),
    ),
    h(
      "figcaption",
      h("span", clock(start, false)),
      h("span", clock(start + (step * all.length) / 2, false)),
      h("span", "now"),
    ),
  );
}

/** `rows` are {words, parts, href, tone}, the commonest first. */
export function pareto(rows, total, { cumulative = false } = {}) {
  if (!rows.length) return h("p.faint", "None");
  const most = Math.max(...rows.map((row) => row.parts));
  let sum = 0;
  return h(
    ".pareto",
    { class: cumulative && "cumulative" },
    rows.map(({ words, parts, href, tone }) => {
      sum += parts;
      return h(
        "a",
        { href, title: words },
        h("bdi", words),
        h("b", count(parts)),
        cumulative &&
          h("span.faint", { title: "With those above, as a share of all" }, percent(sum, total, 0)),
        h(".track", h(".fill", { class: tone, style: { width: share(parts / most) } })),
      );
    }),
  );
}

/** A drift reading between its limits, which lie at a quarter and three quarters. */
export function gauge({ kind, view, check, now, low, high, usual, ratio, alarmed }) {
  const tone = alarmed ? "bad" : Math.abs(ratio) > 1 ? "warn" : "ok";
  return h(
    ".gauge",
    {
      title: `Calibration saw ${figure(usual)} as usual. The limits are ${figure(low)} and ${figure(high)}.`,
    },
    h("span.what", sentence(kind), " ", h("span.faint", check ? `${check} (${view})` : view)),
    h(
      ".track",
      h(".limits"),
      h(".needle", { class: tone, style: { left: share(0.5 + ratio / 4) } }),
    ),
    h("b", { class: alarmed && "bad" }, figure(now)),
  );
}
