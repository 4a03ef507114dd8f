// The page's copy of what the server knows. It changes only when the server has answered.

import { call } from "./server.js";

const POLL_MS = 700;
const POLLS_BETWEEN_RANKINGS = 4; // while a scan brings new scores all the time

/** Make a request of which one is in flight at a time. A call meanwhile makes it run once more. */
function coalesced(request) {
  let running = Promise.resolve();
  let waiting = null;
  return () =>
    (waiting ??= running.then(() => {
      waiting = null;
      const result = request();
      running = result.catch(() => {});
      return result;
    }));
}

export class Session {
  state = { classes: {}, jobs: {}, problems: [], labels: [] };
  catalog = { recordings: {}, counts: {} };
  queue = [];
  timeline = null;
  places = null;
  saving = ""; // "saving", "saved" or "failed"
  failure = ""; // of the user's last request
  outage = ""; // of the page's own
  #edits = Promise.resolve();
  #unsaved = 0;
  #ranked = { version: -1, polls: 0 };

  /** `asked` returns what is on show: recording, start, end, time, kind of queue and threshold. */
  constructor(asked, onChange) {
    const loader = (name, parameters) =>
      coalesced(async () => {
        const all = asked();
        if (parameters.includes("recording") && !all.recording) return;
        try {
          this[name] = await call(
            name,
            Object.fromEntries(parameters.map((one) => [one, all[one]])),
          );
        } catch (error) {
          this.outage = error.message;
        }
        onChange(name);
      });
    this.onChange = onChange;
    this.loadQueue = loader("queue", ["kind", "threshold"]);
    this.loadTimeline = loader("timeline", ["recording", "start", "end", "threshold"]);
    this.loadPlaces = loader("places", ["recording", "time"]);
    this.refresh = coalesced(() => this.#refresh());
  }

  async keepPolling() {
    for (;;) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      if (!document.hidden) await this.refresh();
    }
  }

  /** Run an action that changes nothing in the store, and show its failure. */
  async attempt(action) {
    try {
      await action();
      this.failure = "";
    } catch (error) {
      this.failure = error.message;
    }
    await this.refresh();
    return !this.failure;
  }

  /** Save a change after those before it. Resolves to `{ result }`, or to null if it failed. */
  edit(name, values) {
    this.#unsaved += 1;
    this.saving = "saving";
    this.onChange("state");
    const save = async () => {
      let outcome = null;
      try {
        outcome = { result: await call(name, values ?? { revision: this.state.revision }) };
        this.failure = "";
      } catch (error) {
        this.failure = `${error.isUnanswered ? "Your change may not have been saved." : "Not saved."} ${error.message}`;
      }
      await this.refresh();
      this.#unsaved -= 1;
      this.saving = !outcome ? "failed" : this.#unsaved ? "saving" : "saved";
      this.onChange("state");
      return outcome;
    };
    return (this.#edits = this.#edits.then(save));
  }

  async #refresh() {
    const old = this.state;
    try {
      const state = await call("state");
      const isEdited = state.revision !== old.revision || this.outage;
      if (isEdited) this.catalog = await call("recordings");
      Object.assign(this, { state, outage: "" });
      this.onChange(isEdited ? "catalog" : "state");
      const loads = [];
      if (isEdited || state.version !== old.version)
        loads.push(this.loadTimeline(), this.loadPlaces());
      const isDue =
        !state.jobs.scan || !this.queue.length || ++this.#ranked.polls >= POLLS_BETWEEN_RANKINGS;
      if (isEdited || (state.version !== this.#ranked.version && isDue)) {
        this.#ranked = { version: state.version, polls: 0 };
        loads.push(this.loadQueue());
      }
      await Promise.all(loads);
    } catch (error) {
      this.outage = error.message;
      this.onChange("state");
    }
  }
}
