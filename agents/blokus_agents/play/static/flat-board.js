// A board of squares or triangles.

import { html, svg } from "./elements.js";
import { tags } from "./tags.js";
import { bounds, center, distance, ghostKind, inside, path, pointIn, rim, shrunk, tiles, tint } from "./tiles.js";

export class FlatBoard {
  quarters = 0;
  #pieces = svg("g");
  #corners = svg("g");
  #ghost = svg("g");
  #tags = svg("g");
  #spot = null;
  #state = null;

  constructor(layout) {
    this.layout = layout;
    const cells = layout.cells.filter(Boolean);
    const box = (this.box = bounds([...cells.flat(), ...layout.labels.map((label) => label.at)], 0.42));
    this.picture = svg(
      "svg",
      { class: "picture", viewBox: box.join(" "), "aria-hidden": "true" },
      svg("path", { class: "frame", d: rim(cells) }),
      svg("path", { class: "grid", d: path(cells) }),
      svg("path", { class: "wells", d: path(cells.map((cell) => shrunk(cell, cell.length === 3 ? 0.9 : 0.935))) }),
      layout.labels.map(({ text, at: [x, y] }) => svg("text", { class: "label", x, y }, text)),
      layout.starts.map(({ cell, color }) => this.#dot(cell, "start", 0.3, color)),
      this.#corners,
      this.#pieces,
      this.#ghost,
      this.#tags,
    );
    this.element = html("div", { class: cells[0].length === 3 ? "triangles" : "squares", "--span": Math.max(box[2], box[3]) }, this.picture);
  }

  #dot(cell, kind, radius, color) {
    const outline = this.layout.cells[cell];
    const [cx, cy] = center(outline);
    const r = outline.length === 3 ? radius * 0.66 : radius;
    return svg("circle", { class: kind, cx, cy, r, ...(color === null ? {} : tint(this.layout, color)) });
  }

  #outlines(cells) {
    return cells.map((cell) => this.layout.cells[cell]);
  }

  #tiles(color, cells, kind) {
    return tiles(this.layout, color, this.#outlines(cells), kind);
  }

  show(state) {
    this.#state = state;
    const latest = state.ply ? state.pieces.length - 1 : -1;
    this.#pieces.replaceChildren(
      ...state.pieces.map(({ color, cells }, k) => this.#tiles(color, cells, k === latest ? "latest" : "")),
    );
    this.#corners.replaceChildren(...state.corners.map((cell) => this.#dot(cell, "corner", 0.19, state.color)));
  }

  showGhost(color, spot) {
    this.#spot = spot;
    this.#ghost.replaceChildren(...(spot ? [this.#tiles(color, spot.cells, ghostKind(spot))] : []));
    const compared = spot?.verdict && [this.#state.pieces.at(-1), spot].map(({ cells }) => this.#outlines(cells));
    this.#tags.replaceChildren(...(compared ? tags(...compared, this.box) : []));
  }

  /** The point of the board under a pointer. */
  locate(event) {
    return pointIn(this.picture, event);
  }

  onGround(event) {
    return this.locate(event);
  }

  onGhost(event) {
    return Boolean(this.#spot) && this.covers(this.#spot, this.locate(event));
  }

  covers(spot, point) {
    return this.#outlines(spot.cells).some((outline) => inside(point, outline));
  }

  /** The dots within some distance of a point, nearest first. */
  dotsNear(point, reach) {
    const dots = this.#outlines(this.#state.corners).map(center);
    return dots.filter((dot) => distance(dot, point) < reach).toSorted((a, b) => distance(a, point) - distance(b, point));
  }

  /** An orientation on its own, as its drawing and the points that the drawing reaches. */
  sketch(color, orientation) {
    const { cells } = this.layout.orientations[orientation];
    return { drawing: tiles(this.layout, color, cells), points: cells.flat() };
  }
}
