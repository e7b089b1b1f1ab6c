// One frame under its heat map and boxes, to zoom and pan.

import { empty, h, share, show } from "./dom.js";
import { picture, pictureSoon } from "./server.js";
import { figure } from "./words.js";

const MAX_SCALE = 32; // screen pixels for one of the frame's
const MAX_LABELS = 12;
const MARGIN = 0.96;

/** Gives {element, zoomBy, zoomTo, fit}. The heat map is fetched when `showHeat` is first called. */
export function viewer(part, index) {
  const view = part.verdict.views[index];
  const { drawable, heat: hasHeat } = part.pictures[index];
  const stage = h(".stage");
  const note = h(".note", { role: "status" });
  const element = h(".viewer", stage, note);
  let size = null; // the frame's
  let zoom = { x: 0, y: 0, scale: 1, isFitted: true }; // x, y: the frame's point at the centre

  const fitScale = () =>
    MARGIN * Math.min(element.clientWidth / size.width, element.clientHeight / size.height);

  function place(x, y, scale) {
    const least = fitScale();
    const isFitted = scale <= least;
    zoom = isFitted
      ? { x: size.width / 2, y: size.height / 2, scale: least, isFitted }
      : { x: clamp(x, 0, size.width), y: clamp(y, 0, size.height), scale, isFitted };
    Object.assign(stage.style, {
      width: `${size.width * zoom.scale}px`,
      height: `${size.height * zoom.scale}px`,
      translate: `${-zoom.x * zoom.scale}px ${-zoom.y * zoom.scale}px`,
    });
    stage.classList.toggle("pixels", zoom.scale >= 6);
  }

  /** The point that lies this far from the viewer's centre stays where it is. */
  function zoomBy(factor, dx = 0, dy = 0) {
    if (!size) return;
    const scale = Math.min(zoom.scale * factor, MAX_SCALE);
    const shift = 1 / zoom.scale - 1 / scale;
    place(zoom.x + dx * shift, zoom.y + dy * shift, scale);
  }

  function zoomTo({ x, y, width, height }) {
    if (!size) return;
    const scale = Math.min(element.clientWidth / width, element.clientHeight / height) / 2;
    place(x + width / 2, y + height / 2, Math.min(scale, Math.max(8, fitScale())));
  }

  const fit = () => size && place(0, 0, 0);
  const pan = (dx, dy) =>
    size && place(zoom.x - dx / zoom.scale, zoom.y - dy / zoom.scale, zoom.scale);

  async function load() {
    if (!view.frame) throw new Error("No frame came for this view.");
    if (!view.frame.archive_file) throw new Error(whyNotKept(part));
    // A frame that the server never decoded is left to the browser, as it was sent.
    const frame = await pictureSoon(part.id, index, drawable ? "frame" : "original");
    const image = h("img.frame", { src: frame.url, alt: `View ${view.name}`, draggable: "false" });
    await image
      .decode()
      .catch(() => Promise.reject(new Error("This frame cannot be shown. You can download it.")));
    size = {
      width: frame.width ?? image.naturalWidth,
      height: frame.height ?? image.naturalHeight,
    };
    show(stage, image, boxes(view, size));
    new ResizeObserver(() => place(zoom.x, zoom.y, zoom.isFitted ? 0 : zoom.scale)).observe(
      element,
    );
    return image;
  }
  const loaded = load().catch((error) => show(element, empty("No picture", error.message)));

  let isHeatAsked = !hasHeat;
  async function showHeat() {
    if (isHeatAsked) return;
    isHeatAsked = true;
    const image = await loaded;
    if (!image) return;
    note.textContent = "Working out the heat map…";
    try {
      image.after(
        h("img.heat", {
          src: (await picture(part.id, index, "heat")).url,
          alt: "Heat map",
          draggable: "false",
        }),
      );
      note.textContent = "";
    } catch (error) {
      note.textContent = `No heat map. ${error.message}`;
    }
  }

  listen(element, zoomBy, pan);
  return { element, zoomBy, zoomTo, fit, showHeat, isFitted: () => zoom.isFitted };
}

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

function whyNotKept({ outcome }) {
  return outcome === "OK"
    ? "Only a sample of OK parts have their frames kept."
    : "This frame could not be kept.";
}

/** Those that fail the part come first, and then the most confident. */
export function boxedFindings(view) {
  const found = view.checks
    .flatMap((check) => check.findings)
    .filter((finding) => finding.box?.width);
  return found.sort((a, b) => fails(b) - fails(a) || b.confidence - a.confidence);
}

export const fails = (finding) => finding.disposition !== "" || finding.label === "anomaly";

function boxes(view, { width, height }) {
  const drawn = boxedFindings(view).map((finding, rank) => {
    const { box } = finding;
    const style = {
      left: share(box.x / width),
      top: share(box.y / height),
      width: share(box.width / width),
      height: share(box.height / height),
    };
    const label = rank < MAX_LABELS && h("span", `${finding.label} ${figure(finding.confidence)}`);
    return h(
      ".box",
      { class: `${fails(finding) ? "failing" : ""} ${box.y < height / 20 ? "high" : ""}`, style },
      label,
    );
  });
  return drawn.reverse();
}

/** The wheel, dragging, a double click, and pinching. */
function listen(element, zoomBy, pan) {
  const fromCentre = ({ clientX, clientY }) => {
    const { left, top, width, height } = element.getBoundingClientRect();
    return [clientX - left - width / 2, clientY - top - height / 2];
  };
  const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
  const pointers = new Map();
  element.onwheel = (event) => {
    event.preventDefault();
    zoomBy(Math.exp(-event.deltaY / 400), ...fromCentre(event));
  };
  element.ondblclick = (event) => zoomBy(2.5, ...fromCentre(event));
  element.onpointerdown = (event) => {
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
  };
  element.onlostpointercapture = (event) => pointers.delete(event.pointerId);
  element.onpointermove = (event) => {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    const other = [...pointers.values()].find((each) => each !== before);
    if (other) zoomBy(apart(event, other) / apart(before, other), ...fromCentre(other));
    else pan(event.clientX - before.clientX, event.clientY - before.clientY);
    pointers.set(event.pointerId, event);
  };
}
