// Mouse and touch on the board.

import { added } from "./cubes.js";
import { distance } from "./tiles.js";

const MOUSE_PULL = 0.3;
const FINGER_PULL = 0.95; // a fingertip is wider than a cell
const GRAB_REACH = 2.5;
const TAP_PIXELS = 8;
const WHEEL_MS = 160;

export function listenToPointers(surface, app) {
  const { hand } = app;
  let touch = null;
  let lastWheel = 0;
  const holding = () => hand.orientation !== null;
  const fingerPull = () => (app.client.layout.stacked ? 0 : FINGER_PULL);

  /** A tap on a ghost that fits aims it, and the next places it. Any other takes it there, to fit if it can. */
  function tap(point, touched) {
    const { spot: before, aimed } = hand;
    const covering = (target) => (spot) => app.board.covers(spot, target);
    const dots = app.board.dotsNear(point, FINGER_PULL);
    if (touched && touched === before && !before.reason) {
      if (aimed) app.commands.place();
      hand.aimed = true;
    } else {
      if (!hand.aimAtFit(point, [point, ...dots].map(covering))) hand.aimAt(point, fingerPull());
      if (aimed && hand.spot === before) hand.aimAt(point); // the pull must not hold it there
    }
    hand.wish([...dots, point].map(covering));
  }

  /** A second finger makes a pinch of it, which is the browser's to handle. */
  function abandon() {
    if (touch) app.run(touch.restore);
    touch = null;
  }

  /** A click places the ghost only where it was seen, which keys or the wheel may have changed. */
  function click(point, touched) {
    const before = hand.spot;
    if (!touched || touched !== before) hand.aimAt(point, MOUSE_PULL);
    if (hand.spot === before) app.commands.place();
  }

  const spotUnder = (event) => (app.board.onGhost(event) ? hand.spot : null);

  surface.addEventListener("pointerdown", (event) => {
    if (event.pointerType === "mouse" || !holding()) return;
    if (!event.isPrimary) return abandon();
    const point = app.board.locate(event, true);
    if (!point) return;
    // The views redraw under the finger, so the events must go to something that stays.
    event.target.closest("svg")?.setPointerCapture(event.pointerId);
    // A finger that lands on or near the ghost drags it from there, and so does not hide it.
    const spot = spotUnder(event);
    const grabbed = hand.spot && (spot || distance(hand.spot.at, point) < GRAB_REACH);
    const offset = grabbed && app.board.onGround(event).map((value, axis) => hand.spot.at[axis] - value);
    touch = { x: event.clientX, y: event.clientY, point, spot, offset, moved: false, restore: hand.mark() };
  });

  surface.addEventListener("pointermove", (event) => {
    if (!holding()) return;
    const mouse = event.pointerType === "mouse";
    if (touch) touch.moved ||= Math.hypot(event.clientX - touch.x, event.clientY - touch.y) > TAP_PIXELS;
    if (!mouse && !touch?.moved) return;
    const point = !mouse && touch.offset ? added(app.board.onGround(event), touch.offset) : app.board.locate(event);
    if (point) app.aim(point, mouse ? MOUSE_PULL : fingerPull() / 2);
  });

  surface.addEventListener("pointercancel", abandon);

  surface.addEventListener("pointerup", (event) => {
    if (event.pointerType === "mouse") {
      const [point, spot] = event.button === 0 && app.board ? [app.board.locate(event), spotUnder(event)] : [];
      if (point || spot) app.run(() => click(point, spot));
    } else if (touch && !touch.moved) {
      const { point, spot } = touch;
      app.run(() => tap(point, spot));
    }
    touch = null;
  });

  surface.addEventListener("contextmenu", (event) => {
    if (!holding()) return;
    event.preventDefault();
    event.stopPropagation();
    if (!touch) app.commands.flip();
  });

  const onWheel = (event) => {
    if (!holding() || event.ctrlKey || !event.deltaY) return;
    event.preventDefault();
    if (event.timeStamp - lastWheel < WHEEL_MS) return;
    lastWheel = event.timeStamp;
    app.commands.turn(Math.sign(event.deltaY));
  };
  surface.addEventListener("wheel", onWheel, { passive: false });
}
