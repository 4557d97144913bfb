// The piece that a person is holding, and the spot that it is aimed at.
//
// The table lists every spot for an orientation with its verdict, so aiming needs no rules.

import { distance } from "./tiles.js";

export class Hand {
  color = null;
  orientation = null;
  spot = undefined;
  /** Whether the person chose the spot. A piece that has just been picked up is merely put somewhere. */
  aimed = false;
  #aim = null;
  /** Tests of a spot, best first. A piece that is turned or swapped passes one of them if it can. */
  #wishes = [];
  #spots = [];
  #lists = new Map();

  constructor(client) {
    this.client = client;
  }

  get piece() {
    return this.client.layout.orientations[this.orientation]?.piece ?? null;
  }

  /** Keeps hold of the piece in a new position, if it is still there to be played. */
  follow(sameGame) {
    const { state } = this.client;
    const kept = sameGame && this.color === state.nextColor && state.hands[this.color]?.[this.piece];
    this.color = state.nextColor;
    this.#lists.clear();
    this.#wishes = [];
    this.#spots = [];
    this.spot = undefined;
    this.aimed = false;
    if (!kept) this.drop();
  }

  drop() {
    this.orientation = this.#aim = null;
    this.#wishes = [];
    this.aimed = false;
    this.spot = undefined;
    this.#spots = [];
  }

  async #list(orientation) {
    const { revision, turn } = this.client.state;
    if (turn !== "person") return [];
    if (!this.#lists.has(orientation)) {
      const { spots = [] } = await this.client.ask("spots", { orientation });
      if (this.client.state.revision !== revision) return [];
      this.#lists.set(orientation, spots);
    }
    return this.#lists.get(orientation);
  }

  async hold(orientation) {
    this.orientation = orientation;
    this.#spots = await this.#list(orientation);
    if (this.#grant(this.#aim, this.#wishes)) return;
    const corner = this.#spots.find((spot) => !spot.reason);
    this.#snap(this.#aim ?? (corner ?? this.#spots[this.#spots.length >> 1])?.at ?? null);
  }

  /** Takes a piece from the tray, the way up that it lies there. */
  async pick(piece) {
    if (this.client.state.hands[this.color]?.[piece] && piece !== this.piece) {
      this.aimed = false;
      await this.hold(this.client.layout.pieces[piece].orientation);
    }
  }

  /** Takes the next smaller piece, or with -1 the next larger. */
  async cycle(by) {
    const counts = this.client.state.hands[this.color] ?? [];
    const order = [...counts.keys()].filter((piece) => counts[piece]);
    if (by > 0) order.reverse();
    await this.pick(order[(order.indexOf(this.piece) + 1) % order.length]);
  }

  async turn(name, backwards) {
    const table = this.client.layout.turns[name];
    if (this.orientation === null || !table) return;
    await this.hold(backwards ? table.indexOf(this.orientation) : table[this.orientation]);
  }

  /** Chooses the nearest spot. One that fits counts as nearer by `pull`. */
  aimAt(point, pull = 0) {
    this.#snap(point, pull);
    this.#wishes = [];
    this.aimed = Boolean(this.spot);
  }

  /** Chooses the nearest spot that fits, by the first of some tests that one passes. False if none does. */
  aimAtFit(point, wishes) {
    const granted = this.#grant(point, wishes);
    this.aimed ||= granted;
    return granted;
  }

  /** These tests choose the spot whenever the piece is turned, until it is moved. */
  wish(wishes) {
    this.#wishes = wishes;
  }

  #grant(point, wishes) {
    const fitting = this.#spots.filter((spot) => !spot.reason);
    const wanted = wishes.map((wish) => fitting.filter(wish)).find((spots) => spots.length);
    if (!wanted) return false;
    [this.spot] = wanted.toSorted((a, b) => distance(a.at, point) - distance(b.at, point));
    this.#aim = this.spot.at;
    return true;
  }

  /** Gives a function that puts the piece back to where it is now, as after a gesture that was no drag. */
  mark() {
    const [spots, spot, aim, aimed, wishes] = [this.#spots, this.spot, this.#aim, this.aimed, this.#wishes];
    return () => {
      if (spots === this.#spots) [this.spot, this.#aim, this.aimed, this.#wishes] = [spot, aim, aimed, wishes];
    };
  }

  #snap(point, pull = 0) {
    if (!point || this.orientation === null) return;
    const cost = (spot) => distance(spot.at, point) - (spot.reason ? 0 : pull);
    this.#aim = point;
    this.spot = this.#spots.reduce((best, spot) => (cost(spot) < cost(best) - 1e-6 ? spot : best), this.#spots[0]);
  }

  /** Moves one step. Triangles zigzag up the board, about the line on which the aim stays. */
  nudge(step) {
    if (!this.spot) return;
    const { at } = this.spot;
    const onLine = !step[0] && Math.abs(this.#aim[0] - at[0]) < 0.51;
    this.aimAt([onLine ? this.#aim[0] : at[0] + step[0], at[1] + step[1]]);
  }

  #settle(spot) {
    if (spot) [this.spot, this.#aim, this.aimed, this.#wishes] = [spot, spot.at, true, []];
  }

  async show({ orientation, action }) {
    await this.hold(orientation);
    this.#settle(this.#spots.find((spot) => spot.action === action));
  }

  /** Goes to the next way, in any orientation, in which the piece fits. False if there is none. */
  async nextFit(by) {
    const { state, layout } = this.client;
    const ahead = (list) => (by > 0 ? list : list.toReversed());
    const fitting = (spots) => ahead(spots.filter((spot) => !spot.reason));
    const here = fitting(this.#spots);
    let spot = here[here.indexOf(this.spot) + 1];
    if (!spot) {
      const all = ahead(state.fitting.filter((each) => layout.orientations[each].piece === this.piece));
      if (!all.length) return false;
      await this.hold(all[(all.indexOf(this.orientation) + 1) % all.length]);
      spot = fitting(this.#spots)[0];
    }
    this.#settle(spot);
    return true;
  }
}
