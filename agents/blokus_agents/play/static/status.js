// One line on what is happening, and the verdict on the ghost.

import { lossWords } from "./advice.js";
import { button, capital, html, refill, say } from "./elements.js";
import { verdict } from "./result.js";
import { playerName } from "./scores.js";

/** [mood, headline, detail, and optionally a button's label and action]. */
function wording({ client, hand, hinting, commands, tray, suggestion, reviewing }) {
  const { layout, state } = client;
  const color = layout.colors[state.color]?.name;
  const latest = state.latest ? `${capital(layout.colors[state.latest.color].name)} played ${state.latest.move}` : "";
  const trayHidden = !tray.element.offsetParent; // by the review, on a small screen
  const compared = trayHidden && suggestion?.verdict;
  if (compared) return ["", lossWords(compared), `Better: ${compared.better.move}`, "Try it", () => commands.attempt(compared)];
  if (state.over) return ["", verdict(layout, state), latest, "Result", () => commands.result()];
  if (state.turn === null) {
    return ["", `Move ${state.number} of ${state.numbers}`, latest || "The start", "Play from here", () => commands.branch()];
  }
  const mover = state.players[state.player];
  const people = state.players.filter((player) => player.seat === null).length;
  if (state.turn === "agent") {
    if (client.failure) return ["refused", "No move was made", capital(client.failure), "Try again", () => client.proceed()];
    if (state.paused) return ["", "Paused", latest, "Resume", () => commands.branch()];
    const pause = people ? [] : ["Pause", () => commands.pause()];
    return ["busy", mover ? `${mover.seat} is thinking for ${color}` : `${capital(color)} plays at random`, latest, ...pause];
  }
  if (hinting) return ["busy", "Looking for a good move", ""];
  if (hand.spot?.reason) return ["refused", "Does not fit", capital(hand.spot.reason)];
  if (hand.spot) return ["fits", "Fits", hand.spot.move, ...(trayHidden ? ["Place", () => commands.place()] : [])];
  const shared = mover.colors.includes(state.color) ? "" : `, placed by ${playerName(layout, mover)}`;
  const headline = people === 1 ? `Your move, with ${color}` : `${capital(color)} to move${shared}`;
  if (trayHidden) return ["", headline, latest, "Pieces", () => commands.review(false)];
  if (state.trying && !reviewing) return ["", headline, "This is a trial", "Back to the game", () => commands.back()];
  return ["", headline, state.corners.length ? "Pick a piece, and cover one of the dots" : "Pick a piece, and drop it on the board"];
}

export class Status {
  #headline = html("b");
  #detail = html("span");
  #offer = html("div");
  #action = null;
  element = html("div", { class: "status" }, html("p", { role: "status" }, this.#headline, this.#detail), this.#offer);

  show(app) {
    const [mood, headline, detail, label = "", action] = wording(app);
    this.element.dataset.mood = mood;
    say(this.#headline, headline);
    say(this.#detail, detail);
    this.#action = action;
    if (this.#offer.textContent !== label) refill(this.#offer, label && button(label, () => this.#action()));
  }
}
