// What another threshold would have done to the recorded parts, set beside their reviews.

import { cards } from "./cards.js";
import { empty, failure, h, panel, picker, share, show, svg } from "./dom.js";
import { go, linkWith } from "./route.js";
import { get, sleep } from "./server.js";
import { count, figure, finely, percent, plural, short } from "./words.js";

const BINS = 96;
const SLIDER_STEPS = 1000;

export async function thresholdsPage(root, { line, check }, { status }) {
  const title = h(".title", h("h1", "Thresholds"));
  if (!line) {
    if (status.lines.length === 1) return location.replace(linkWith({ line: status.lines[0] }));
    const lines = status.lines.map((each) => h("a.chip", { href: linkWith({ line: each }) }, h("bdi", each)));
    return show(root, title, empty("Choose a line", "Then see what another threshold would have done to its parts."), h(".chips.centred", lines));
  }
  const { checks, chosen, scores, kind, exact } = await get("thresholds", { line, check });
  const own = checks[chosen].check;
  const options = checks.map(({ check: each, parts }) => [
    JSON.stringify(each), `${each.view} / ${each.check}, version ${short(each.version)}, ${plural(parts, "part")}`,
  ]);
  title.append(picker("Check", options, options[chosen][0], (value) => go(linkWith({ check: value }))));

  const rows = scores.map(([score, fate, review, parts]) => ({ score, fate, parts, truth: truthOf(fate, review) }));
  const axis = axisFor(rows, own.threshold, kind);
  const [chart, outcome, changed] = [h(".histogram"), h(""), h("")];
  const slider = h("input", { type: "range", max: SLIDER_STEPS, "aria-label": "Trial threshold, on a slider" });
  const typed = h("input", { type: "number", step: "any", id: "trial" });
  let trial;

  async function tryOut(value) {
    const tried = (trial = value);
    show(chart, histogram(rows, axis, own.threshold, tried));
    show(outcome, comparison(rows, own, tried));
    if (tried === own.threshold) return show(changed);
    await sleep(250);
    if (tried !== trial) return;
    const listed = await get("trial", { line, check: JSON.stringify(own), threshold: tried }).then(
      ({ parts }) => parts.length > 0 && [
        h(".title.minor", h("h2", tried > own.threshold ? "Rejects that would have passed" : "Parts that would have been rejected")),
        h(".cards", cards(parts)),
      ],
      failure,
    );
    if (tried === trial) show(changed, listed);
  }

  function set(value) {
    slider.value = SLIDER_STEPS * axis.at(value);
    typed.value = Number(value.toPrecision(4));
    tryOut(value);
  }
  slider.oninput = () => {
    typed.value = axis.nearest(axis.value(slider.value / SLIDER_STEPS));
    tryOut(typed.valueAsNumber);
  };
  typed.onchange = () => set(typed.valueAsNumber > 0 ? axis.nearest(typed.valueAsNumber) : own.threshold);

  show(
    root,
    title,
    h(
      ".trying",
      panel(
        ["Parts by score ", h("small.faint", "both scales are logarithmic")],
        chart,
        slider,
        h(
          ".filters",
          h("label", "Trial threshold", typed),
          h("button", { onclick: () => set(own.threshold) }, "Reset"),
          h(".legend", h("span.plain", "Would pass"), h("span.warn", "Would be rejected"), h("span.ok", "Reviewed: good"), h("span.bad", "Reviewed: bad")),
        ),
      ),
      panel("What it would have done", outcome, !exact && h("p.warn", "An estimate: classes with a confidence or a count of their own do not follow this threshold.")),
    ),
    changed,
  );
  set(own.threshold);
}

/** A part that is a reject anyway was reviewed for that, and says nothing of this check. */
function truthOf(fate, review) {
  if (!review || fate === "held") return null;
  return (review === "confirm") === (fate === "passed") ? "good" : "bad";
}

/** Logarithmic. The server keeps three digits of a score, and tells none apart below `floor`. */
function axisFor(rows, threshold, kind) {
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

function isRejected({ fate, score }, threshold, trial) {
  return fate === "held" || (trial === threshold ? fate === "failed" : score > trial);
}

/** Heights are logarithmic too, since the few parts near the threshold are the ones that matter. */
function histogram(rows, axis, threshold, trial) {
  const binned = (wanted) => {
    const bins = Array(BINS).fill(0);
    for (const row of rows.filter(wanted)) bins[Math.min(Math.floor(BINS * axis.at(row.score)), BINS - 1)] += row.parts;
    return bins;
  };
  const bars = (tone, bins, base, room, most) => {
    const bar = (parts, bin) => (parts ? `M${bin + 0.08} ${base}h.84v${(room * Math.log1p(parts)) / Math.log1p(most)}h-.84z` : "");
    return svg("path", { class: tone, d: bins.map(bar).join("") });
  };
  const all = binned(() => true);
  const [good, bad] = ["good", "bad"].map((truth) => binned((row) => row.truth === truth));
  const [most, mostReviewed] = [Math.max(...all), Math.max(3, ...good, ...bad)];
  const marker = (name, value, words) =>
    h(".marker", { class: `${name} ${axis.at(value) > 0.8 ? "flipped" : ""}`, style: { left: share(axis.at(value)) } }, h("span", `${words} ${finely(value)}`));
  return [
    svg(
      "svg",
      { viewBox: `0 0 ${BINS} 100`, preserveAspectRatio: "none", role: "img", "aria-label": "Parts by score" },
      bars("parts", all, 72, -62, most),
      bars("warn", binned((row) => isRejected(row, threshold, trial)), 72, -62, most),
      svg("path.axis", { d: `M0 72.7H${BINS}M0 86.5H${BINS}` }),
      bars("ok", good, 86, -11, mostReviewed),
      bars("bad", bad, 87, 11, mostReviewed),
    ),
    marker("actual", threshold, "As it ran"),
    trial !== threshold && marker("trial", trial, "Trial"),
    h(".ticks.faint", [0, 0.25, 0.5, 0.75, 1].map((at) => h("span", figure(axis.value(at))))),
  ];
}

function comparison(rows, { view, check, threshold }, trial) {
  const sum = (wanted) => rows.filter(wanted).reduce((parts, row) => parts + row.parts, 0);
  const known = (truth) => count(sum((row) => row.truth === truth));
  const line = (name, detail, wanted, tones = ["ok", "bad"]) => {
    const [before, after] = [threshold, trial].map((at) => sum((row) => wanted(row, isRejected(row, threshold, at))));
    const change = after !== before && h("span.badge", { class: tones[+(after > before)] }, `${after > before ? "+" : "−"}${count(Math.abs(after - before))}`);
    return h("tr", h("th", name, h("small.faint", detail)), h("td", count(before)), h("td", h("b", count(after))), h("td", change));
  };
  const parts = sum(() => true);
  const rate = (at) => percent(sum((row) => isRejected(row, threshold, at)), parts, 2);
  const unknown = sum((row) => !row.truth && row.fate === "failed" && !isRejected(row, threshold, trial));
  return [
    h(
      "table",
      h("tr.faint", h("td"), h("th", "As it ran"), h("th", "Trial"), h("td")),
      line("Rejects", `of ${plural(parts, "scored part")}`, (_, rejected) => rejected, ["plain", "plain"]),
      h("tr", h("th", "Reject rate"), h("td", rate(threshold)), h("td", h("b", rate(trial))), h("td")),
      line("False rejects", `of ${known("good")} reviewed as good`, (row, rejected) => rejected && row.truth === "good"),
      line("Escapes", `of ${known("bad")} reviewed as bad`, (row, rejected) => !rejected && row.truth === "bad"),
    ),
    unknown > 0 && h("p.notice.warn", `${plural(unknown, "reject")} that nobody has reviewed would pass, and may be bad.`),
    trial === threshold
      ? h("p.faint", "Move the slider to try another threshold. Nothing on the line changes.")
      : h("p.faint", "To use it, set ", h("code", `threshold: ${trial}`), ` for ${view} / ${check} in recipe.yaml, and run that version in shadow first.`),
  ];
}
