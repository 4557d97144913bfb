// The result, on a card over the board.

import { button, html } from "./elements.js";
import { playerName, scoreText } from "./scores.js";
import { badge } from "./tiles.js";

function title(layout, player) {
  const name = playerName(layout, player);
  return player.by === null ? name : `${name} (${player.by})`;
}

export function verdict(layout, state) {
  const { players } = state;
  const winners = players.filter((player) => player.winner);
  const people = players.filter((player) => player.human);
  const sides = new Set(winners.map((player, k) => player.team ?? k));
  const names = winners.map((player) => title(layout, player)).join(" and ");
  if (winners.length === players.length) return "A draw";
  if (sides.size > 1) return `${names} share the win`;
  const you = people.length === 1 && people[0].name === null && people[0].by === null && people[0];
  if (you?.winner) return winners.length > 1 ? "Your team wins!" : "You win!";
  return `${names} ${winners.length > 1 ? "win" : "wins"}`;
}

export function resultCard(app) {
  const { layout, state } = app.client;
  const row = (player) => {
    const left = player.colors.flatMap((color) => state.hands[color]).reduce((sum, count) => sum + count);
    const bonus = player.bonus ? `${player.score - player.bonus} + ${player.bonus} bonus` : "";
    return html(
      "li",
      { class: player.winner ? "winner" : "" },
      html("span", { class: "who" }, player.colors.map((color) => badge(layout, color)), html("b", {}, title(layout, player))),
      html("small", {}, left ? `${left} ${left === 1 ? "piece" : "pieces"} left` : "all placed", bonus && html("br"), bonus),
      html("span", { class: "score" }, scoreText(player.score)),
    );
  };
  const dismiss = () => {
    card.remove();
    app.focusBoard();
  };
  const card = html(
    "section",
    { class: "result", "aria-label": "Result" },
    html("small", {}, "Game over"),
    html("h2", {}, verdict(layout, state)),
    html(
      "div",
      { class: "scored" },
      html("ol", {}, state.players.toSorted((a, b) => b.score - a.score).map(row)),
      html("p", {}, html("small", {}, layout.scoring.join(" "))),
    ),
    html(
      "div",
      { class: "buttons" },
      button("See the board", dismiss),
      button("Analyse", () => app.commands.analyze()),
      state.trying
        ? button("Back to the game", () => app.commands.back(), { kind: "primary" })
        : button("Play again", () => app.commands.newGame(), { kind: "primary" }),
    ),
  );
  return card;
}
