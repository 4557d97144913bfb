// A modal dialog that removes itself when it closes.

import { html } from "./elements.js";

export function showDialog(app, title, ...children) {
  const onclose = () => {
    dialog.remove();
    app.focusBoard();
  };
  const dialog = html("dialog", { "aria-label": title, onclose }, html("h2", {}, title), children);
  app.element.querySelector("dialog")?.remove();
  app.element.append(dialog);
  dialog.showModal();
  return dialog;
}
