// What another threshold would have done to the recorded parts, set beside their reviews.

import { cards } from "./cards.js";
import { empty, failure, h, panel, picker, show } from "./dom.js";
import { axisFor, histogram } from "./histogram.js";
import { go, linkWith } from "./route.js";
import { get, sleep } from "./server.js";
import { count, percent, plural, short } from "./words.js";

const SLIDER_STEPS = 1000;

export async function thresholdsPage(root, { line, check }, { status }) {
  const title = h(".title", h("h1", "Thresholds"));
  if (!line) {
    if (status.lines.length === 1) return location.replace(linkWith({ line: status.lines[0] }));
    const lines = status.lines.map((each) =>
      h("a.chip", { href: linkWith({ line: each }) }, h("bdi", each)),
    );
    return show(
      root,
      title,
      empty("Choose a line", "Then see what another threshold would have done to its parts."),
      h(".chips.centred", lines),
    );
  }
  const { checks, chosen, scores, kind, exact } = await get("thresholds", { line, check });
  const own = checks[chosen].check;
  const options = checks.map(({ check: each, parts }) => [
    JSON.stringify(each),
    `${each.view} / ${each.check}, version ${short(each.version)}, ${plural(parts, "part")}`,
  ]);
  title.append(
    picker("Check", options, options[chosen][0], (value) => go(linkWith({ check: value }))),
  );

  const rows = scores.map(([score, fate, review, parts]) => ({
    score,
    fate,
    parts,
    truth: truthOf(fate, review),
  }));
  const axis = axisFor(rows, own.threshold, kind);
  const [chart, outcome, changed] = [h(".histogram"), h(""), h("")];
  const slider = h("input", {
    type: "range",
    max: SLIDER_STEPS,
    "aria-label": "Trial threshold, on a slider",
  });
  const typed = h("input", { type: "number", step: "any", id: "trial" });
  let trial;

  async function tryOut(value) {
    const tried = (trial = value);
    const wouldReject = (row) => isRejected(row, own.threshold, tried);
    show(chart, histogram(rows, axis, own.threshold, tried, wouldReject));
    show(outcome, comparison(rows, own, tried));
    if (tried === own.threshold) return show(changed);
    await sleep(250);
    if (tried !== trial) return;
    const listed = await get("trial", { line, check: JSON.stringify(own), threshold: tried }).then(
      ({ parts }) =>
        parts.length > 0 && [
          h(
            ".title.minor",
            h(
              "h2",
              tried > own.threshold
                ? "Rejects that would have passed"
                : "Parts that would have been rejected",
            ),
          ),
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
  typed.onchange = () =>
    set(typed.valueAsNumber > 0 ? axis.nearest(typed.valueAsNumber) : own.threshold);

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
          h(
            ".legend",
            h("span.plain", "Would pass"),
            h("span.warn", "Would be rejected"),
            h("span.ok", "Reviewed: good"),
            h("span.bad", "Reviewed: bad"),
          ),
        ),
      ),
      panel(
        "What it would have done",
        outcome,
        !exact &&
          h(
            "p.warn",
            "This may be only an estimate: classes with a confidence or a count of their own do not follow this threshold.",
          ),
      ),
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

function isRejected({ fate, score }, threshold, trial) {
  return fate === "held" || (trial === threshold ? fate === "failed" : score > trial);
}

function comparison(rows, { view, check, threshold }, trial) {
  const sum = (wanted) => rows.filter(wanted).reduce((parts, row) => parts + row.parts, 0);
  const known = (truth) => count(sum((row) => row.truth === truth));
  const line = (name, detail, wanted, tones = ["ok", "bad"]) => {
    const [before, after] = [threshold, trial].map((at) =>
      sum((row) => wanted(row, isRejected(row, threshold, at))),
    );
    const change =
      after !== before &&
      h(
        "span.badge",
        { class: tones[+(after > before)] },
        `${after > before ? "+" : "−"}${count(Math.abs(after - before))}`,
      );
    return h(
      "tr",
      h("th", name, h("small.faint", detail)),
      h("td", count(before)),
      h("td", h("b", count(after))),
      h("td", change),
    );
  };
  const parts = sum(() => true);
  const rate = (at) =>
    percent(
      sum((row) => isRejected(row, threshold, at)),
      parts,
      2,
    );
  const unknown = sum(
    (row) => !row.truth && row.fate === "failed" && !isRejected(row, threshold, trial),
  );
  return [
    h(
      "table",
      h("tr.faint", h("td"), h("th", "As it ran"), h("th", "Trial"), h("td")),
      line("Rejects", `of ${plural(parts, "scored part")}`, (_, rejected) => rejected, [
        "plain",
        "plain",
      ]),
      h(
        "tr",
        h("th", "Reject rate"),
        h("td", rate(threshold)),
        h("td", h("b", rate(trial))),
        h("td"),
      ),
      line(
        "False rejects",
        `of ${known("good")} reviewed as good`,
        (row, rejected) => rejected && row.truth === "good",
      ),
      line(
        "Escapes",
        `of ${known("bad")} reviewed as bad`,
        (row, rejected) => !rejected && row.truth === "bad",
      ),
    ),
    unknown > 0 &&
      h(
        "p.notice.warn",
        `${plural(unknown, "reject")} that nobody has reviewed would pass, and may be bad.`,
      ),
    trial === threshold
      ? h("p.faint", "Move the slider to try another threshold. Nothing on the line changes.")
      : h(
          "p.faint",
          "To use it, set ",
          h("code", `threshold: ${trial}`),
          ` for ${view} / ${check} in recipe.yaml, and run that version in shadow first.`,
        ),
  ];
}
