// The web page: talks to `blokus play`, and keeps its game's name in the address.

import { App } from "./app.js";
import { listenToKeys } from "./keys.js";

async function post(address, body, signal) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), signal };
  const response = await fetch(address, request).catch(() => {
    throw new Error("The server does not answer. Is blokus play still running?");
  });
  return response.json().catch(() => ({ error: `The server answered with status ${response.status}.` }));
}

let table = null;
const app = new App((request, signal) => post(`api/games/${table}`, request, signal));
document.body.append(app.element);
listenToKeys(document, app);

app.run(async () => {
  const wanted = location.hash.slice(1);
  const { id, known, error } = await post("api/games", { id: wanted });
  if (error) throw new Error(error);
  table = id;
  history.replaceState(null, "", `#${id}`);
  await app.client.ask("state");
  if (wanted && !known) app.notices.show("The server no longer has that game, so this is a new one.");
});

// The server tells a reload from a duplicated tab, which gets a copy, by whether this one has left.
addEventListener("pagehide", () => table && navigator.sendBeacon(`api/games/${table}/leave`, new Blob(["{}"], { type: "application/json" })));
addEventListener("pageshow", (event) => event.persisted && location.reload());
addEventListener("hashchange", () => location.reload());
// A full server lets two tabs share a game, so another may have moved.
addEventListener("focus", () => app.board && app.commands.refresh());
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  if (event.dataTransfer.files.length) app.commands.load(event.dataTransfer.files[0]);
});
