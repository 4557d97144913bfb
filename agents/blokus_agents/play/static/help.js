// The rules in force, and the controls of the device in hand.

import { showDialog } from "./dialog.js";
import { button, html } from "./elements.js";

/** [what, by keys, by mouse, by touch] */
const controls = (stacked) =>
  [
    ["Pick a piece", "Q E", "click it", "tap it"],
    ["Move it", "← ↑ ↓ →", "point", stacked ? "tap the board, or drag" : "tap a dot, or drag"],
    ["Rotate", "R", "mouse wheel"],
    [stacked ? "Tip away" : "Flip", "F", "right click"],
    stacked && ["Roll sideways", "T"],
    ["Turn it", "", "", stacked ? "Rotate, Tip and Roll" : "Rotate and Flip"],
    ["Next place that fits", "N", "", "Next fit"],
    ["Place", "Enter", "click", "Place, or tap the piece"],
    ["Put it back", "Esc", "click it beside Rotate", "tap it in the tray"],
    ["Close an error or the result", "Esc"],
    stacked && ["Turn the view", "V", "", "the arrows by the board"],
    ["Take back your move", "U", "Undo", "Undo, beside the pieces"],
    ["See a good move", "H", "Hint", "Hint, beside the pieces"],
    ["Step through moves", "← →", "with no piece held", "the slider"],
    ["Change variation", "↑ ↓", "with no piece held", "the list in Review"],
    ["Change a player", "", "click their card", "tap their card"],
  ].filter(Boolean);

export function showHelp(app) {
  const { stacked, rules, scoring } = app.client.layout;
  const touch = matchMedia("(pointer: coarse)").matches;
  const row = ([what, keys, mouse = "", finger = ""]) => {
    const caps = keys.split(" ").map((key) => key && html("kbd", {}, key));
    const cells = touch ? [finger] : [caps, mouse];
    return (touch ? finger : keys || mouse) && html("tr", {}, html("th", {}, what), cells.map((cell) => html("td", {}, cell)));
  };
  const dialog = showDialog(
    app,
    "How to play",
    html("ul", {}, [...rules, ...scoring].map((rule) => html("li", {}, rule))),
    html("table", {}, controls(stacked).map(row)),
    html("div", { class: "buttons" }, !touch && html("small", {}, "Shift reverses a key."), button("Close", () => dialog.close(), { kind: "primary" })),
  );
}
