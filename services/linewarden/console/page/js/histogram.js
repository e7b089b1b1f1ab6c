// A check's scores as a chart, over the reviews that they have had.

import { h, share, svg } from "./dom.js";
import { figure, finely } from "./words.js";

const BINS = 96;

/** Logarithmic. The server keeps three digits of a score, and tells none apart below `floor`. */
export function axisFor(rows, threshold, kind) {
  const scores = rows.map((row) => row.score);
  const [floor, ceiling] = [threshold / 90, kind && kind !== "anomaly" ? 0.999 : Infinity];
  const low = Math.log(0.95 * Math.min(...scores, threshold / 1.2));
  const high = Math.log(Math.min(1.05 * Math.max(...scores, threshold * 1.2), Math.ceil(ceiling)));
  return {
    at: (value) => (Math.log(value) - low) / (high - low),
    value: (at) => Math.exp(low + at * (high - low)),
    nearest: (value) => Number(Math.min(Math.max(value, floor), ceiling).toPrecision(3)),
  };
}

/** Heights are logarithmic too, since the few parts near the threshold are the ones that matter. */
export function histogram(rows, axis, threshold, trial, isRejected) {
  const binned = (wanted) => {
    const bins = Array(BINS).fill(0);
    for (const row of rows.filter(wanted))
      bins[Math.min(Math.floor(BINS * axis.at(row.score)), BINS - 1)] += row.parts;
    return bins;
  };
  const bars = (tone, bins, base, room, most) => {
    const bar = (parts, bin) =>
      parts
        ? `M${bin + 0.08} ${base}h.84v${(room * Math.log1p(parts)) / Math.log1p(most)}h-.84z`
        : "";
    return svg("path", { class: tone, d: bins.map(bar).join("") });
  };
  const all = binned(() => true);
  const [good, bad] = ["good", "bad"].map((truth) => binned((row) => row.truth === truth));
  const [most, mostReviewed] = [Math.max(...all), Math.max(3, ...good, ...bad)];
  const marker = (name, value, words) =>
    h(
      ".marker",
      {
        class: `${name} ${axis.at(value) > 0.8 ? "flipped" : ""}`,
        style: { left: share(axis.at(value)) },
      },
      h("span", `${words} ${finely(value)}`),
    );
  return [
    svg(
      "svg",
      {
        viewBox: `0 0 ${BINS} 100`,
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": "Parts by score",
      },
      bars("parts", all, 72, -62, most),
      bars("warn", binned(isRejected), 72, -62, most),
      svg("path.axis", { d: `M0 72.7H${BINS}M0 86.5H${BINS}` }),
      bars("ok", good, 86, -11, mostReviewed),
      bars("bad", bad, 87, 11, mostReviewed),
    ),
    marker("actual", threshold, "As it ran"),
    trial !== threshold && marker("trial", trial, "Trial"),
    h(
      ".ticks.faint",
      [0, 0.25, 0.5, 0.75, 1].map((at) => h("span", figure(axis.value(at)))),
    ),
  ];
}
