// The keyboard.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const COMMANDS = {
  e: "nextPiece", q: "previousPiece", r: "turn", f: "flip", t: "roll", n: "nextFit", v: "turnView",
  u: "undo", h: "hint", "?": "help", escape: "escape", home: "first", end: "last",
};

const isOpen = (list) => CSS.supports("selector(:open)") && list.matches("select:open");

export function listenToKeys(target, app) {
  target.addEventListener("keydown", (event) => {
    const origin = event.composedPath()[0];
    const modified = event.ctrlKey || event.metaKey || event.altKey;
    if (event.defaultPrevented || modified || !app.board || origin.closest("dialog")) return;
    // A list that is closed would take a letter or an arrow as a choice. Enter and Space open it.
    if (origin.closest("option") || isOpen(origin)) return;
    const command = COMMANDS[event.key.toLowerCase()];
    const confirms = (event.key === "Enter" && !event.shiftKey) || event.key === " ";
    if (command) app.commands[command](event.shiftKey ? -1 : 1);
    else if (ARROWS[event.key]) app.commands.arrow(ARROWS[event.key]);
    else if (confirms && !origin.closest("button, select")) app.commands.place();
    else return;
    event.preventDefault();
    event.stopPropagation();
    if (!app.element.querySelector("dialog[open]")) app.focusBoard();
  });
}
