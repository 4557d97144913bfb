// The labels that tell the move that was played from a better one.

import { svg } from "./elements.js";
import { bounds, center } from "./tiles.js";

/** Each move is a list of outlines, and `box` is [left, top, width, height] of the picture. */
export function tags(played, better, box) {
  const height = (outlines) => center(outlines.flat())[1];
  const side = height(played) <= height(better) ? -1 : 1;
  return [tag("Played", played, better, side, box), tag("Better", better, played, -side, box)];
}

/** Above a move if `side` is -1 and else below it, by a cell that the other move does not have. */
function tag(text, outlines, others, side, [left, top, width, height]) {
  const shared = new Set(others.map(String));
  const own = outlines.filter((outline) => !shared.has(String(outline)));
  const outermost = (own.length ? own : outlines).reduce((a, b) => (side * (center(b)[1] - center(a)[1]) > 0 ? b : a));
  const [x, middle] = center(outermost);
  const y = middle + (side * bounds(outermost)[3]) / 2;
  const [across, down] = [(x - left) / width, (y - top) / height];
  const edge = across < 0.15 ? "starts" : across > 0.85 ? "ends" : "";
  const outwards = down < 0.05 ? 1 : down > 0.95 ? -1 : side;
  return svg("text", { class: `tag ${text.toLowerCase()} ${edge}`, x, y, dy: `${0.7 * outwards}em` }, text);
}
