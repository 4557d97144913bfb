// A card for each player: colours, score and who sits there.

import { capital, html, say, select } from "./elements.js";
import { badge, tint } from "./tiles.js";

const seatName = (seat) => seat ?? "Person";

export const seatChoices = (agents) => [null, ...agents].map((seat) => [seat, seatName(seat)]);

/** A name from the record, or else the player's only colour, or else a number. */
export const playerName = (layout, { name, colors: [first, second] }) =>
  name ?? (second === undefined ? capital(layout.colors[first].name) : `Player ${first + 1}`);

/** Who has made a player's moves, and any other who has the seat now. */
function seatWords({ name, by, seat, newcomer }) {
  return newcomer ? `${seatName(by ?? name)}, now ${seatName(seat)}` : seatName(by);
}

export const scoreText = (score) => String(score).replace("-", "−");

/** The cards last as long as the game, because a list closes if it is replaced while it is open. */
export class Scores {
  element = html("section", { class: "scores", "aria-label": "Scores" });
  #game = null;
  #cards = [];

  constructor(app) {
    this.app = app;
  }

  /** With `reset`, the lists show who has each seat even if a person has just picked another. */
  show(layout, state, reset = false) {
    if (state.game !== this.#game) {
      const owned = state.players.flatMap((player) => player.colors);
      const spare = [...layout.colors.keys()].filter((color) => !owned.includes(color));
      this.#game = state.game;
      this.#cards = [
        ...state.players.map((player, number) => this.#card(layout, player.colors, number, this.#list(state, number))),
        ...spare.map((color) => this.#card(layout, [color])),
      ];
      this.element.replaceChildren(...this.#cards.map((card) => card.element));
    }
    for (const card of this.#cards) card.show(state, reset);
  }

  #list({ agents }, number) {
    return select(`Who plays seat ${number + 1}`, seatChoices(agents), null, (seat) => {
      this.app.focusBoard();
      this.app.commands.seat(number, seat);
    });
  }

  /** A colour that is nobody's own has neither a number nor a list. */
  #card(layout, colors, number = undefined, list = undefined) {
    const [name, score, seat, note] = [html("b"), html("span", { class: "score" }), html("span", { class: "seat" }), html("small")];
    const who = html("div", { class: "who" }, colors.map((color) => badge(layout, color)), name);
    const element = html("div", { class: "player" }, who, score, seat, note, list);
    let seated;

    function show(state, reset) {
      const player = state.players[number];
      const { name: own, neutral } = layout.colors[colors[0]];
      const active = player ? state.player === number : state.color === colors[0];
      element.setAttribute("aria-current", String(active));
      element.style.setProperty("--color", tint(layout, colors.includes(state.color) ? state.color : colors[0])["--color"]);
      say(name, player ? playerName(layout, player) : capital(own));
      say(score, player ? scoreText(player.score) : "–");
      say(seat, player ? seatWords(player) : neutral ? "At random" : "Shared");
      element.title = `${name.textContent}: ${seat.textContent}`;
      const blocked = state.over ? [] : colors.filter((color) => state.blocked[color]);
      const team = player?.team == null ? "" : `team ${player.team + 1}`;
      say(note, blocked.length === colors.length ? "blocked" : blocked.length ? `${layout.colors[blocked[0]].name} blocked` : team);
      if (list && (reset || player.seat !== seated)) list.selectedIndex = state.agents.indexOf((seated = player.seat)) + 1;
    }

    return { element, show };
  }
}
