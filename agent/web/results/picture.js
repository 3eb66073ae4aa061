import { el } from "./dom.js";

/**
 * The best picture that is held of a frame, in its true shape, in a box of any shape.
 * @param {Frame | null} frame
 * @param {Pictures} pictures
 */
export function picture(frame, pictures) {
  const box = el("span", { className: "picture" });
  const lack = (/** @type {string} */ why) => box.append(el("span", { className: "lack" }, why));
  if (!frame) {
    lack("Not fetched");
    return box;
  }
  const [id, aspect] = frame.sharp ?? [frame.picture, frame.aspect];
  const isCrop = frame.crop !== null && !frame.sharp;
  box.style.setProperty("--aspect", String(aspect));
  pictures(id).then((src) => {
    if (!src) return lack("No longer stored");
    box.prepend(el("img", { src, alt: isCrop ? "A part of the frame" : "The frame", draggable: false }));
  });
  box.classList.toggle("crop", isCrop);
  if (frame.crop && frame.sharp) box.append(outline(frame.crop));
  if (frame.verdict !== null) {
    box.append(
      el("span", { className: `verdict ${frame.verdict ? "yes" : "no"}` }, frame.verdict ? "Yes" : "No"),
    );
  }
  return box;
}

/**
 * Around the part that was scored, which is also what a verdict is about.
 * @param {number[]} crop
 */
function outline(crop) {
  const [left, top, width, height] = crop.map((share) => `${100 * share}%`);
  const edge = el("span");
  Object.assign(edge.style, { left, top, width, height });
  return el("span", { className: "outline" }, edge);
}
