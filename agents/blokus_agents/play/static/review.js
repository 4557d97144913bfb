// The panel in which a game is looked over.

import { html, say } from "./elements.js";
import { MoveList } from "./move-list.js";

export class Review {
  #comment = html("p", { class: "comment", tabindex: 0 });

  constructor(app) {
    this.app = app;
    this.moves = new MoveList(app);
    this.element = html("section", { class: "review", "aria-label": "Review" }, this.moves.element, this.#comment);
  }

  show() {
    const { layout, state } = this.app.client;
    this.moves.show(layout, state);
    say(this.#comment, state.comment);
  }
}
