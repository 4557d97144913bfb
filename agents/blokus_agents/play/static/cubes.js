// Draws cubes, each [level, row, column], as seen from above one corner.

import { svg } from "./elements.js";
import { center, path, tint } from "./tiles.js";

const PITCH = 0.62;
const YAW = 0.45; // less than 45°, so that "up" and "right" stay unambiguous
const FACES = [
  { normal: [1, 0, 0], corners: [[1, 0, 0], [1, 0, 1], [1, 1, 1], [1, 1, 0]] },
  { normal: [0, 1, 0], corners: [[0, 1, 0], [0, 1, 1], [1, 1, 1], [1, 1, 0]] },
  { normal: [0, -1, 0], corners: [[0, 0, 0], [0, 0, 1], [1, 0, 1], [1, 0, 0]] },
  { normal: [0, 0, 1], corners: [[0, 0, 1], [0, 1, 1], [1, 1, 1], [1, 0, 1]] },
  { normal: [0, 0, -1], corners: [[0, 0, 0], [0, 1, 0], [1, 1, 0], [1, 0, 0]] },
];

export const added = (cube, step) => cube.map((value, axis) => value + step[axis]);

/** A point of the ground, after some clockwise quarter turns about the origin. */
export function turned([x, y], quarters) {
  const [cos, sin] = [Math.cos((quarters * Math.PI) / 2), Math.sin((quarters * Math.PI) / 2)];
  return [x * cos - y * sin, x * sin + y * cos];
}

/** A colour's mark, in the plane of a face. */
function onFace(mark, outline) {
  const [corner, along, , across] = outline;
  return mark.map(([u, v]) =>
    center(outline).map((middle, k) => middle + 0.15 * (u * (along[k] - corner[k]) + v * (across[k] - corner[k]))),
  );
}

export class Camera {
  constructor(quarters, [x, y] = [0, 0]) {
    this.angle = quarters + YAW / (Math.PI / 2);
    this.origin = [0, -y, -x];
    const facing = ({ normal: [level, row, column] }) => level || turned([column, row], this.angle)[1] > 0;
    this.near = FACES.filter(facing);
    this.far = FACES.filter((face) => !facing(face));
  }

  /** [x, y] on the screen, and the distance towards the viewer. */
  see(point) {
    const [level, row, column] = added(point, this.origin);
    const [x, y] = turned([column, row], this.angle);
    return [x, y * Math.sin(PITCH) - level * Math.cos(PITCH), y * Math.cos(PITCH) + level * Math.sin(PITCH)];
  }

  /** The point of the ground that is seen at a point of the screen, from the origin. */
  ground([x, y]) {
    return turned([x, y / Math.sin(PITCH)], -this.angle);
  }

  outline(cube, face = FACES[0]) {
    return face.corners.map((corner) => this.see(added(cube, corner)).slice(0, 2));
  }

  /** The order in which to paint things that each have a `cube`. */
  backToFront(things) {
    return things.toSorted((a, b) => this.see(a.cube)[2] - this.see(b.cube)[2]);
  }

  block(layout, color, cube, kind = "") {
    const side = ({ normal: [level, row, column] }) =>
      level ? "top" : turned([column, row], this.angle)[0] > 0 ? "shaded" : "lit";
    const outlines = this.near.map((face) => this.outline(cube, face));
    return svg(
      "g",
      { class: `cube ${kind}`, ...tint(layout, color) },
      this.near.map((face, k) => svg("path", { class: side(face), d: path([outlines[k]]) })),
      svg("path", { class: "mark", d: path(outlines.map((outline) => onFace(layout.colors[color].mark, outline))) }),
    );
  }
}
