// Draws flat cells. A cell is its outline: a list of [x, y] corners.

import { svg } from "./elements.js";

const round = (value) => Math.round(value * 1000) / 1000;

export const center = (points) =>
  [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

export const path = (outlines) =>
  outlines.map((outline) => `M${outline.map((point) => point.map(round)).join("L")}Z`).join("");

export function shrunk(outline, scale) {
  const [x, y] = center(outline);
  return outline.map(([px, py]) => [x + (px - x) * scale, y + (py - y) * scale]);
}

/** Whether a point lies in a convex outline. */
export function inside([x, y], outline) {
  const sides = outline.map(([ax, ay], k) => {
    const [bx, by] = outline[(k + 1) % outline.length];
    return (bx - ax) * (y - ay) - (by - ay) * (x - ax);
  });
  return sides.every((side) => side >= 0) || sides.every((side) => side <= 0);
}

/** [left, top, width, height] around some points. */
export function bounds(points, margin = 0) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const [left, top] = [Math.min(...xs) - margin, Math.min(...ys) - margin];
  return [left, top, Math.max(...xs) + margin - left, Math.max(...ys) + margin - top];
}

/** The path of the edges that belong to only one of some cells. */
export function rim(outlines) {
  const edges = new Set();
  for (const outline of outlines) {
    outline.forEach((point, k) => {
      const ends = [point, outline[(k + 1) % outline.length]].map((end) => String(end.map(round)));
      const edge = `M${ends.sort().join("L")}`;
      if (!edges.delete(edge)) edges.add(edge);
    });
  }
  return [...edges].join("");
}

/** The path of a colour's mark in each of some cells. With it, nobody needs colour vision to play. */
const marks = (layout, color, outlines, radius) =>
  path(outlines.map(center).map(([x, y]) => layout.colors[color].mark.map(([u, v]) => [x + u * radius, y + v * radius])));

/** The attributes that give an element and its children a colour. */
export const tint = (layout, color) => ({ "--color": layout.colors[color].fill, "--mark": layout.colors[color].ink });

export function tiles(layout, color, outlines, kind = "") {
  const [face, radius] = outlines[0].length === 3 ? [0.66, 0.11] : [0.74, 0.16];
  return svg(
    "g",
    { class: `tiles ${kind}`, ...tint(layout, color) },
    svg("path", { class: "body", d: path(outlines) }),
    svg("path", { class: "face", d: path(outlines.map((outline) => shrunk(outline, face))) }),
    svg("path", { class: "mark", d: marks(layout, color, outlines, radius) }),
    kind && ["halo", "rim"].map((line) => svg("path", { class: line, d: rim(outlines) })),
  );
}

export const square = (x, y) => [[x, y], [x + 1, y], [x + 1, y + 1], [x, y + 1]];

/** One tile, as a colour's badge beside text. */
export const badge = (layout, color) =>
  svg(
    "svg",
    { class: "badge", viewBox: "0 0 1 1", role: "img", "aria-label": layout.colors[color].name },
    tiles(layout, color, [square(0, 0)]),
  );

export const ghostKind = (spot) => (spot.reason ? "ghost refused" : spot.verdict ? "ghost fits instead" : "ghost fits");

/** Where a pointer event lies in a picture's own coordinates. */
export function pointIn(picture, event) {
  const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
  return [point.x, point.y];
}
