// The dialog that chooses a game and who takes each seat, from the table's menu.

import { showDialog } from "./dialog.js";
import { button, capital, html, refill, select } from "./elements.js";
import { seatChoices } from "./scores.js";
import { badge } from "./tiles.js";

const FIELDS = { variant: "Game", board: "Board", seating: "Players", start: "First piece" };
const FIELD_NAMES = Object.keys(FIELDS);
const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

const colorsOf = (game, player) => game.players[player].map((color) => game.colors[color].name).join(" and ");

function partners(game) {
  const team = (side) => game.teams.flatMap((each, player) => (each === side ? [colorsOf(game, player)] : [])).join(" and ");
  return `${capital(team(0))} are partners, against ${team(1)}.`;
}

export function showNewGame(app, { games, current, earlier }) {
  const form = html("div", { class: "form" });
  /** What each seat was given. One that is new to the dialog gets the opponent of the game that adds it. */
  const seats = app.client.state.players.map((player) => player.seat);
  let game = games[current];
  let remark = "";

  const takes = (other, seat) => seat === null || other.agents.includes(seat);
  const keepsSeats = (other) => seats.slice(0, other.players.length).every((seat) => takes(other, seat));
  const seatOf = (player) => (takes(game, seats[player]) ? seats[player] : game.opponent);
  const keepStandIns = () => game.players.forEach((_, player) => (seats[player] = seatOf(player)));
  /** The chosen game under each of its start rules. */
  const twins = () => games.filter((other) => FIELD_NAMES.every((name) => name === "start" || other[name] === game[name]));

  /** Takes the menu's game that is closest to the chosen one but for a field; earlier fields matter more. */
  function pickField(field, value) {
    const likeness = (other) => FIELD_NAMES.reduce((sum, name) => 2 * sum + (other[name] === game[name]), 0);
    const fitting = games.filter((other) => other[field] === value);
    if (field === "start") keepStandIns();
    if (field === "variant") game = fitting.find(keepsSeats) ?? fitting[0];
    else game = fitting.reduce((a, b) => (likeness(b) > likeness(a) ? b : a));
    remark = "";
    draw();
  }

  function pickSeat(player, seat) {
    keepStandIns();
    seats[player] = seat;
    remark = "";
    if (!takes(game, seat)) {
      game = twins().find((other) => takes(other, seat));
      remark = `First piece has changed to suit ${seat}.`;
    }
    draw();
  }

  function draw() {
    while (seats.length < game.players.length) seats.push(game.opponent);
    let within = games;
    const fields = Object.entries(FIELDS).map(([field, label]) => {
      const values = [...new Set(within.map((other) => other[field]))];
      within = within.filter((other) => other[field] === game[field]);
      const onpick = (value) => pickField(field, value);
      return values.length > 1 && html("label", {}, label, select(label, values.map((v) => [v, v]), game[field], onpick));
    });
    const offered = seatChoices([...new Set(twins().toSorted((a, b) => b.agents.length - a.agents.length).flatMap((other) => other.agents))]);
    const players = game.players.map((colors, player) =>
      html(
        "label",
        {},
        html("span", { class: "who" }, colors.map((color) => badge(game, color)), capital(colorsOf(game, player)), game.teams && html("small", {}, `team ${game.teams[player] + 1}`)),
        select(`Seat ${player + 1}`, offered, seatOf(player), (seat) => pickSeat(player, seat)),
      ),
    );
    const unseated = [...new Set(seats.slice(0, game.players.length).filter((seat) => !takes(game, seat)))];
    const remarks = [game.teams && partners(game), remark, ...unseated.map((seat) => `${seat} cannot play this game, so ${game.opponent} stands in.`)];
    refill(form, fields, html("hr"), players, html("small", { class: "remarks" }, remarks.filter(Boolean).join(" ")));
  }

  function start() {
    const chosen = { game: games.indexOf(game), seats: game.players.map((_, player) => seatOf(player)) };
    dialog.close();
    app.run(() => app.client.ask("new", chosen));
  }

  function stored({ file, time, title, moves, names, error }) {
    if (error) return html("li", {}, html("small", { class: "failure" }, capital(error)));
    const reopen = () => {
      dialog.close();
      app.commands.reopen(file);
    };
    const words = [
      html("b", {}, `${title}, ${moves} ${moves === 1 ? "move" : "moves"}`),
      html("small", { class: "names" }, names.map((name) => name ?? "Person").join(", ")),
      html("small", {}, time ? WHEN.format(time) : "Not stored"),
    ];
    return html("li", {}, html("span", {}, words), button("Go back", reopen));
  }

  draw();
  const buttons = [button("Cancel", () => dialog.close()), button("Start", start, { kind: "primary" })];
  const list = earlier.length > 0 && html("section", { class: "aside" }, html("h3", {}, "Earlier games"), html("ol", {}, earlier.map(stored)));
  const dialog = showDialog(app, "New game", form, html("div", { class: "buttons" }, buttons), list);
}
