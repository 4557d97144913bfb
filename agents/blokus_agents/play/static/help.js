// The rules in brief, and the controls.

import { showDialog } from "./dialog.js";
import { button, html } from "./elements.js";

export function showHelp(app) {
  const { stacked, rules } = app.client.layout;
  const controls = [
    ["Pick a piece", "Q E", "click or tap it"],
    ["Move it", "← ↑ ↓ →", "point, tap or drag"],
    ["Rotate", "R", "mouse wheel"],
    [stacked ? "Tip away" : "Flip", "F", "right click"],
    stacked && ["Roll sideways", "T"],
    ["Next place that fits", "N"],
    ["Place", "Enter", "click, or tap again"],
    ["Put it back", "Esc"],
    stacked && ["Turn the view", "V"],
    ["Undo, hint", "U H"],
    ["Step through moves", "← →", "with no piece held"],
  ];
  const row = ([what, keys, other = ""]) =>
    html("tr", {}, html("th", {}, what), html("td", {}, keys.split(" ").map((key) => html("kbd", {}, key))), html("td", {}, other));
  const dialog = showDialog(
    app,
    "How to play",
    html("ul", {}, rules.map((rule) => html("li", {}, rule))),
    html("table", {}, controls.filter(Boolean).map(row)),
    html("div", { class: "buttons" }, html("small", {}, "Shift reverses a key."), button("Close", () => dialog.close(), { kind: "primary" })),
  );
}
