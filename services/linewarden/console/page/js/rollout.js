// How a candidate did in shadow, and who changed which recipe.

import { cards } from "./cards.js";
import { empty, failure, h, panel, picker, show, stat } from "./dom.js";
import { go, linkWith } from "./route.js";
import { get } from "./server.js";
import { clockOf, count, ms, percent, plural, sentence, short } from "./words.js";

// By kind, the gravest first: its count in the report, its tone, its name and its meaning.
const KINDS = {
  new_escape: ["new_escapes", "bad", "New escapes", "Bad parts that it would pass"],
  unreviewed_pass: ["unreviewed_passes", "warn", "Passes to review", "Rejects that it would pass"],
  false_reject_added: [
    "false_rejects_added",
    "warn",
    "New false rejects",
    "Good parts that it would reject",
  ],
  unreviewed_reject: [
    "unreviewed_rejects",
    "warn",
    "Rejects to review",
    "OK parts that it would reject",
  ],
  false_reject_cured: [
    "false_rejects_cured",
    "ok",
    "False rejects cured",
    "Good parts that it would pass",
  ],
  escape_caught: ["escapes_caught", "ok", "Escapes caught", "Bad parts that it would reject"],
};

export async function rolloutPage(root, { line, version }, { signal }) {
  const { candidates, changes } = await get("rollout", { line });
  const chosen = version ?? candidates[0];
  const options = candidates.map((each) => [each, `Candidate ${each}`]);
  const report = h("");
  show(
    root,
    h(
      ".title",
      h("h1", "Rollout"),
      chosen && picker("Candidate", options, chosen, (each) => go(linkWith({ version: each }))),
    ),
    report,
    panel(
      "Changes of recipe",
      changes.length ? h(".log", changes.map(change)) : h("p.faint", "None"),
    ),
  );
  if (!chosen) {
    const command = h("code", "linewarden shadow start RECIPE");
    return show(
      report,
      empty("No candidate has run in shadow", [
        "Run one beside the active version with ",
        command,
        ".",
      ]),
    );
  }
  const refresh = () =>
    get(`shadow/${encodeURIComponent(chosen)}`, { line })
      .then(shadowReport, failure)
      .then((drawn) => show(report, drawn));
  // Reviews move parts from one kind to another, so it is read again when a part is closed.
  document.getElementById("part").addEventListener("close", refresh, { signal });
  await refresh();
}

function shadowReport(report) {
  const kinds = Object.entries(KINDS);
  const missed = report.rejects_seen - report.rejects_compared;
  const kindStat = ([, [field, tone, name, meaning]]) =>
    stat(name, h("span", { class: report[field] ? tone : "faint" }, count(report[field])), meaning);
  return [
    h(
      "section.panel.shadow",
      h(
        "h2",
        h("code", short(report.candidate)),
        " against ",
        h("code", report.against.map(short).join(", ")),
        ` on ${report.lines.join(", ")}`,
      ),
      h(
        "p.faint",
        `It judged ${count(report.compared)} of ${plural(report.seen, "part")} (${percent(report.compared, report.seen)}) `,
        `from ${clockOf(report.first)} to ${clockOf(report.last)}, at ${ms(report.cpu_ms)} of CPU time each, and agreed on ${count(report.agreed)}.`,
      ),
      h("dl.figures", kinds.map(kindStat)),
      report.doubts.length
        ? report.doubts.map((doubt) =>
            h("p.notice.warn", `${doubt.charAt(0).toUpperCase()}${doubt.slice(1)}.`),
          )
        : h(
            "p.notice.ok",
            `No new escape among ${plural(report.bad_rejects, "known defect")}. To promote it: `,
            // By its version, since another may be the candidate by now.
            h("code", `linewarden recipes activate ${report.candidate}`),
            ", with ",
            h("code", "--line"),
            " unless it is for every line.",
          ),
      missed > 0 &&
        h(
          "p.notice.warn",
          `It missed ${plural(missed, "reject")}, which it may pass. Try them with `,
          h("code", "linewarden replay"),
          ".",
        ),
    ),
    kinds.map(([kind, [field, , name]]) => {
      const parts = report.parts[kind] ?? [];
      const some =
        parts.length < report[field] &&
        h("span.faint", `${count(parts.length)} of ${count(report[field])}`);
      return (
        parts.length > 0 && [h(".title.minor", h("h2", name), some), h(".cards", cards(parts))]
      );
    }),
  ];
}

function change({ time, author, action, line, name, version, previous_version }) {
  return h(
    "",
    h("time.faint", clockOf(time)),
    h(
      "span",
      h("b", sentence(action)),
      ` ${name} `,
      previous_version && [
        h("code.faint", { title: previous_version }, short(previous_version)),
        " → ",
      ],
      version && h("code", { title: version }, short(version)),
      line ? [" on ", h("bdi", line)] : " for every line",
    ),
    h(
      "bdi.faint",
      { title: author.authenticated ? "A token's name" : "As stated, with no token" },
      author.name,
    ),
  );
}
