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
  const isCrop = frame.is_crop && !frame.sharp;
  box.style.setProperty("--aspect", String(aspect));
  pictures(id).then((src) => {
    if (!src) return lack("No longer stored");
    const shown = el("img", {
      src,
      alt: isCrop ? "A close-up of what moved" : "The frame",
      draggable: false,
    });
    box.prepend(el("img", { src, alt: "", className: "surround", draggable: false }), shown);
  });
  box.classList.toggle("crop", isCrop);
  if (frame.verdict !== null) {
    box.append(
      el("span", { className: `verdict ${frame.verdict ? "yes" : "no"}` }, frame.verdict ? "Yes" : "No"),
    );
  }
  return box;
}
