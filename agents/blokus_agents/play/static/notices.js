// Short messages. Those that pass by themselves keep off the board, and take no clicks.

import { html } from "./elements.js";

const SHOWN_MS = 4000;
const MOST = 3;

export class Notices {
  passing = html("div", { class: "notices", "aria-live": "polite" });
  errors = html("div", { class: "errors" });

  show(text, picture = null) {
    const notice = html("p", { class: "notice" }, picture, html("span", {}, text));
    const others = [...this.passing.children].filter((other) => other.textContent !== text);
    this.passing.replaceChildren(...others.slice(1 - MOST), notice);
    setTimeout(() => notice.remove(), SHOWN_MS);
  }

  /** An error stays until it is dismissed or withdrawn, or another takes its place, or another game is opened. */
  fail(text, remedy = null) {
    const close = html("button", { type: "button", class: "dismiss", "aria-label": "Dismiss", onclick: () => this.clearErrors() }, "×");
    this.errors.replaceChildren(html("p", { class: "notice error", role: "alert" }, html("span", {}, text, remedy), close));
  }

  /** Takes an error away once it is no longer true. */
  withdraw(text) {
    if (this.errors.querySelector("span")?.textContent === text) this.clearErrors();
  }

  clearPassing() {
    this.passing.replaceChildren();
  }

  clearErrors() {
    this.errors.replaceChildren();
  }
}
