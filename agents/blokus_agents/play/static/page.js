// The web page: talks to `blokus play`, and keeps its game's name in the address.

import { App } from "./app.js";
import { listenToKeys } from "./keys.js";

async function post(address, body, signal) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), signal };
  const response = await fetch(address, request).catch(() => {
    throw new Error("The server does not answer. Is blokus play still running?");
  });
  const reply = await response.json().catch(() => ({ error: `The server answered with status ${response.status}.` }));
  return { ...reply, unknown: response.status === 404 };
}

let table = location.hash.slice(1);
const app = new App((request, signal) => post(`api/games/${encodeURIComponent(table)}`, request, signal));
document.body.append(app.element);
listenToKeys(document, app);

app.run(async () => {
  const lost = table && (await app.client.send({ type: "state" })).unknown;
  if (!table || lost) {
    const { id, error } = await post("api/games", {});
    if (error) throw new Error(error);
    table = id;
    history.replaceState(null, "", `#${id}`);
  }
  await app.client.ask("state");
  if (lost) app.notices.show("The server no longer has that game, so this is a new one.");
});

addEventListener("hashchange", () => location.reload());
// Another tab may have moved in the same game.
addEventListener("focus", () => app.board && app.commands.refresh());
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  if (event.dataTransfer.files.length) app.commands.load(event.dataTransfer.files[0]);
});
