// Stepping through the moves.

import { button, html, say } from "./elements.js";

export class Timeline {
  #count = html("small", { class: "count" });

  constructor(app) {
    this.app = app;
    const { commands } = app;
    const step = (label, picture, key, action) => button(label, action, { picture, key, kind: "quiet", bare: true });
    this.back = [
      step("First move", "first", "Home", () => commands.first()),
      step("Previous move", "previous", "←", () => commands.step(-1)),
    ];
    this.forward = [
      step("Next move", "next", "→", () => commands.step(1)),
      step("Last move", "last", "End", () => commands.last()),
    ];
    this.slider = html("input", { type: "range", min: 0, "aria-label": "Move", oninput: () => this.#scrub() });
    this.element = html("section", { class: "timeline", "aria-label": "Moves" }, this.back, this.slider, this.forward, this.#count);
  }

  /** Follows the slider with one request at a time. */
  async #scrub() {
    if (this.scrubbing) return;
    this.scrubbing = true;
    for (let asked = null; asked !== this.slider.value; ) {
      asked = this.slider.value;
      await this.app.commands.go(Number(asked));
    }
    this.scrubbing = false;
  }

  show(state) {
    for (const step of this.back) step.disabled = state.ply === 0;
    for (const step of this.forward) step.disabled = state.ply === state.plies;
    this.slider.max = state.plies;
    if (!this.scrubbing) this.slider.value = state.ply;
    say(this.#count, `${state.number} / ${state.numbers}`);
  }
}
