// The expected margin along the line on view. A click goes to a move.

import { capital, html, refill, svg } from "./elements.js";
import { tint } from "./tiles.js";

const SNAP_PIXELS = 12;
const [SMALLEST_MARK, LARGEST_MARK] = [7, 18]; // in pixels

/** What a loss is counted in. Some networks value a game by its outcome, and not by its margin. */
export const lost = (values) => (values === "outcome" ? "outcome lost (a win is 10)" : "points lost");
export const signed = (points) => (Math.abs(points) < 0.05 ? "0.0" : `${points < 0 ? "−" : "+"}${Math.abs(points).toFixed(1)}`);

export class Graph {
  #plot = html("div", { class: "plot", role: "img", onclick: (event) => this.#jump(event) });
  #caption = html("figcaption");
  #legend = html("small", { class: "legend" });
  #marked = [];
  element = html("figure", { class: "graph" }, this.#caption, this.#plot, this.#legend);

  constructor(app) {
    this.app = app;
  }

  /** Two sides share one curve, which is the first side's. Otherwise each player has one. */
  show(layout, state, { moves, sides, values }) {
    const twoSided = Math.max(...sides) === 1;
    const value = ({ player, margin }) => (twoSided && sides[player] ? -margin : margin);
    const [top, bottom] = [1, -1].map((sign) => 5 * Math.ceil(Math.max(5, ...moves.map((move) => sign * value(move))) / 5));
    const zero = (100 * top) / (top + bottom);
    const x = (ply) => (100 * ply) / Math.max(state.plies, 1);
    const y = (move) => zero - (100 * value(move)) / (top + bottom);
    const points = (own) => own.map((move) => `${x(move.ply)},${y(move)}`).join(" ");
    const colorOf = (player) => tint(layout, state.players[player].colors[0]);
    const area = moves.length > 0 && `${x(moves[0].ply)},${zero} ${points(moves)} ${x(moves.at(-1).ply)},${zero}`;
    const curves = twoSided
      ? [
          ["ahead", "behind"].map((half, side) => svg("polygon", { class: half, points: area, ...colorOf(sides.indexOf(side)) })),
          svg("polyline", { points: points(moves) }),
        ]
      : sides.map((_, player) => svg("polyline", { points: points(moves.filter((move) => move.player === player)), ...colorOf(player) }));
    // The largest come first, so that they hide none of the others.
    this.#marked = moves.filter((move) => move.worst).toSorted((a, b) => b.loss - a.loss);
    const losses = this.#marked.map((move) => move.loss);
    const size = (loss) => ({ "--size": `${SMALLEST_MARK + ((LARGEST_MARK - SMALLEST_MARK) * loss) / losses[0]}px` });
    const dot = (move) => html("i", { class: "worst", "--x": `${x(move.ply)}%`, "--y": `${y(move)}%`, ...size(move.loss), ...tint(layout, move.color) });
    const sample = (loss) => html("span", {}, html("i", size(loss)), loss.toFixed(1));
    refill(this.#legend, losses.length > 0 && [html("span", {}, `Worst moves, by ${lost(values)}:`), ...[...new Set([losses.at(-1), losses[0]])].map(sample)]);
    refill(
      this.#plot,
      svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "--zero": `${zero}%` }, svg("path", { class: "zero", d: `M0 ${zero}H100` }), curves),
      html("small", {}, `+${top}`),
      html("small", {}, `−${bottom}`),
      html("i", { class: "cursor", "--x": `${x(state.ply)}%` }),
      this.#marked.map(dot),
    );

    const here = moves.find((move) => move.ply === state.ply);
    const whose = twoSided ? state.players.flatMap(({ colors }, player) => (sides[player] ? [] : colors)) : here ? [here.color] : [];
    const names = whose.map((color) => layout.colors[color].name).join(" and ");
    refill(this.#caption, html("small", {}, names ? `${capital(names)}'s expected ${values}` : `Expected ${values}s`), here && html("b", {}, signed(value(here))));
    this.#plot.setAttribute("aria-label", `Expected margin by move. The worst moves: ${this.#marked.map((move) => move.number).join(", ") || "none"}`);
  }

  /** A marked move draws a click that is near it, since moves may be a few pixels apart. */
  #jump(event) {
    const { plies } = this.app.client.state;
    const { left, width } = this.#plot.getBoundingClientRect();
    const away = (dot) => {
      const box = dot.getBoundingClientRect();
      return Math.hypot(box.x + box.width / 2 - event.clientX, box.y + box.height / 2 - event.clientY);
    };
    const distances = [...this.#plot.querySelectorAll(".worst")].map(away);
    const marked = this.#marked[distances.indexOf(Math.min(...distances.filter((pixels) => pixels < SNAP_PIXELS)))];
    this.app.commands.go(marked?.ply ?? Math.round(((event.clientX - left) / width) * plies));
    this.app.focusBoard();
  }
}
