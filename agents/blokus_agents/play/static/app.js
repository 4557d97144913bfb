// The board and everything round it. The page and the notebook widget each mount one.

import { Client } from "./client.js";
import { commandsFor } from "./commands.js";
import { ignoreDoubleTaps } from "./double-taps.js";
import { button, capital, html, say } from "./elements.js";
import { fileChooser } from "./files.js";
import { FlatBoard } from "./flat-board.js";
import { Hand } from "./hand.js";
import { Notices } from "./notices.js";
import { listenToPointers } from "./pointer.js";
import { resultCard } from "./result.js";
import { Review } from "./review.js";
import { Scores } from "./scores.js";
import { StackedBoard } from "./stacked-board.js";
import { Status } from "./status.js";
import { badge } from "./tiles.js";
import { Timeline } from "./timeline.js";
import { Tray } from "./tray.js";

const unstored = (trouble) => `${capital(trouble)}. Use Save, or this game ends with the program.`;

export class App {
  board = null;
  hinting = false;
  /** A ghost whose piece nobody holds. With a `verdict`, it is the better move, beside the one played. */
  suggestion = null;
  notices = new Notices();
  #queue = Promise.resolve();
  #shown = null;
  #status = new Status();
  #subtitle = html("span");
  #surface = html("div", { class: "surface", tabindex: 0, role: "application", "aria-label": "Board. Press ? for the keys." });

  /** `send(request, signal)` carries a request to the table and gives its reply. */
  constructor(send) {
    this.client = new Client(send, () => this.#show());
    this.hand = new Hand(this.client);
    const commands = (this.commands = commandsFor(this));
    this.scores = new Scores(this);
    this.tray = new Tray(this);
    this.timeline = new Timeline(this);
    this.review = new Review(this);
    this.reviewButton = button("Review", () => commands.review(!this.reviewing), { picture: "review", kind: "quiet" });
    const chooser = fileChooser(commands.load);
    this.stage = html("div", { class: "stage" }, this.#surface, this.notices.errors);
    const header = html(
      "header",
      {},
      html("h1", {}, html("i", { class: "logo" }), html("b", {}, "Blokus"), this.#subtitle),
      button("New game", () => commands.newGame(), { picture: "new" }),
      button("Load", () => chooser.click(), { picture: "load", kind: "quiet" }),
      button("Save", () => commands.save(), { picture: "save", kind: "quiet" }),
      this.reviewButton,
      button("Help", () => commands.help(), { picture: "help", key: "?", kind: "quiet" }),
      chooser,
      this.notices.passing,
    );
    const below = [this.#status, this.tray, this.timeline, this.review].map((part) => part.element);
    // After a click on a tool, Enter must place the piece and not press the tool again.
    const onclick = (event) => event.detail && event.target.closest("button") && this.focusBoard();
    this.main = html("main", { onclick }, header, this.scores.element, this.stage, below);
    this.element = html("div", { class: "blokus loading" }, this.main);
    listenToPointers(this.#surface, this);
    ignoreDoubleTaps(this.element);
    // The status line stands in for the tray while a narrow window hides that.
    new ResizeObserver(() => this.board && this.#status.show(this)).observe(this.tray.element);
  }

  /** Does a task after those before it, so that quick keys never overtake a reply. */
  run(task) {
    this.#queue = this.#queue
      .then(task)
      .then(() => this.#showHand())
      .catch((error) => this.notices.fail(capital(error.message)));
    return this.#queue;
  }

  aim(point, pull) {
    const before = this.hand.spot;
    this.hand.aimAt(point, pull);
    if (this.hand.spot !== before) this.#showHand();
  }

  focusBoard() {
    this.#surface.focus({ preventScroll: true });
  }

  get reviewing() {
    return this.main.classList.contains("reviewing");
  }

  showReview(open) {
    this.main.classList.toggle("reviewing", open);
    this.reviewButton.setAttribute("aria-pressed", String(open));
    this.review.show();
  }

  showResult(shown = true) {
    this.stage.querySelector(".result")?.remove();
    if (!shown) return;
    this.notices.clearPassing();
    this.stage.append(resultCard(this));
  }

  #show() {
    const { layout, state } = this.client;
    const before = this.#shown;
    if (state !== before) {
      this.#shown = state;
      const sameGame = before?.game === state.game;
      if (this.board?.layout.key !== layout.key) this.#lay(layout);
      this.hand.follow(sameGame);
      this.suggestion = null;
      if (this.hand.piece !== null) this.run(() => this.hand.piece !== null && this.hand.hold(this.hand.orientation));
      this.board.show(state);
      this.scores.show(layout, state);
      this.tray.show(layout, state);
      this.timeline.show(state);
      // A record with something to say opens with its list of moves.
      const annotated = state.tree.some((row) => row.depth || row.comment || row.mark);
      this.showReview(sameGame ? this.reviewing : annotated || state.over || Boolean(this.client.analysis));
      this.#announce(before, sameGame);
      Object.assign(this.element.dataset, { game: state.game, turn: state.turn ?? "nobody" });
    } else this.review.show();
    this.#showHand();
  }

  #lay(layout) {
    this.board = layout.stacked ? new StackedBoard(layout, this.commands.turnView) : new FlatBoard(layout);
    this.#surface.replaceChildren(this.board.element);
    this.tray.equip(layout);
    say(this.#subtitle, layout.title);
    this.element.classList.remove("loading");
  }

  /** Says what the change from the state before has brought about. */
  #announce(before, sameGame) {
    const { layout, state } = this.client;
    const ended = state.justEnded && !before?.over && !this.reviewing;
    this.showResult(sameGame && state.over && (ended || Boolean(this.stage.querySelector(".result"))));
    if (!sameGame) {
      this.notices.clearPassing();
      this.notices.clearErrors();
      if (before && state.putAside) this.notices.show("The last game is kept, under New game.");
      if (state.absent.length && !state.over) this.notices.fail(`A person has the seat of ${state.absent.join(" and ")}, which is not on offer here for this game.`);
    }
    if (state.trouble !== before?.trouble || !sameGame) {
      this.notices.withdraw(before?.trouble && unstored(before.trouble));
      if (state.trouble) this.notices.fail(unstored(state.trouble));
    }
    if (!sameGame || state.over || state.ply !== before.ply + 1) return;
    layout.colors.forEach(({ name }, color) => {
      if (!state.blocked[color] || before.blocked[color]) return;
      const placedAll = state.hands[color].every((count) => !count);
      this.notices.show(`${capital(name)} ${placedAll ? "has placed every piece" : "is blocked"}.`, badge(layout, color));
    });
  }

  #showHand() {
    if (!this.board) return;
    if (this.hand.spot) this.suggestion = null;
    this.board.showGhost(this.suggestion?.verdict?.color ?? this.client.state.color, this.hand.spot ?? this.suggestion);
    this.#surface.classList.toggle("holding", Boolean(this.hand.spot));
    this.tray.showHeld();
    this.#status.show(this);
  }
}
