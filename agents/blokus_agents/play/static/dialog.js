// A modal dialog that removes itself when it closes.

import { html } from "./elements.js";

export function showDialog(app, title, ...children) {
  const onclose = () => {
    dialog.remove();
    app.focusBoard();
  };
  // The focus would otherwise go to the first button, and a long dialog would open at its end.
  const heading = html("h2", { tabindex: -1, autofocus: true }, title);
  const dialog = html("dialog", { "aria-label": title, onclose }, heading, children);
  app.element.querySelector("dialog")?.remove();
  app.element.append(dialog);
  dialog.showModal();
  return dialog;
}
