// A record's moves as a tree, with its comments and marks.

import { html, say } from "./elements.js";
import { badge } from "./tiles.js";

const DEEPEST = 8;
const MARKS = { "!": "Good", "!!": "Very good", "?": "Bad", "??": "Very bad", "!?": "Interesting", "?!": "Doubtful" };

export class MoveList {
  element = html("ol", { class: "moves", "aria-label": "Move list" });
  #rows = new Map();
  #current = null;
  #height = 0;

  constructor(app) {
    this.app = app;
  }

  /** Rows that are as they were stay in place, so that a click lands while agents play. */
  show(layout, state, verdicts) {
    const kept = this.#rows;
    this.#rows = new Map(
      state.tree.map((row) => {
        const key = JSON.stringify([state.game, row]);
        return [key, kept.get(key) ?? this.#row(layout, row)];
      }),
    );
    for (const [key, item] of kept) if (!this.#rows.has(key)) item.remove();
    let next = this.element.firstChild;
    for (const item of this.#rows.values()) {
      if (item === next) next = next.nextSibling;
      else this.element.insertBefore(item, next);
    }
    const losses = new Map(verdicts.filter((verdict) => verdict.better).map((verdict) => [verdict.ply, verdict]));
    [...this.#rows.values()].forEach((item, place) => {
      const [{ onLine, ply }, loss] = [state.tree[place], item.querySelector(".loss")];
      const verdict = onLine && losses.get(ply);
      say(loss, verdict ? `−${verdict.loss.toFixed(1)}` : "");
      loss.classList.toggle("worst", Boolean(verdict?.worst));
    });
    this.#point(this.element.querySelector(`[data-step="${state.step}"]`));
  }

  #point(row) {
    const { element } = this;
    const before = this.#current;
    this.#current?.removeAttribute("aria-current");
    this.#current?.setAttribute("tabindex", -1);
    this.#current = row;
    row.setAttribute("aria-current", "step");
    row.setAttribute("tabindex", 0);
    // Not scrollIntoView, which would move the page or the notebook as well.
    const lowest = row.offsetTop + row.offsetHeight - element.clientHeight;
    const margin = Math.min(26, (element.clientHeight - row.offsetHeight) / 2);
    if (row !== before || element.clientHeight !== this.#height) element.scrollTop = Math.min(Math.max(element.scrollTop, lowest + margin), row.offsetTop - margin);
    this.#height = element.clientHeight;
  }

  #row(layout, { step, ply, number, depth, branches, folded, onLine, color, move, mark, comment }) {
    return html(
      "li",
      { class: branches ? "branches" : "", "aria-level": depth + 1, "--depth": Math.min(depth, DEEPEST) },
      html(
        "button",
        { type: "button", class: onLine ? "" : "off-line", "data-step": step, tabindex: -1, onclick: () => this.app.commands.visit(step) },
        html("small", { class: "ply" }, move ? String(number) : ""),
        move && badge(layout, color),
        html("span", { class: "move", title: move }, move ?? (ply ? "Note" : "The start")),
        mark && html("b", { class: "verdict", "data-mark": mark, title: `${MARKS[mark]} move` }, mark),
        html("small", { class: "loss", title: "Lost by this move" }),
        folded && html("small", { title: "This variation goes on" }, "…"),
        comment && html("small", { class: "remark" }, comment),
      ),
    );
  }
}
