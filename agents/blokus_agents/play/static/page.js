// The web page: talks to `blokus play`, and keeps the names of its table and its stored game in the address.

import { App } from "./app.js";
import { listenToKeys } from "./keys.js";

const RETRY_MS = 1500;

let table = null;
let reconnecting = false;

const request = (address, body, signal) =>
  fetch(address, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), signal });

async function post(address, body, signal) {
  try {
    const response = await request(address, body, signal);
    // A server that has started again has no such table, but opens the game that the address names.
    if (response.status === 404 && table) return new Promise(() => location.reload());
    if (response.status !== 503) return await response.json();
  } catch (error) {
    if (signal?.aborted) throw error;
  }
  const lost = new Error("The server does not answer. Is blokus play still running?");
  reconnect(lost);
  throw lost;
}

async function reconnect(lost) {
  if (reconnecting) return;
  reconnecting = true;
  const answers = () => fetch("icon.svg", { cache: "no-store" }).then((response) => response.ok, () => false);
  do await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  while (!(await answers()));
  reconnecting = false;
  if (app.board) app.commands.recover(lost.message);
  else location.reload();
}

async function send(body, signal) {
  const reply = await post(`api/games/${table}`, body, signal);
  if (reply.state?.revision > (app.client.state?.revision ?? -1)) {
    history.replaceState(null, "", `#${[table, reply.state.file].filter(Boolean).join("/")}`);
  }
  return reply;
}

const app = new App(send);
document.body.append(app.element);
listenToKeys(document, app);

app.run(async () => {
  const [wanted, file] = location.hash.slice(1).split("/");
  const { id, problem, error } = await post("api/games", { id: wanted, file });
  if (error) throw new Error(error);
  table = id;
  await app.client.ask("state");
  if (problem) throw new Error(`This is a new game, because ${problem}`);
});

// The server tells a reload from a duplicated tab, which gets a copy, by whether this one has left.
addEventListener("pagehide", () => table && navigator.sendBeacon(`api/games/${table}/leave`, new Blob(["{}"], { type: "application/json" })));
addEventListener("pageshow", (event) => event.persisted && location.reload());
addEventListener("hashchange", () => location.reload());
// The server may have started again in the meantime.
addEventListener("focus", () => app.board && app.commands.refresh());
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  if (event.dataTransfer.files.length) app.commands.load(event.dataTransfer.files[0]);
});
