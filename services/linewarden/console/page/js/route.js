// Where the page is, as "#parts?line=filler&part=123". Every view can be linked to.

export function here() {
  const [page, ...query] = location.hash.slice(1).split("?");
  return { page: page || "lines", ...Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

export function queryOf(fields) {
  const given = Object.entries(fields).filter(([, value]) => value !== "" && value != null);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export function link({ page, ...fields }) {
  return `#${page}${queryOf(fields)}`;
}

/** Here, with these fields changed, and with no part open unless they name one. */
export function linkWith(changes) {
  return link({ ...here(), part: null, ...changes });
}

export function go(href) {
  location.hash = href;
}

export const tagsOf = (place) => (place.tags ? JSON.parse(place.tags) : {});

export function tagsField(tags) {
  return Object.keys(tags).length ? JSON.stringify(tags) : null;
}
