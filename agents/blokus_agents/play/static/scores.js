// A card for each player: colours, score and who sits there.

import { capital, html, refill, select } from "./elements.js";
import { badge, tint } from "./tiles.js";

export const seatChoices = (agents) => [[null, "Person"], ...agents.map((name) => [name, name])];

/** A name from the record, or else the player's only colour, or else a number. */
export const playerName = (layout, { name, colors: [first, second] }) =>
  name ?? (second === undefined ? capital(layout.colors[first].name) : `Player ${first + 1}`);

export const scoreText = (player) => String(player.score).replace("-", "−");

export class Scores {
  element = html("section", { class: "scores", "aria-label": "Scores" });

  constructor(app) {
    this.app = app;
  }

  show(layout, state) {
    const owned = state.players.flatMap((player) => player.colors);
    const spare = [...layout.colors.keys()].filter((color) => !owned.includes(color));
    const card = (colors, active, name, score, seat, notes = []) => {
      const blocked = state.over ? [] : colors.filter((color) => state.blocked[color]);
      const words = blocked.map((color) => (colors.length > 1 ? `${layout.colors[color].name} blocked` : "blocked"));
      return html(
        "div",
        { class: "player", "aria-current": active && "true", ...tint(layout, colors.includes(state.color) ? state.color : colors[0]) },
        html("div", { class: "who" }, colors.map((color) => badge(layout, color)), html("b", { title: name }, name)),
        html("span", { class: "score" }, score),
        html("div", { class: "seat" }, seat, html("small", {}, [...notes, ...words].join(" · "))),
      );
    };
    refill(
      this.element,
      state.players.map((player, number) => {
        const onpick = (seat) => this.app.commands.seat(number, seat);
        const seat = select(`Who plays seat ${number + 1}`, seatChoices(state.agents), player.seat, onpick);
        const team = player.team === null ? [] : [`team ${player.team + 1}`];
        return card(player.colors, state.player === number, playerName(layout, player), scoreText(player), seat, team);
      }),
      spare.map((color) => {
        const role = layout.colors[color].neutral ? "at random" : "shared";
        return card([color], state.color === color, capital(layout.colors[color].name), "–", null, [role]);
      }),
    );
  }
}
