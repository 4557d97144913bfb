// What a person can do, whether by button, key or pointer.

import { turned } from "./cubes.js";
import { button, capital } from "./elements.js";
import { download, readRecord } from "./files.js";
import { showHelp } from "./help.js";
import { showNewGame } from "./new-game.js";

export function commandsFor(app) {
  const { client, hand } = app;

  /** Tips or rolls a piece of cubes about an axis of the screen, however the view is turned. */
  function topple(axis, by) {
    const [x, y] = turned(axis, -app.board.quarters).map(Math.round);
    return hand.turn(x ? "aboutRow" : "aboutColumn", (x || y) * by < 0);
  }

  async function place() {
    if (client.state.turn !== "person") return;
    if (!hand.spot) return app.notices.show("Pick a piece from the tray first.");
    if (hand.spot.reason) return app.notices.show(`${capital(hand.spot.reason)}.`);
    await client.ask("play", { action: hand.spot.action });
    hand.drop();
  }

  async function nextFit(by = 1) {
    if (client.state.turn !== "person") return;
    if (hand.piece === null) return hand.hold(client.state.fitting.at(-1)); // the largest that fits
    if (!(await hand.nextFit(by))) app.notices.show("This piece fits nowhere at the moment.");
  }

  async function go(ply) {
    if (ply >= 0 && ply <= client.state.plies) await client.ask("go", { ply });
  }

  async function vary(by) {
    const variation = client.state.variation + by;
    if (variation >= 0 && variation < client.state.variations) await client.ask("vary", { variation });
  }

  function arrow([x, y]) {
    if (hand.piece === null) return x ? go(client.state.ply + x) : vary(y);
    const step = turned([x, y], -app.board.quarters).map(Math.round);
    hand.nudge([step[0], step[1] * client.layout.rowHeight]);
  }

  // A hint can take a while, so it waits outside the queue of commands.
  async function hint() {
    if (client.state.turn !== "person" || app.hinting) return;
    const { revision } = client.state;
    app.hinting = true;
    const reply = await client.ask("hint").catch((error) => app.notices.fail(capital(error.message)));
    await app.run(async () => {
      app.hinting = false;
      if (reply?.hint && client.state.revision === revision) await hand.show(reply.hint);
    });
  }

  async function lookAt(ply) {
    app.showResult(false);
    if (ply !== client.state.ply) await go(ply);
  }

  /** Shows a move of the analysis at its ply: in the hand, if a person could play it. */
  async function suggest(line, ply) {
    await lookAt(ply);
    if (client.state.turn === "person") return hand.show(line);
    app.suggestion = { cells: line.cells };
  }

  /** Shows a move that was played, together with the better one. */
  async function compare(verdict) {
    await lookAt(verdict.ply);
    hand.drop();
    app.suggestion = { cells: verdict.better.cells, verdict };
  }

  async function attempt({ ply, better }) {
    await lookAt(ply);
    await client.ask("attempt", { step: client.state.step, action: better.action });
  }

  function review(open) {
    if (open) app.showResult(false);
    else app.suggestion = null;
    app.showReview(open);
  }

  function analyze() {
    review(true);
    app.review.analyze();
  }

  async function back() {
    app.showResult(false);
    if (client.state.trying) await client.ask("back");
  }

  async function seat(player, name) {
    const { start } = client.layout;
    try {
      await client.ask("seat", { player, seat: name });
    } finally {
      app.scores.show(client.layout, client.state, true);
    }
    if (client.layout.start !== start) app.notices.show(`The start rule has changed to suit ${name}.`);
  }

  /** Closes the error if there is one, and otherwise whatever else is open. */
  function escape() {
    if (app.notices.errors.firstChild) return app.notices.clearErrors();
    hand.drop();
    app.suggestion = null;
    app.showResult(false);
  }

  /** Goes on with whatever stopped at an error that has passed. */
  async function recover(message) {
    app.notices.withdraw(message);
    await client.ask("state");
    if (client.failure === message) client.proceed();
    app.review.retry(message);
  }

  async function load(file) {
    const upload = { name: file.name };
    try {
      upload.data = await readRecord(file, client.layout.maxRecordBytes);
      await client.ask("load", upload);
    } catch (error) {
      const anyway = () => app.run(() => client.ask("load", { ...upload, lenient: true }));
      // The message starts with the file's name, which must not be given a capital.
      app.notices.fail(error.message, error.cause?.partial && button("Open anyway", anyway));
    }
  }

  const tasks = {
    place, nextFit, go, arrow, suggest, compare, attempt, review, analyze, back, seat, escape, recover, load,
    pick: (piece) => hand.pick(piece),
    putBack: () => hand.drop(),
    nextPiece: () => hand.cycle(1),
    previousPiece: () => hand.cycle(-1),
    turn: (by = 1) => hand.turn("turn", by < 0),
    flip: (by = 1) => (client.layout.stacked ? topple([1, 0], by) : hand.turn("flip")),
    roll: (by = 1) => topple([0, 1], by),
    turnView: (by = 1) => app.board.turn?.(by),
    hint: () => void hint(),
    undo: () => client.state.canUndo && client.ask("undo"),
    step: (by) => go(client.state.ply + by),
    first: () => go(0),
    last: () => go(client.state.plies),
    branch: () => client.ask("branch"),
    pause: () => client.ask("pause"),
    visit: (step) => client.ask("visit", { step }),
    reopen: (file) => client.ask("reopen", { file }),
    result: () => app.showResult(),
    refresh: () => client.ask("state"),
    help: () => showHelp(app),
    newGame: async () => showNewGame(app, await client.ask("menu")),
    save: async () => download(await client.ask("save")),
  };
  return Object.fromEntries(
    Object.entries(tasks).map(([name, task]) => [name, (...values) => app.run(() => task(...values))]),
  );
}
