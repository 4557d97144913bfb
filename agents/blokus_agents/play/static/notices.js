// Short messages that float over the board.

import { button, capital, html } from "./elements.js";

const SHOWN_MS = 4000;
const OFFERED_MS = 12_000;
const MOST = 3;

export class Notices {
  element = html("div", { class: "notices", "aria-live": "polite" });

  show(text, picture = null) {
    const notice = this.#add(html("p", { class: "notice" }, picture, html("span", {}, text)));
    setTimeout(() => notice.remove(), SHOWN_MS);
  }

  /** A message with a button. */
  offer(text, label, action) {
    const notice = this.#add(html("p", { class: "notice" }, html("span", {}, text), button(label, action)));
    setTimeout(() => notice.remove(), OFFERED_MS);
  }

  /** An error stays until it is dismissed, or the game moves on. */
  fail(error, remedy = null) {
    const close = html("button", { type: "button", class: "dismiss", "aria-label": "Dismiss", onclick: () => this.clearErrors() }, "×");
    this.clearErrors();
    this.#add(html("p", { class: "notice error", role: "alert" }, html("span", {}, capital(error.message), remedy), close));
  }

  clear() {
    this.element.replaceChildren();
  }

  clearErrors() {
    this.element.querySelector(".error")?.remove();
  }

  #add(notice) {
    const others = [...this.element.children].filter((other) => other.textContent !== notice.textContent);
    this.element.replaceChildren(...others.slice(1 - MOST), notice);
    return notice;
  }
}
