// The frame around the pages: signing in, the header, and following the address.

import { failure, h, isTyping, show, update } from "./dom.js";
import { galleryPage } from "./gallery.js";
import { linesPage } from "./lines.js";
import { closePart, openPart } from "./part.js";
import { rolloutPage } from "./rollout.js";
import { go, here, link, linkWith } from "./route.js";
import { get, hasToken, poll, setToken } from "./server.js";
import { thresholdsPage } from "./thresholds.js";

const PAGES = new Map([
  ["lines", ["Lines", linesPage]],
  ["parts", ["Parts", galleryPage]],
  ["thresholds", ["Thresholds", thresholdsPage]],
  ["rollout", ["Rollout", rolloutPage]],
]);

const [header, pages, lineChoice, search, session, main] = [
  "top",
  "pages",
  "line",
  "search",
  "session",
  "page",
].map((id) => document.getElementById(id));

let status = null; // the server's last word, once signed in
let isOnline = true;
let shown = { href: null, leaving: new AbortController() };
const signedIn = new AbortController();

function follow() {
  const place = here();
  if (shown.href !== linkWith({})) {
    shown.leaving.abort();
    shown = { href: linkWith({}), leaving: new AbortController() };
    const [, draw] = PAGES.get(place.page) ?? PAGES.get("lines");
    const root = h("");
    show(main, root);
    draw(root, place, { status, signal: shown.leaving.signal }).catch((e) =>
      show(root, failure(e)),
    );
    if (document.activeElement !== search) search.value = place.text ?? "";
  }
  if (/^\d+$/.test(place.part)) openPart(Number(place.part));
  else closePart();
  drawHeader();
}

/** For whoever asks for the view that they are on: only the lines' page is live. */
function readAgain() {
  shown.href = null;
  follow();
}

function drawHeader() {
  const { page, line = "" } = here();
  update(
    pages,
    [...PAGES].map(([name, [title]]) =>
      h(
        "a",
        { href: link({ page: name, line }), "aria-current": name === page && "page" },
        title,
        name === "lines" &&
          status.alarms > 0 &&
          h("span.bubble", { title: "Alarms" }, status.alarms),
      ),
    ),
  );
  const lines = [...new Set(["", ...status.lines, line])];
  update(
    lineChoice,
    lines.map((each) => h("option", { value: each }, each || "All lines")),
  );
  if (lineChoice.value !== line) lineChoice.value = line;

  const [tone, words, title] = liveness();
  update(
    session,
    h("span.liveness", { class: tone, title, role: "status" }, words),
    hasToken() &&
      h("button.quiet", { id: "sign-out", title: `Signed in as ${status.caller}` }, "Sign out"),
  );
  document.body.classList.toggle("offline", !isOnline);
  document.title = `${status.alarms ? `(${status.alarms}) ` : ""}${line ? `${line} · ` : ""}linewarden`;
}

function liveness() {
  if (!isOnline)
    return ["bad", "Offline", "The console does not answer, so these figures are old."];
  if (status.failing.length)
    return ["bad", "Not up to date", `It fails at ${status.failing.join(" and ")}.`];
  return status.behind ? ["warn", "Catching up", "Older verdicts are being read."] : ["ok", "Live"];
}

async function refreshStatus() {
  try {
    const isFirst = !status;
    status = await get("status", {}, { patience: 10_000 });
    isOnline = true;
    if (isFirst) start();
  } catch (error) {
    if (error.status === 401 || error.status === 403) return askForToken(error);
    isOnline = false;
    if (!status) return show(main, failure(error));
  }
  drawHeader();
}

function start() {
  const { signal } = signedIn;
  header.hidden = false;
  addEventListener("hashchange", follow, { signal });
  lineChoice.onchange = () => go(linkWith({ line: lineChoice.value, check: null, version: null }));
  search.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    const found = link({
      page: "parts",
      line: here().line,
      show: "all",
      text: search.value.trim(),
    });
    if (found === location.hash) readAgain();
    else go(found);
    search.select(); // so that a barcode reader can scan the next
  };
  document.onclick = ({ target }) => {
    if (target.id === "sign-out") restartWith(null);
    else if (target.closest("a[href]")?.hash === location.hash) readAgain();
  };
  document.onkeydown = (event) => {
    if (event.key !== "/" || isTyping(event) || here().part) return;
    event.preventDefault();
    search.select();
  };
  follow();
}

function askForToken(error) {
  signedIn.abort();
  shown.leaving.abort();
  closePart();
  header.hidden = true;
  const token = h("input", {
    type: "password",
    id: "token",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
    autocomplete: "current-password",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    restartWith(token.value.trim());
  };
  show(
    main,
    h(
      "form.panel.sign-in",
      { onsubmit },
      h("img", { src: "icon.svg", alt: "", width: 44, height: 44 }),
      h("h1", "Sign in to linewarden"),
      h("label", { for: "token" }, "A token with the role read"),
      token,
      (hasToken() || error.status === 403) && h("p.bad", { role: "alert" }, error.message),
      h("button.primary", "Sign in"),
    ),
  );
  token.focus();
}

/** A fresh page keeps nothing that another token was shown. */
function restartWith(token) {
  setToken(token);
  location.reload();
}

poll(refreshStatus, 2000, signedIn.signal);
