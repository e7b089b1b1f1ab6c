// Building the page. Strings only ever become text nodes or attribute values, never markup.

const SVG = "http://www.w3.org/2000/svg";

/** h("a.chip.bad", {href}, "text", child). The properties may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag || "div"), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS(SVG, tag), classes, rest);
}

function fill(element, classes, rest) {
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (value === false || value == null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...nodes(rest));
  return element;
}

function nodes(children) {
  return children.flat(Infinity).filter((child) => child !== false && child != null);
}

export function show(parent, ...children) {
  parent.replaceChildren(...nodes(children));
}

/** Like `show`, but changes only what differs, so that focus and tooltips outlast a refresh. */
export function update(parent, ...children) {
  merge(parent, h("", children));
}

function merge(old, fresh) {
  const olds = [...old.childNodes];
  const freshes = [...fresh.childNodes];
  freshes.forEach((child, index) => {
    const present = olds[index];
    if (!present) old.append(child);
    else if (present.nodeName !== child.nodeName) present.replaceWith(child);
    else if (child.nodeType === Node.TEXT_NODE) {
      if (present.data !== child.data) present.data = child.data;
    } else {
      copyAttributes(present, child);
      if (!customElements.get(child.localName)) merge(present, child);
    }
  });
  olds.slice(freshes.length).forEach((child) => child.remove());
}

function copyAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style")
      old.style.cssText = value; // the content policy forbids the attribute
    else old.setAttribute(name, value);
  }
}

export const share = (fraction) => `${100 * Math.min(Math.max(fraction, 0), 1)}%`;

export const isTyping = (event) => event.target.matches("input, textarea, select");

export function panel(title, ...children) {
  return h("section.panel", h("h2", title), children);
}

export function stat(name, value, detail) {
  return h("", h("dt", name), h("dd.value", value), h("dd.faint", detail));
}

export function empty(title, hint) {
  return h(".empty", h("strong", title), hint && h("p", hint));
}

export function failure(error) {
  return h(
    ".empty.failure",
    { role: "alert" },
    h("strong", "That did not load"),
    h("p", error.message),
  );
}

/** `options` are [value, words]. */
export function picker(label, options, chosen, onChange) {
  return h(
    "select",
    { "aria-label": label, class: chosen && "set", onchange: (e) => onChange(e.target.value) },
    options.map(([value, words]) => h("option", { value, selected: value === chosen }, words)),
  );
}

/** `links` are [href, whether it is the current one, ...children]. */
export function tabs(label, links) {
  return h(
    "nav.tabs",
    { "aria-label": label },
    links.map(([href, current, ...words]) =>
      h("a", { href, "aria-current": current && "true" }, words),
    ),
  );
}
