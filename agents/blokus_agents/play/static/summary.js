// What an analysis comes to: the worst move, and a button for each player's worst moves.

import { button, html, refill } from "./elements.js";
import { lost } from "./graph.js";
import { credited, playerName } from "./scores.js";
import { badge } from "./tiles.js";

export class Summary {
  element = html("section", { class: "summary", "aria-label": "Worst moves" });
  #shown = null;

  constructor(app) {
    this.app = app;
  }

  show(layout, state, { moves, judged, total, values }) {
    const { commands } = this.app;
    const players = credited(state);
    const worst = moves.filter((move) => move.worst).toSorted((a, b) => b.loss - a.loss);
    const unfinished = judged < total;
    const onView = worst.find((move) => move.ply === state.ply);
    // Buttons that are as they were stay in place, so that a click lands during the analysis.
    const key = JSON.stringify([state.game, state.trying, players.map((player) => [player.name, player.seat]), worst, onView, unfinished, values]);
    if (key === this.#shown) return;
    this.#shown = key;

    const whose = (move) => `${playerName(layout, players[move.player])}'s`;
    const cost = (move) => `move ${move.ply}, lost ${move.loss.toFixed(1)}`;
    const chip = (move) =>
      html(
        "button",
        {
          type: "button", "aria-label": `${whose(move)} ${cost(move)}`, title: `${whose(move)} ${cost(move)}`,
          "aria-pressed": String(move === onView), onclick: () => commands.compare(move),
        },
        String(move.ply),
        html("b", {}, `−${move.loss.toFixed(1)}`),
      );
    const row = ({ colors }, player) => {
      const own = worst.filter((move) => move.player === player);
      return html("li", {}, html("span", {}, colors.map((color) => badge(layout, color))), own.length ? own.map(chip) : html("small", {}, "None"));
    };
    // Someone who played against agents wants to know about their own moves.
    const first = worst.find((move) => players[move.player].seat === null) ?? worst[0];
    const soFar = unfinished ? " so far" : "";
    const answer = [
      html("h2", {}, first ? `${whose(first)} worst${soFar}: ${cost(first)}` : `No clear mistake${soFar}`),
      html("small", {}, `Each player's worst moves, and ${lost(values)}`),
    ];
    const back = button("Back to the game", () => commands.back(), { picture: "undo", kind: "back" });
    refill(this.element, state.trying ? back : answer, html("ol", {}, players.map(row)));
  }
}
