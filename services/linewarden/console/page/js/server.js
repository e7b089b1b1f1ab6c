// Calls to the console's server. The token lives in this tab, and travels only in a header.

import { queryOf } from "./route.js";

const TOKEN = "linewarden-token";
const PATIENCE_MS = 60_000;
const MAX_PICTURES = 400;
const MAX_PICTURE_BYTES = 128 * 2 ** 20;

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

export function setToken(token) {
  if (token) sessionStorage.setItem(TOKEN, token);
  else sessionStorage.removeItem(TOKEN);
}

async function request(path, { headers = {}, patience = PATIENCE_MS, ...options } = {}) {
  if (hasToken()) headers.authorization = `Bearer ${sessionStorage.getItem(TOKEN)}`;
  const signal = AbortSignal.timeout(patience);
  const response = await fetch(`api/${path}`, { ...options, headers, signal }).catch(() => {
    throw new Error("The console does not answer.");
  });
  if (response.ok) return response;
  const reason = (await response.json().catch(() => ({}))).error ?? `status ${response.status}`;
  const message = `${reason.charAt(0).toUpperCase()}${reason.slice(1)}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export async function get(path, fields = {}, options = {}) {
  return (await request(path + queryOf(fields), options)).json();
}

export async function post(path, body) {
  const headers = { "content-type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

const pictures = new Map(); // by path, the latest used last

/** Gives {url, width, height}. The size is the frame's own, where the server tells it. */
export function picture(part, view, kind) {
  const path = `parts/${part}/views/${view}/${kind}`;
  const entry = pictures.get(path) ?? load(path);
  pictures.delete(path);
  pictures.set(path, entry);
  return entry.loaded;
}

function load(path) {
  const entry = { bytes: 0 };
  entry.loaded = request(path).then(async (response) => {
    const blob = await response.blob();
    const [width, height] = response.headers.get("x-frame-size")?.split("x").map(Number) ?? [];
    forgetOldest();
    Object.assign(entry, { bytes: blob.size, url: URL.createObjectURL(blob) });
    return { url: entry.url, width, height };
  });
  entry.loaded.catch(() => pictures.delete(path));
  return entry;
}

function forgetOldest() {
  let bytes = [...pictures.values()].reduce((sum, entry) => sum + entry.bytes, 0);
  for (const [path, entry] of pictures) {
    if (pictures.size <= MAX_PICTURES && bytes <= MAX_PICTURE_BYTES) return;
    if (entry.url) {
      URL.revokeObjectURL(entry.url);
      pictures.delete(path);
      bytes -= entry.bytes;
    }
  }
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** A reject's frames reach the archive a moment after its verdict, so a miss is tried again. */
export async function pictureSoon(part, view, kind) {
  for (const pause of [500, 1500, 4000]) {
    const isRecent = Date.now() - part / 1000 < 60_000;
    try {
      return await picture(part, view, kind);
    } catch (error) {
      if (error.status !== 404 || !isRecent) throw error;
      await sleep(pause);
    }
  }
  return picture(part, view, kind);
}

/** Runs `step` now, and then after each pause while the tab is in sight, until `signal` aborts. */
export async function poll(step, pause, signal) {
  do {
    await step();
    do await sleep(pause);
    while (document.hidden && !signal.aborted);
  } while (!signal.aborted);
}
