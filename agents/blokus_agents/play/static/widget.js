// The notebook widget: talks to the kernel, and keeps its styles and keys to itself.

import { App } from "./app.js";
import { html } from "./elements.js";
import { listenToKeys } from "./keys.js";

export function render({ model, el }, styles) {
  // Every view of a widget hears every reply, so ids must differ between views.
  const view = Math.random().toString(36).slice(2);
  const waiting = new Map();
  let sent = 0;
  const app = new App(
    (request) =>
      new Promise((resolve) => {
        const id = `${view}-${sent++}`;
        waiting.set(id, resolve);
        model.send({ id, request });
      }),
  );

  function onMessage({ id, reply }) {
    if (waiting.has(id)) waiting.get(id)(reply);
    else if (reply.state?.revision > app.client.state?.revision) app.commands.refresh();
    waiting.delete(id);
  }
  model.on("msg:custom", onMessage);

  const host = html("div", { "data-lm-suppress-shortcuts": "true" });
  host.attachShadow({ mode: "open" }).append(html("style", {}, styles), app.element);
  // A notebook takes the focus for its cell when it sees a click.
  host.addEventListener("mousedown", (event) => event.stopPropagation());
  app.element.classList.add("embedded");
  listenToKeys(app.element, app);
  el.append(host);
  app.commands.refresh();

  return () => {
    app.client.stop();
    model.off("msg:custom", onMessage);
  };
}
