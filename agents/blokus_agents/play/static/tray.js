// The pieces of one colour, the tools for the piece that is held, and Undo and Hint.

import { button, capital, html, refill, svg } from "./elements.js";
import { badge, bounds } from "./tiles.js";

/** Puts a sketch in a square of a given side. */
function framed({ drawing, points }, side) {
  const [left, top, width, height] = bounds(points);
  const box = [left + (width - side) / 2, top + (height - side) / 2, side, side];
  return svg("svg", { viewBox: box.join(" "), "aria-hidden": "true" }, drawing);
}

const extent = ({ points }) => Math.max(...bounds(points).slice(2));

export class Tray {
  #tabs = html("div", { class: "tabs" });
  #pieces = html("div", { class: "pieces", role: "toolbar", onkeydown: (event) => this.#rove(event) });
  #preview = button("Put the piece back", () => this.app.commands.putBack(), { key: "Esc", kind: "preview", bare: true });
  #tools = html("div", { class: "tools" });
  #undo = button("Undo", () => this.app.commands.undo(), { picture: "undo", key: "U" });
  #hint = button("Hint", () => this.app.commands.hint(), { picture: "hint", key: "H" });
  #previewed = null;
  element = html(
    "section",
    { class: "tray", "aria-label": "Pieces" },
    html("div", { class: "holder" }, this.#preview, this.#tools),
    this.#pieces,
    this.#tabs,
    html("div", { class: "aids" }, this.#undo, this.#hint),
  );

  constructor(app) {
    this.app = app;
  }

  /** Sets up the tools that a kind of board needs. */
  equip(layout) {
    const tool = (label, name, key, kind) => {
      const picture = name === "flip" && layout.stacked ? "tip" : name === "nextFit" ? "fit" : name;
      return button(label, () => this.app.commands[name](), { picture, key, kind });
    };
    this.turners = [
      tool("Rotate", "turn", "R"),
      ...(layout.stacked ? [tool("Tip", "flip", "F"), tool("Roll", "roll", "T")] : [tool("Flip", "flip", "F")]),
    ];
    this.finder = tool("Next fit", "nextFit", "N");
    this.placer = tool("Place", "place", "Enter", "primary");
    this.#tools.replaceChildren(...this.turners, this.finder, this.placer);
  }

  show(layout, state, color = state.nextColor ?? state.color ?? 0) {
    const tab = ({ name }, each) =>
      html(
        "button",
        {
          type: "button", "aria-label": `Show ${name}'s pieces`, title: `Show ${name}'s pieces`,
          "aria-pressed": String(each === color), onclick: () => this.show(layout, state, each),
        },
        badge(layout, each),
        String(state.hands[each].reduce((sum, count) => sum + count)),
      );
    refill(this.#tabs, html("small", {}, "Pieces left"), layout.colors.map(tab));

    const sketches = layout.pieces.map(({ orientation }) => this.app.board.sketch(color, orientation, 0));
    this.side = Math.max(...sketches.map(extent)) + 0.3;
    const own = color === state.nextColor;
    const fitting = new Set(state.fitting.map((orientation) => layout.orientations[orientation].piece));
    const slots = layout.pieces.map(({ name }, piece) => {
      const count = state.hands[color][piece];
      const stuck = count && color === state.color && !fitting.has(piece);
      const pick = () => this.app.commands.pick(piece);
      let held = false;
      // Taking it on the way down lets a mouse drag it to the board. A finger's tap on the held piece puts it back.
      const onpointerdown = (event) => {
        held = event.pointerType !== "mouse" && this.app.hand.piece === piece;
        if (own && event.pointerType === "mouse") pick();
      };
      const onclick = (event) => {
        if (held && event.detail) this.app.commands.putBack();
        else pick();
        this.app.focusBoard();
      };
      return html(
        "button",
        {
          type: "button", class: count ? (stuck ? "stuck" : "") : "played", "data-piece": piece, tabindex: -1,
          "aria-label": `Piece ${name}`, title: stuck ? `${name} fits nowhere at the moment` : name, disabled: !count || !own,
          onpointerdown, onclick,
        },
        framed(sketches[piece], Math.max(extent(sketches[piece]) + 0.3, this.side * 0.84)),
        count > 1 && html("small", {}, `×${count}`),
      );
    });
    this.#pieces.style.setProperty("--columns", slots.length <= 12 ? 6 : slots.length <= 21 ? 7 : 8);
    this.#pieces.setAttribute("aria-label", `${capital(layout.colors[color].name)}'s pieces`);
    refill(this.#pieces, slots.reverse());
    slots.find((slot) => !slot.disabled)?.setAttribute("tabindex", 0);
    this.#previewed = null;
    this.showHeld();
  }

  showHeld() {
    const { hand, board, client } = this.app;
    const holding = hand.piece !== null;
    for (const tool of [...this.turners, this.#preview]) tool.disabled = !holding;
    this.#undo.disabled = !client.state.canUndo;
    this.finder.disabled = this.#hint.disabled = client.state.turn !== "person";
    this.placer.disabled = !hand.spot || Boolean(hand.spot.reason);
    const key = `${hand.orientation} ${board.quarters}`;
    if (key === this.#previewed) return;
    this.#previewed = key;
    for (const slot of this.#pieces.children) {
      slot.setAttribute("aria-pressed", String(!slot.disabled && Number(slot.dataset.piece) === hand.piece));
    }
    const sketch = holding && board.sketch(hand.color, hand.orientation);
    refill(this.#preview, sketch && framed(sketch, Math.max(extent(sketch) + 0.3, this.side * 0.7)));
  }

  /** The tray is one tab stop, within which the arrows move. */
  #rove(event) {
    const by = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    if (!by) return;
    event.preventDefault();
    const slots = [...this.#pieces.children].filter((slot) => !slot.disabled);
    slots.at((slots.indexOf(event.target) + by) % slots.length).focus();
  }
}
