// The dialog that chooses a game and who takes each seat, from the table's menu.

import { showDialog } from "./dialog.js";
import { button, capital, html, refill, select } from "./elements.js";
import { seatChoices, seatName } from "./scores.js";
import { badge } from "./tiles.js";

const FIELDS = { variant: "Game", board: "Board", seating: "Players", start: "First piece" };

export function showNewGame(app, { games, current }) {
  const form = html("div", { class: "form" });
  const seats = app.client.state.players.map((player) => player.seat);
  let game = games[current];

  /** The menu's game that is closest to the chosen one but for a field; earlier fields matter more. */
  function changed(field, value) {
    const names = Object.keys(FIELDS);
    const likeness = (other) => names.reduce((sum, name) => 2 * sum + (other[name] === game[name]), 0);
    const fitting = games.filter((other) => other[field] === value);
    const best = fitting.reduce((a, b) => (likeness(b) > likeness(a) ? b : a));
    const keepsSeats = (other) => seats.every((seat) => seat === null || other.agents.includes(seat));
    return field === "variant" ? (fitting.find(keepsSeats) ?? fitting[0]) : best;
  }

  const seatOf = (player) => (seats[player] === null || game.agents.includes(seats[player]) ? seats[player] : game.opponent);

  function draw() {
    let within = games;
    const fields = Object.entries(FIELDS).map(([field, label]) => {
      const values = [...new Set(within.map((other) => other[field]))];
      within = within.filter((other) => other[field] === game[field]);
      const onpick = (value) => {
        game = changed(field, value);
        draw();
      };
      return values.length > 1 && html("label", {}, label, select(label, values.map((v) => [v, v]), game[field], onpick));
    });
    const players = game.players.map((colors, player) =>
      html(
        "label",
        {},
        html("span", { class: "who" }, colors.map((color) => badge(game, color)), capital(colors.map((color) => game.colors[color].name).join(" and "))),
        select(`Seat ${player + 1}`, seatChoices(game.agents), seatOf(player), (seat) => (seats[player] = seat)),
      ),
    );
    refill(form, fields, html("hr"), players);
  }

  function start() {
    const chosen = { game: games.indexOf(game), seats: game.players.map((_, player) => seatOf(player)) };
    dialog.close();
    app.run(() => app.client.ask("new", chosen));
  }

  function earlier({ game: number, title, plies, seats: players }) {
    const reopen = () => {
      dialog.close();
      app.commands.reopen(number);
    };
    const words = [html("b", {}, `${title}, ${plies} ${plies === 1 ? "move" : "moves"}`), html("small", {}, players.map(seatName).join(", "))];
    return html("li", {}, html("span", {}, words), button("Go back", reopen));
  }

  draw();
  const buttons = [button("Cancel", () => dialog.close()), button("Start", start, { kind: "primary" })];
  const { aside } = app.client.state;
  const list = aside.length > 0 && html("section", { class: "aside" }, html("h3", {}, "Games put aside"), html("ol", {}, aside.map(earlier)));
  const dialog = showDialog(app, "New game", form, html("div", { class: "buttons" }, buttons), list);
}
