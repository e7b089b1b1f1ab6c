// What is on record of a part: scores against thresholds, timings, recipe and tags.

import { h, share } from "./dom.js";
import { tagWords } from "./gallery.js";
import { link, tagsField } from "./route.js";
import { picture } from "./server.js";
import { fails } from "./viewer.js";
import { count, figure, finely, ms } from "./words.js";

const STAGES = { queue_ms: "Queue", decode_ms: "Decode", locate_ms: "Locate", checks_ms: "Checks" };
const MAX_FINDINGS = 12;

const section = (title, ...children) => h("section", h("h3", title), children);

function table(rows) {
  return h(
    "dl.facts",
    rows.filter(([, value]) => value).map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

export function viewFacts(part, index, zoomTo) {
  const view = part.verdict.views[index];
  const { pose, frame } = view;
  return [
    view.checks.length > 0 &&
      section(
        "Checks",
        view.checks.map((each) => check(each, zoomTo)),
      ),
    section("Timings", timings(view.timings ?? {}, part)),
    frame &&
      section(
        "Frame",
        table([
          ["Position", pose && `${figure(pose.x)}, ${figure(pose.y)} at ${pose.angle.toFixed(1)}°`],
          ["Brightness", view.brightness && figure(view.brightness)],
          ["Sharpness", view.sharpness && figure(view.sharpness)],
          ["As sent", frame.archive_file && downloader(part.id, index, frame)],
        ]),
      ),
  ];
}

export function partFacts({ verdict }) {
  const { line, recipe, recipe_version, attempt, disposition, provisional, archive_location } =
    verdict;
  const tags = Object.entries(verdict.tags).sort();
  const traced = ([key, value]) =>
    link({ page: "parts", show: "all", tags: tagsField({ [key]: value }) });
  return section(
    "Record",
    table([
      ["Line", h("a", { href: link({ page: "lines", line }) }, h("bdi", line))],
      [
        "Time",
        new Date(verdict.decide_time).toLocaleString(undefined, {
          dateStyle: "medium",
          timeStyle: "long",
          hourCycle: "h23",
        }),
      ],
      ["Attempt", attempt && String(attempt)],
      ["Disposition", disposition],
      ["Provisional", provisional && "Sent before it was on record"],
      ["Recipe", recipe],
      ["Version", h("code", recipe_version)],
      [
        "Tags",
        tags.length &&
          h(
            ".chips",
            tags.map((tag) =>
              h("a.chip", { href: traced(tag), title: "Every part with this tag" }, tagWords(tag)),
            ),
          ),
      ],
      ["Archive", archive_location && h("code.faint.path", archive_location)],
    ]),
  );
}

/** The threshold stands in the middle, unless the score is more than twice as high. */
function check({ name, outcome, score, threshold, findings, counts }, zoomTo) {
  const tone = outcome === "OUTCOME_OK" ? "ok" : "bad";
  const end = Math.max(2 * threshold, Number.isFinite(score) ? 1.05 * score : 0);
  const finding = (each) =>
    h(
      "button.chip",
      {
        class: fails(each) && "bad",
        title: "Zoom to it",
        disabled: !each.box,
        onclick: () => zoomTo(each.box),
      },
      h("bdi", each.label),
      h("span.faint", figure(each.confidence)),
    );
  return h(
    ".check",
    h(
      ".row",
      h("span.what", name),
      h(
        "span",
        h("b", { class: tone }, finely(score)),
        h("span.faint", ` threshold ${finely(threshold)}`),
      ),
    ),
    h(
      ".track",
      h(".fill", { class: tone, style: { width: share(score / end) } }),
      h(".tick", { style: { left: share(threshold / end) } }),
    ),
    h(
      ".chips",
      Object.entries(counts).map(([label, found]) => h("span.chip", h("bdi", label), `× ${found}`)),
      findings.slice(0, MAX_FINDINGS).map(finding),
      findings.length > MAX_FINDINGS &&
        h("span.faint", `and ${count(findings.length - MAX_FINDINGS)} more`),
    ),
  );
}

function timings(spent, { verdict, deadline_ms }) {
  const stages = Object.entries(STAGES).filter(([stage]) => spent[stage]);
  const total = Math.max(
    verdict.elapsed_ms,
    stages.reduce((sum, [stage]) => sum + spent[stage], 0),
  );
  return [
    h(
      ".row",
      h("span", "To the verdict"),
      h(
        "span",
        h("b", ms(verdict.elapsed_ms)),
        deadline_ms && h("span.faint", ` deadline ${ms(deadline_ms)}`),
      ),
    ),
    h(
      ".track.stages",
      stages.map(([stage]) =>
        h(".fill", { class: stage, style: { width: share(spent[stage] / total) } }),
      ),
    ),
    h(
      ".legend",
      stages.map(([stage, words]) => h("span", { class: stage }, `${words} ${ms(spent[stage])}`)),
    ),
  ];
}

function downloader(id, index, { archive_file, size_bytes }) {
  const onclick = async ({ target }) => {
    try {
      h("a", { href: (await picture(id, index, "original")).url, download: archive_file }).click();
    } catch (error) {
      target.textContent = error.message;
    }
  };
  return h("button.link", { onclick }, `Download ${archive_file}, ${figure(size_bytes / 1000)} kB`);
}
