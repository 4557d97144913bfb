// Mouse and touch on the board.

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
    if (touched && touched === before && !before.reason) {
      if (aimed) app.commands.place();
      return void (hand.aimed = true);
    }
    const covering = (target) => hand.aimAtFit(point, (spot) => app.board.covers(spot, target));
    if (![point, ...app.board.dotsNear(point, FINGER_PULL)].some(covering)) hand.aimAt(point, fingerPull());
    if (aimed && hand.spot === before) hand.aimAt(point); // the pull must not hold it there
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
    const point = app.board.locate(event, true);
    if (!point) return;
    // The views redraw under the finger, so the events must go to something that stays.
    event.target.closest("svg")?.setPointerCapture(event.pointerId);
    // A finger that lands near the ghost drags it from there, and so does not hide it.
    const offset = (hand.spot?.at ?? point).map((value, axis) => value - point[axis]);
    const grabbed = Math.hypot(...offset) < GRAB_REACH;
    touch = { x: event.clientX, y: event.clientY, point, spot: spotUnder(event), offset: grabbed ? offset : [0, 0], moved: false };
  });

  surface.addEventListener("pointermove", (event) => {
    if (touch) touch.moved ||= Math.hypot(event.clientX - touch.x, event.clientY - touch.y) > TAP_PIXELS;
    const point = holding() && app.board.locate(event);
    if (!point) return;
    if (event.pointerType === "mouse") app.aim(point, MOUSE_PULL);
    else if (touch?.moved) app.aim(point.map((value, axis) => value + touch.offset[axis]), fingerPull() / 2);
  });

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
