// The page's copy of the table's state, and the requests that change it.

const PACE_MS = 380; // so that people can follow agents' moves

export class Client {
  state = null;
  layout = null;
  /** What is known of the state's line, if anyone has asked. */
  analysis = null;
  /** Why the agent to move did not move. */
  failure = null;
  #pending = null;

  /** `send(request, signal)` gives the table's reply. `onchange()` follows every change. */
  constructor(send, onchange) {
    this.send = send;
    this.onchange = onchange;
  }

  async ask(type, fields = {}, signal = undefined) {
    const known = { revision: this.state?.revision, layout: this.layout?.key };
    const reply = await this.send({ type, ...known, ...fields }, signal);
    if (reply.state && reply.state.revision > (this.state?.revision ?? -1)) {
      this.layout = reply.layout ?? this.layout;
      this.state = reply.state;
      this.analysis = reply.analysis ?? null;
      this.proceed();
    } else if (reply.analysis && reply.analysis.revision === this.state.revision) {
      this.analysis = reply.analysis;
      this.onchange();
    }
    if (reply.error) throw new Error(reply.error, { cause: reply });
    return reply;
  }

  /** Asks for the move of the agent whose turn it is. */
  proceed() {
    this.stop();
    this.failure = null;
    if (this.state.turn === "agent" && !this.state.paused) this.#advance((this.#pending = new AbortController()));
    this.onchange();
  }

  stop() {
    this.#pending?.abort();
  }

  async #advance({ signal }) {
    await new Promise((resolve) => setTimeout(resolve, PACE_MS));
    try {
      if (!signal.aborted) await this.ask("advance", {}, signal);
    } catch (error) {
      if (signal.aborted) return;
      this.failure = error.message;
      this.onchange();
    }
  }
}
