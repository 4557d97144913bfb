// A board of cubes: a view in depth that can be turned, beside the view from above that scores.

import { Camera, added, turned } from "./cubes.js";
import { button, html, svg } from "./elements.js";
import { tags } from "./tags.js";
import { bounds, ghostKind, inside, path, pointIn, rim, shrunk, square, tiles } from "./tiles.js";

const TURN_MS = 280;
const WIDE = 1.2; // a view in depth that is wider than this for its height is larger above the plan than beside it

export class StackedBoard {
  quarters = 0;
  #angle = 0; // follows `quarters` while the view turns
  #cubes = [];
  #ghost = {};
  #targets = [];
  #ghostFaces = [];

  /** `onturn(by)` is what its buttons do. */
  constructor(layout, onturn) {
    this.layout = layout;
    const { limits } = layout;
    this.middle = [limits[0].length / 2, limits.length / 2];
    this.columns = limits
      .flatMap((line, row) => line.map((limit, column) => ({ row, column, limit })))
      .filter(({ limit }) => limit);
    const half = Math.max(...this.middle) + 0.85;
    this.depth = svg("svg", { class: "picture", "aria-hidden": "true" });
    this.plan = svg("svg", { class: "picture", viewBox: `${-half} ${-half} ${2 * half} ${2 * half}`, "aria-hidden": "true" });
    const caption = html("figcaption", {}, "From above, with free levels");
    const arrow = (label, picture, key, by) => button(label, () => onturn(by), { picture, key, bare: true });
    const arrows = html(
      "div",
      { class: "view-buttons" },
      arrow("Turn the view anticlockwise", "turnBack", "Shift V", -1),
      arrow("Turn the view clockwise", "turn", "V", 1),
    );
    const [, , width, height] = this.#extent(new Camera(0, this.middle));
    const shape = width > WIDE * height ? "stacked wide" : "stacked";
    this.element = html("div", { class: shape, "--span": 4 * half }, this.depth, html("figure", {}, arrows, this.plan, caption));
  }

  /** The box round the ground and all that could be built on it. */
  #extent(camera) {
    return bounds(this.columns.flatMap(({ row, column, limit }) => [-1, limit - 1].flatMap((level) => camera.outline([level, row, column]))), 0.45);
  }

  get #latest() {
    return this.#cubes.filter(({ kind }) => kind === "latest");
  }

  show(state) {
    const latest = state.ply ? state.pieces.length - 1 : -1;
    this.#cubes = state.pieces.flatMap(({ color, cells }, k) =>
      cells.map((cube) => ({ color, cube, kind: k === latest ? "latest" : "" })),
    );
    this.#draw();
  }

  showGhost(color, spot) {
    if (spot === this.#ghost.spot) return;
    this.#ghost = { color, spot };
    this.#draw();
  }

  turn(by) {
    this.quarters += by;
    const [from, to, began] = [this.#angle, this.quarters, performance.now()];
    const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
    const frame = () => {
      if (to !== this.quarters) return;
      const done = still ? 1 : Math.min((performance.now() - began) / TURN_MS, 1);
      this.#angle = from + (to - from) * done * (2 - done);
      this.#draw();
      if (done < 1) requestAnimationFrame(frame);
    };
    frame();
  }

  #draw() {
    this.#drawInDepth(new Camera(this.#angle, this.middle));
    this.#drawFromAbove();
  }

  #drawInDepth(camera) {
    const { color, spot } = this.#ghost;
    const ghost = (spot?.cells ?? []).map((cube) => ({ color, cube, kind: ghostKind(spot) }));
    const ground = this.columns.map(({ row, column }) => ({ cube: [-1, row, column] }));
    const floor = ground.map(({ cube }) => camera.outline(cube));
    const faces = (cubes) => {
      const filled = new Set(cubes.map(({ cube }) => String(cube)));
      const bare = (cube) => camera.near.filter((face) => !filled.has(String(added(cube, face.normal))));
      return camera.backToFront(cubes).flatMap(({ cube }) => bare(cube).map((face) => ({ cube, outline: camera.outline(cube, face) })));
    };
    this.#targets = [...ground.map(({ cube }, k) => ({ cube, outline: floor[k] })), ...faces(this.#cubes)].reverse();
    // The edges of the latest move and the ghost are drawn again on top, so that they show behind a tall stack.
    this.#ghostFaces = faces(ghost).reverse();
    const edges = this.#ghostFaces.map(({ outline }) => outline);
    const played = faces(this.#latest).map(({ outline }) => outline);
    const box = this.#extent(camera);
    this.depth.setAttribute("viewBox", box.join(" "));
    this.depth.replaceChildren(
      svg("path", { class: "walls", d: path(this.#walls(camera)) }),
      svg("path", { class: "plinth", d: path(floor), transform: "translate(0 .14)" }),
      svg("path", { class: "grid", d: path(floor) }),
      svg("path", { class: "wells", d: path(floor.map((outline) => shrunk(outline, 0.92))) }),
      ...camera
        .backToFront([...this.#cubes, ...ghost])
        .map((each) => camera.block(this.layout, each.color, each.cube, each.kind)),
      svg("path", { class: "x-ray latest", d: path(played) }),
      svg("path", { class: `x-ray ${spot?.reason ? "refused" : ""}`, d: path(edges) }),
      ...(spot?.verdict ? tags(played, edges, box) : []),
    );
  }

  /** The far sides of the space that may be filled. */
  #walls(camera) {
    const allowed = ([level, row, column]) => level < (this.layout.limits[row]?.[column] ?? 0);
    return this.columns
      .flatMap(({ row, column, limit }) => Array.from({ length: limit }, (_, level) => [level, row, column]))
      .flatMap((cube) =>
        camera.far.filter((face) => !allowed(added(cube, face.normal))).map((face) => camera.outline(cube, face)),
      );
  }

  #drawFromAbove() {
    const seen = ([x, y]) => turned([x - this.middle[0], y - this.middle[1]], this.#angle);
    const cell = (row, column) => square(column, row).map(seen);
    const text = (kind, at, words) => svg("text", { class: kind, x: seen(at)[0], y: seen(at)[1] }, words);
    const tops = new Map();
    for (const top of this.#cubes.toSorted((a, b) => a.cube[0] - b.cube[0])) tops.set(String(top.cube.slice(1)), top);
    const cells = this.columns.map(({ row, column }) => cell(row, column));
    const { color, spot } = this.#ghost;
    const shadow = (cubes) => [...new Map(cubes.map(([, row, column]) => [`${row},${column}`, cell(row, column)])).values()];
    this.plan.replaceChildren(
      svg("path", { class: "grid", d: path(cells) }),
      svg("path", { class: "wells", d: path(cells.map((outline) => shrunk(outline, 0.92))) }),
      ...[...tops.values()].map((top) => tiles(this.layout, top.color, [cell(top.cube[1], top.cube[2])])),
      svg("g", { class: "latest" }, ["halo", "rim"].map((line) => svg("path", { class: line, d: rim(shadow(this.#latest.map(({ cube }) => cube))) }))),
      ...(spot ? [tiles(this.layout, color, shadow(spot.cells), ghostKind(spot))] : []),
      ...this.columns.map(({ row, column, limit }) => {
        const free = limit - 1 - (tops.get(`${row},${column}`)?.cube[0] ?? -1);
        const label = text("room", [column + 0.5, row + 0.5], free ? String(free) : "");
        label.setAttribute("transform", "translate(.27 .26)");
        return label;
      }),
      ...this.layout.labels.map((label) => text("label", label.at, label.text)),
    );
  }

  /** The point of the ground under a pointer, in either view, or null. It sees through the ghost, unless that is `solid`. */
  locate(event, solid = false) {
    if (this.plan.contains(event.target)) return this.onGround(event);
    const point = pointIn(this.depth, event);
    const target = [...(solid ? this.#ghostFaces : []), ...this.#targets].find(({ outline }) => inside(point, outline));
    return target ? [target.cube[2] + 0.5, target.cube[1] + 0.5] : null;
  }

  /** The same as if nothing stood on the ground, and it had no edge. It moves as a point at any height does. */
  onGround(event) {
    if (this.plan.contains(event.target)) return added(turned(pointIn(this.plan, event), -this.#angle), this.middle);
    return added(new Camera(this.#angle).ground(pointIn(this.depth, event)), this.middle);
  }

  onGhost(event) {
    if (!this.plan.contains(event.target)) return this.#ghostFaces.some(({ outline }) => inside(pointIn(this.depth, event), outline));
    return Boolean(this.#ghost.spot) && this.covers(this.#ghost.spot, this.locate(event));
  }

  covers(spot, point) {
    return spot.cells.some(([, row, column]) => inside(point, square(column, row)));
  }

  dotsNear() {
    return [];
  }

  sketch(color, orientation, quarters = this.quarters) {
    const camera = new Camera(quarters);
    const cubes = camera.backToFront(this.layout.orientations[orientation].cells.map((cube) => ({ cube })));
    return {
      drawing: svg("g", {}, cubes.map(({ cube }) => camera.block(this.layout, color, cube))),
      points: cubes.flatMap(({ cube }) => camera.near.flatMap((face) => camera.outline(cube, face))),
    };
  }
}
