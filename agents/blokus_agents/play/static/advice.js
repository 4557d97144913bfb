// What the move on view cost, and the best moves after it. A click shows one on the board.

import { button, html, refill } from "./elements.js";
import { signed } from "./graph.js";
import { badge } from "./tiles.js";

const ORDERS = { visits: "by visits", prior: "by probability", margin: "by margin" };

export const lossWords = ({ number, loss, better }) => `Move ${number} lost ${better ? loss.toFixed(1) : "next to nothing"}`;

export class Advice {
  #judged = html("div", { class: "judged" });
  #heading = html("p", { class: "heading" });
  #best = html("ol", { class: "best", "aria-label": "Best moves" });
  #shown = null;
  element = html("div", { class: "advice" }, this.#judged, this.#heading, this.#best);

  constructor(app) {
    this.app = app;
  }

  show(layout, state, { moves, best, order }) {
    const verdict = moves.find((move) => move.ply === state.ply);
    const key = JSON.stringify([state.revision, verdict, best]);
    if (key === this.#shown) return;
    this.#shown = key;
    refill(this.#judged, verdict && this.#compared(state, verdict));
    const heading = best.length > 0 && [`Best moves for ${layout.colors[state.color].name}, ${ORDERS[order] ?? "as ranked"}`, "Margin"];
    refill(this.#heading, heading && heading.map((words) => html("small", {}, words)));
    refill(this.#best, best.map((line) => this.#row(layout, state, line)));
  }

  #compared(state, verdict) {
    const { commands } = this.app;
    const { better } = verdict;
    const words = (label, { move, margin }) => [html("span", { class: "name" }, label), html("span", { class: "move", title: move }, move), html("b", {}, signed(margin))];
    return [
      html("div", {}, html("h3", { class: better ? "lost" : "" }, lossWords(verdict)), better && button("Try the better move", () => commands.attempt(verdict), { kind: "try" })),
      html("p", { class: "played" }, words("Played", { move: state.latest.move, margin: verdict.margin })),
      better && html("button", { type: "button", class: "better", title: "Show both moves on the board", onclick: () => commands.compare(verdict) }, words("Better", better)),
    ];
  }

  #row(layout, state, line) {
    const effort = line.visits ? `${line.visits} ${line.visits === 1 ? "visit" : "visits"}` : `${Math.round(100 * line.prior)}%`;
    const title = [`Prior ${(100 * line.prior).toFixed(1)}%`, line.then.length && `then ${line.then.join("; ")}`].filter(Boolean).join(", ");
    const move = html("span", { class: "move" }, line.move);
    const words = [badge(layout, state.color), move, html("small", {}, line.played ? "played" : effort), html("b", {}, signed(line.margin))];
    return html("li", {}, html("button", { type: "button", title, onclick: () => this.app.commands.suggest(line, state.ply) }, words));
  }
}
