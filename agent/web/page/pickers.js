// How the drop-down pickers close, and open by themselves.

/** @param {EventTarget | null} target whose own picker stays open */
export function closePickers(target = null) {
  for (const picker of document.querySelectorAll("details")) {
    // A click may have replaced what was clicked.
    if (target instanceof Node && (picker.contains(target) || !target.isConnected)) continue;
    if (picker.contains(document.activeElement)) picker.querySelector("summary")?.focus();
    picker.open = false;
  }
}

addEventListener("click", (event) => closePickers(event.target));
addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape") closePickers();
  if (key !== "Enter" || !(target instanceof HTMLInputElement && target.closest(".picker"))) return;
  // It would start a search, which spends.
  event.preventDefault();
  if (target.type !== "search") closePickers();
});

// A browser refuses a form with half a date in it, but says why only if the field is in view.
for (const picker of document.querySelectorAll("details")) {
  picker.addEventListener("invalid", () => picker.toggleAttribute("open", true), true);
}
