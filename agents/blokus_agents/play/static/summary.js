// What an analysis comes to: the worst move, and a button for each player's worst moves.

import { button, html, refill } from "./elements.js";
import { lost } from "./graph.js";
import { playerName } from "./scores.js";
import { badge } from "./tiles.js";

export class Summary {
  element = html("section", { class: "summary", "aria-label": "Worst moves" });
  #shown = null;

  constructor(app) {
    this.app = app;
  }

  show(layout, state, { moves, judged, total, values, headline }) {
    const { commands } = this.app;
    const { players } = state;
    const worst = moves.filter((move) => move.worst).toSorted((a, b) => b.loss - a.loss);
    const first = moves.find((move) => move.ply === headline);
    const unfinished = judged < total;
    const onView = worst.find((move) => move.ply === state.ply);
    // Buttons that are as they were stay in place, so that a click lands during the analysis.
    const key = JSON.stringify([state.game, state.trying, players.map(({ name, by }) => [name, by]), worst, first, onView, unfinished, values]);
    if (key === this.#shown) return;
    this.#shown = key;

    const whose = ({ player, maker }) => `${players[player].shared ? (maker ?? "Person") : playerName(layout, players[player])}'s`;
    const cost = (move) => `move ${move.number}, lost ${move.loss.toFixed(1)}`;
    const chip = (move) =>
      html(
        "button",
        {
          type: "button", "aria-label": `${whose(move)} ${cost(move)}`, title: `${whose(move)} ${cost(move)}`,
          "aria-pressed": String(move === onView), onclick: () => commands.compare(move),
        },
        String(move.number),
        html("b", {}, `−${move.loss.toFixed(1)}`),
      );
    const row = ({ colors }, player) => {
      const own = worst.filter((move) => move.player === player);
      return html("li", {}, html("span", {}, colors.map((color) => badge(layout, color))), own.length ? own.map(chip) : html("small", {}, "None"));
    };
    const soFar = unfinished ? " so far" : "";
    const named = first && button(`${whose(first)} worst${soFar}: ${cost(first)}`, () => commands.compare(first));
    const answer = [html("h2", {}, named || `No clear mistake${soFar}`), html("small", {}, `Each player's worst moves, and ${lost(values)}`)];
    // The way back from a trial takes the headline's room.
    refill(this.element, !state.trying && answer, html("ol", {}, players.map(row)));
  }
}
