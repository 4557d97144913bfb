// A double tap or click is one action, except on the controls that people press several times running.

const REPEATABLE = ".tools, .aids, .timeline, .view-buttons";
const DOUBLE_MS = 500;
const DOUBLE_PIXELS = 24;

export function ignoreDoubleTaps(element) {
  let finger = false;
  let last = null;

  function onclick(event) {
    if (!event.isTrusted || !event.detail) return; // by a key
    const { timeStamp, clientX: x, clientY: y } = event;
    const button = event.target.closest("button");
    // Not every browser counts a finger's taps.
    const soon = last?.finger && timeStamp - last.timeStamp < DOUBLE_MS && Math.hypot(x - last.x, y - last.y) < DOUBLE_PIXELS;
    const second = finger ? soon : event.detail > 1;
    if (second && last?.button && !last.button.closest(REPEATABLE)) {
      event.preventDefault();
      event.stopPropagation();
    } else last = { timeStamp, x, y, button, finger };
  }

  element.addEventListener("pointerdown", (event) => (finger = event.pointerType !== "mouse"), { capture: true });
  element.addEventListener("click", onclick, { capture: true });
}
