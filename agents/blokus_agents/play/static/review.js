// The panel in which a game is looked over: an agent's analysis, and the record's moves.

import { button, capital, html, refill, say, select } from "./elements.js";
import { Graph, signed } from "./graph.js";
import { MoveList } from "./move-list.js";
import { badge } from "./tiles.js";

export class Review {
  #analyst = null;
  #running = false;
  #asking = false;
  #game = null;
  #listed = null;
  #chooser = html("span");
  #progress = html("progress", { "aria-label": "Moves analysed" });
  #words = html("small", { class: "progress" });
  #switch = html("span");
  #failure = html("p", { class: "failure", role: "alert" });
  #advice = html("div", { class: "advice" });
  #comment = html("p", { class: "comment", tabindex: 0 });

  constructor(app) {
    this.app = app;
    this.graph = new Graph(app);
    this.moves = new MoveList(app);
    const bar = html("div", { class: "bar" }, this.#chooser, html("div", {}, this.#words, this.#progress), this.#switch);
    const parts = [bar, this.#failure, this.graph.element, this.#advice, this.moves.element, this.#comment];
    this.element = html("section", { class: "review", "aria-label": "Review" }, parts);
  }

  get #analysis() {
    const { analysis } = this.app.client;
    return analysis?.analyst === this.#analyst ? analysis : null;
  }

  get #waiting() {
    return this.#running && this.app.reviewing && (this.#analysis?.waiting ?? true);
  }

  analyze(running = true) {
    this.#running = running;
    say(this.#failure, "");
    this.show();
  }

  /** Each request is one search, so the analysis stops with the page and never waits in its queue. */
  async #ask() {
    if (this.#asking) return;
    this.#asking = true;
    while (this.#waiting) {
      const game = this.#game;
      await this.app.client.ask("analyze", { analyst: this.#analyst }).catch((error) => {
        if (game !== this.#game) return;
        this.analyze(false);
        say(this.#failure, capital(error.message));
      });
    }
    this.#asking = false;
  }

  #begin({ state, analysis }) {
    const onpick = (analyst) => {
      this.#analyst = analyst;
      this.app.focusBoard();
      this.analyze();
    };
    this.#game = state.game;
    this.#running = Boolean(analysis); // as it was before a reload
    this.#analyst = analysis?.analyst ?? null;
    const choices = [[null, "Default"], ...state.analysts.map((name) => [name, name])];
    refill(this.#chooser, choices.length > 1 && select("Who analyses", choices, this.#analyst, onpick));
    say(this.#failure, "");
  }

  show() {
    const { client } = this.app;
    const { layout, state } = client;
    if (state.game !== this.#game) this.#begin(client);
    const analysis = this.#analysis;
    this.#showProgress(analysis);
    this.graph.element.hidden = this.#advice.hidden = !analysis;
    if (analysis) {
      this.graph.show(layout, state, analysis);
      this.#showAdvice(layout, state, analysis);
    }
    say(this.#comment, state.comment);
    this.moves.show(layout, state, analysis?.moves ?? []);
    this.#ask();
  }

  #showProgress(analysis) {
    const unfinished = analysis && analysis.judged < analysis.total;
    const words = () => {
      if (!analysis?.spec) return this.#running ? "Starting…" : "What did each move cost?";
      if (unfinished) return `${analysis.judged} of ${analysis.total} moves`;
      return analysis.analyst === null ? `By ${analysis.spec}` : "Complete";
    };
    say(this.#words, words());
    this.#progress.hidden = !this.#running || Boolean(analysis?.spec && !unfinished);
    if (unfinished) this.#progress.value = analysis.judged / analysis.total;
    else this.#progress.removeAttribute("value");
    const [label, kind] = this.#running ? ["Stop", ""] : ["Analyse", "primary"];
    if (this.#switch.textContent !== label) refill(this.#switch, button(label, () => this.analyze(!this.#running), { kind }));
  }

  /** What the latest move cost, and the best moves from here. A click shows one on the board. */
  #showAdvice(layout, state, { moves, best }) {
    const { commands } = this.app;
    const latest = moves.find((move) => move.ply === state.ply);
    const key = JSON.stringify([state.revision, latest, best]);
    if (key === this.#listed) return;
    this.#listed = key;
    const row = (line) => {
      const effort = line.visits ? `${line.visits} visits` : `${Math.round(100 * line.prior)}%`;
      const title = [`Prior ${(100 * line.prior).toFixed(1)}%`, line.then.length && `then ${line.then.join("; ")}`].filter(Boolean).join(", ");
      const move = html("span", { class: "move" }, line.move);
      const words = [badge(layout, state.color), move, html("small", {}, line.played ? "played" : effort), html("b", {}, signed(line.margin))];
      return html("li", {}, html("button", { type: "button", title, onclick: () => commands.suggest(line, state.ply) }, words));
    };
    const better =
      latest?.better &&
      html(
        "button",
        { type: "button", class: "better", title: "Show the better move", onclick: () => commands.suggest(latest.better, state.ply - 1) },
        html("b", {}, `Move ${state.ply} lost ${latest.loss.toFixed(1)}`),
        html("span", { class: "move" }, `Better: ${latest.better.move}`),
      );
    const heading = state.player === null ? "" : `Best moves for ${layout.colors[state.color].name}`;
    refill(this.#advice, better || html("p", { class: "better" }, latest && html("small", {}, `Move ${state.ply} lost next to nothing`)), html("small", {}, heading), html("ol", { class: "best", "aria-label": "Best moves" }, best.map(row)));
  }
}
