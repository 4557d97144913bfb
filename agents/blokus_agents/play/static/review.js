// The panel in which a game is looked over: an agent's analysis, and the record's moves.

import { Advice } from "./advice.js";
import { button, capital, html, refill, say, select } from "./elements.js";
import { Graph } from "./graph.js";
import { MoveList } from "./move-list.js";
import { Summary } from "./summary.js";

export class Review {
  #analyst = null;
  #running = false;
  #asking = false;
  #game = null;
  #chooser = html("span");
  #progress = html("progress", { "aria-label": "Moves analysed" });
  #words = html("small", { class: "progress" });
  #switch = html("span");
  #failure = html("p", { class: "failure", role: "alert" });
  #back = button("Back to the game", () => this.app.commands.back(), { picture: "undo", kind: "back" });
  #comment = html("p", { class: "comment", tabindex: 0 });

  constructor(app) {
    this.app = app;
    this.findings = [new Summary(app), new Graph(app), new Advice(app)];
    this.moves = new MoveList(app);
    const bar = html("div", { class: "bar" }, this.#chooser, html("div", {}, this.#words, this.#progress), this.#switch);
    const parts = [bar, this.#failure, this.#back, this.findings.map((part) => part.element), this.moves.element, this.#comment];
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
    this.app.showResult(false);
    say(this.#failure, "");
    this.show();
  }

  /** Starts again if it was this error that stopped it. */
  retry(message) {
    if (this.#failure.textContent === message) this.analyze();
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
    this.#back.hidden = !state.trying;
    for (const part of this.findings) {
      part.element.hidden = !analysis;
      if (analysis) part.show(layout, state, analysis);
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
    // A complete analysis keeps up with the position on view, but has nothing left to stop.
    const complete = analysis && !unfinished && Boolean(analysis.spec || !analysis.waiting);
    this.#progress.hidden = !this.#running || Boolean(complete);
    if (unfinished) this.#progress.value = analysis.judged / analysis.total;
    else this.#progress.removeAttribute("value");
    const [label, kind] = this.#running ? [complete ? "" : "Stop", ""] : ["Analyse", "primary"];
    if (this.#switch.textContent !== label) refill(this.#switch, label && button(label, () => this.analyze(!this.#running), { kind }));
  }
}
