// Numbers, times and the server's names, as people read them.

export const OUTCOMES = {
  OK: { tone: "ok", words: "OK" },
  NOT_OK: { tone: "bad", words: "NOT OK" },
  NOT_DECIDABLE: { tone: "warn", words: "NOT DECIDABLE" },
};

export const MARKS = {
  confirm: { key: "c", tone: "info", action: "Confirm", done: "Confirmed" },
  false_reject: { key: "f", tone: "ok", action: "False reject", done: "False reject" },
  escape: { key: "e", tone: "bad", action: "Escape", done: "Escape" },
};

const whole = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const threeDigits = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const fourDigits = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 4 });
const TIME = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const DAY = { month: "short", day: "numeric" };

export const count = (number) => whole.format(number);
export const figure = (number) => (Math.abs(number) >= 1000 ? whole : threeDigits).format(number);
export const finely = (number) => fourDigits.format(number);
export const ms = (number) => `${figure(Math.round(number * 10) / 10)} ms`;
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const short = (version) => version.slice(0, 8);

/** Never rounded to all or nothing unless it is. */
export function percent(part, all, digits = 1) {
  if (!all) return "–";
  const least = 10 ** -digits;
  const exact = (100 * part) / all;
  const shown = part > 0 && part < all ? Math.min(Math.max(exact, least), 100 - least) : exact;
  return `${shown.toLocaleString(undefined, { minimumFractionDigits: digits, maximumFractionDigits: digits })}%`;
}

/** MISSING_VIEW becomes "Missing view". */
export function sentence(name) {
  return name.charAt(0).toUpperCase() + name.slice(1).toLowerCase().replaceAll("_", " ");
}

const clocks = [{}, DAY].map((day) =>
  [{}, { second: "2-digit" }].map(
    (seconds) => new Intl.DateTimeFormat(undefined, { ...TIME, ...day, ...seconds }),
  ),
);

/** With its day, unless that is today. */
export function clock(seconds, exact = true) {
  const time = new Date(seconds * 1000);
  const today = time.toDateString() === new Date().toDateString();
  return clocks[today ? 0 : 1][exact ? 1 : 0].format(time);
}

export const clockOf = (text) => clock(Date.parse(text) / 1000);

export function duration(seconds) {
  const units = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ];
  const [size, unit] = units.find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.max(0, Math.floor(seconds / size))} ${unit}`;
}
