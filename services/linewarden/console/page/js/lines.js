// Every line, live. With one line chosen, all that is known of it.

import { cards } from "./cards.js";
import { gauge, pareto, timeline } from "./charts.js";
import { empty, failure, h, panel, share, stat, tabs, update } from "./dom.js";
import { here, link, linkWith } from "./route.js";
import { get, poll } from "./server.js";
import { clock, count, duration, figure, ms, percent, plural, sentence, short } from "./words.js";

const SPANS = { "5m": "5 min", "1h": "1 h", "8h": "8 h", "24h": "24 h", "7d": "7 d" };
const IDLE_S = 60;
const SEVERE = { challenge: "Challenge passed", reject_run: "Run of rejects" };

export async function linesPage(root, { line, span }, { signal }) {
  const refresh = async () => {
    if (here().part && root.hasChildNodes()) return; // the open part's neighbours must stay put
    try {
      const [now, latest] = await Promise.all([
        get("lines", { line, span }),
        get("parts", { line, limit: 8, before: Number.MAX_SAFE_INTEGER }),
      ]);
      update(root, overview(now, latest.parts, line));
    } catch (error) {
      if (!root.hasChildNodes()) update(root, failure(error)); // or else the header says so
    }
  };
  await poll(refresh, 2000, signal);
}

function overview(now, rejects, chosen) {
  const spans = Object.entries(SPANS).map(([span, words]) => [
    linkWith({ span }),
    span === now.span,
    words,
  ]);
  const title = h(".title", h("h1", chosen ? h("bdi", chosen) : "Lines"), tabs("Time span", spans));
  if (!now.lines.length) {
    return [
      title,
      empty("No parts yet", "A line shows here as soon as its first part has a verdict."),
    ];
  }
  return [
    title,
    h(
      ".alarms",
      gravestFirst(now.alarms).map((alarm) => alarmRow(alarm, now.now)),
    ),
    chosen
      ? lineInFull(now.lines[0], now)
      : h(
          ".lines",
          now.lines.map((line) => lineInBrief(line, now)),
        ),
    rejects.length > 0 && [
      h(
        ".title.minor",
        h("h2", "Latest rejects"),
        h("a", { href: link({ page: "parts", line: chosen }) }, "All rejects"),
      ),
      h(".cards.strip", cards(rejects)),
    ],
    now.cleared.length > 0 &&
      panel("Alarms that have cleared", h(".log", now.cleared.map(clearedRow))),
  ];
}

const isSevere = ({ kind }) => kind in SEVERE;
const gravestFirst = (alarms) => alarms.toSorted((a, b) => isSevere(b) - isSevere(a));

function alarmRow({ line, kind, message, since }, now) {
  return h(
    "a.alarm",
    { class: kind in SEVERE ? "bad" : "warn", href: link({ page: "lines", line }) },
    h("strong", SEVERE[kind] ?? "Drift"),
    h("span.message", h("bdi", line), " ", message),
    h("time.faint", { title: `Since ${clock(since)}` }, `for ${duration(now - since)}`),
  );
}

function clearedRow({ line, message, since, until }) {
  return h(
    "",
    h("time.faint", clock(since)),
    h("span", h("b", h("bdi", line)), " ", message),
    h("span.faint", duration(until - since)),
  );
}

function lineInBrief(line, now) {
  return h(
    "article.panel.line",
    { "aria-label": line.line },
    h(
      "header",
      h("h2", h("a", { href: linkWith({ line: line.line }) }, h("bdi", line.line))),
      state(line, now),
    ),
    recipe(line),
    figures(line),
    timeline(line.slots, now.start, now.step),
    h(
      ".halves",
      h("", h("h3", "Defects"), pareto(defects(line, now).slice(0, 3))),
      h("", h("h3", "Reasons"), pareto(reasons(line, now).slice(0, 3))),
    ),
  );
}

function lineInFull(line, now) {
  const full = (rows) =>
    pareto(
      rows,
      rows.reduce((sum, row) => sum + row.parts, 0),
      { cumulative: true },
    );
  return [
    h(
      "article.panel.line.wide",
      { "aria-label": line.line },
      h("header", recipe(line), state(line, now)),
      figures(line, reviewFigures(line)),
      timeline(line.slots, now.start, now.step),
    ),
    h(
      ".lines",
      panel("Defects", full(defects(line, now))),
      panel("Reasons for rejects", full(reasons(line, now))),
      panel(
        "Against calibration",
        now.readings.length ? now.readings.map(gauge) : h("p.faint", "Too few parts so far."),
      ),
    ),
  ];
}

function recipe({ recipe, version }) {
  return h("p.faint.what", recipe, " ", h("code", { title: version }, short(version)));
}

function state({ line, last }, { now, alarms }) {
  const own = alarms.filter((alarm) => alarm.line === line);
  const tone = own.some(isSevere) ? "bad" : "warn";
  const isIdle = now - last > IDLE_S;
  return h(
    ".badges",
    own.length > 0 && h("span.badge", { class: tone }, plural(own.length, "alarm")),
    isIdle
      ? h("span.badge.plain", `Idle for ${duration(now - last)}`)
      : !own.length && h("span.badge.ok", "Running"),
  );
}

function figures({ outcomes, rate, p50_ms, p99_ms, deadline_ms }, more) {
  const rejects = outcomes.not_ok + outcomes.not_decidable;
  const used = deadline_ms && p99_ms ? p99_ms / deadline_ms : 0;
  const usual =
    p50_ms && `Half of the parts took under ${ms(p50_ms)}, and 99% under ${ms(p99_ms)}.`;
  return h(
    "dl.figures",
    stat("Yield", percent(outcomes.ok, outcomes.ok + rejects), plural(rejects, "reject")),
    stat(
      "Rate",
      [figure(Math.round(rate * 10) / 10), h("small", " /min")],
      plural(outcomes.ok + rejects, "part"),
    ),
    stat(
      "Latency p99",
      p99_ms ? h("span", { title: usual }, figure(p99_ms), h("small", " ms")) : "–",
      deadline_ms &&
        h(
          ".deadline",
          { title: "The deadline" },
          h(
            ".track",
            h(".fill", {
              class: used > 0.75 ? "bad" : used > 0.5 ? "warn" : "info",
              style: { width: share(used) },
            }),
          ),
          ms(deadline_ms),
        ),
    ),
    more,
  );
}

function reviewFigures({ reviews, challenges }) {
  const { confirm = 0, false_reject = 0, escape = 0 } = reviews;
  const { caught = 0, passed = 0 } = challenges;
  return [
    stat(
      "False rejects",
      count(false_reject),
      `of ${count(confirm + false_reject + escape)} reviewed`,
    ),
    stat("Escapes", h("span", { class: escape > 0 && "bad" }, count(escape)), "found in review"),
    stat(
      "Challenges caught",
      h("span", { class: passed > 0 && "bad" }, count(caught)),
      `of ${count(caught + passed)} sent`,
    ),
  ];
}

const gallery = (line, now, filter) =>
  link({ page: "parts", line, start: now.start * 1e6, ...filter });

function defects({ line, defects, other_defects }, now) {
  const rows = defects.map(([defect, parts]) => ({
    words: defect,
    parts,
    tone: "bad",
    href: gallery(line, now, { defect }),
  }));
  return other_defects
    ? [...rows, { words: "All others", parts: other_defects, tone: "plain" }]
    : rows;
}

function reasons({ line, causes }, now) {
  return causes.map(([cause, parts]) => ({
    words: sentence(cause),
    parts,
    tone: cause === "DEFECT" ? "bad" : "warn",
    href: gallery(line, now, { cause }),
  }));
}
