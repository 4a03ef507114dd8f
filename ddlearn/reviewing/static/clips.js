// The backend of the page that `review` serves for clips: each change goes straight to the store.
// The page itself is ddlearn/viz/gallery*.js, whose names are global.

import { ModelPanel } from "./clips_model.js";
import { Viewer } from "./clips_viewer.js";
import { call } from "./server.js";

const POLL_MS = { idle: 1500, training: 300 };
const PREVIEWS_KEPT = 2000;

class ServedBackend {
  kept = "Saved in the store.";
  state = { version: -1 };
  failure = "";
  previews = new Map();
  onState = () => {};

  constructor(findings) {
    this.data = { ...findings, is_live: true };
  }

  get keys() {
    return this.state.keys;
  }

  get canUndo() {
    return this.state.can_undo;
  }

  get canRedo() {
    return this.state.can_redo;
  }

  get warning() {
    const outdated = "The store has gained or lost clips. Start ddlearn review again to see that.";
    return this.failure || (this.state.has_other_clips ? outdated : "");
  }

  labelOf(clip) {
    return this.state.labels[clip];
  }

  isChanged() {
    return false;
  }

  hasPreview() {
    return true;
  }

  async preview(clip) {
    if (this.previews.size > PREVIEWS_KEPT) this.previews.clear();
    if (!this.previews.has(clip)) this.previews.set(clip, await call("preview", { clip }));
    return this.previews.get(clip);
  }

  tabs() {
    return call("tabs");
  }

  similar(clip) {
    return call("similar", { clip });
  }

  give(clips, name) {
    return this.change("give", { clips, name });
  }

  rename(old, name) {
    return this.change("rename", { old, name });
  }

  travel(direction) {
    return this.change(direction);
  }

  async keepKeys(keys) {
    this.take(await call("keep_keys", { keys }));
  }

  async retrain() {
    this.take(await call("retrain"));
  }

  async change(action, values) {
    if (this.state.job) say("Waiting to save until training ends…");
    try {
      const answer = await call(action, { ...values, revision: this.state.revision });
      this.take(answer);
      return answer.what;
    } catch (error) {
      await this.refresh();
      throw error;
    }
  }

  /** Ask for what is new since a version. With none, the server reads the store again. */
  async refresh(known) {
    try {
      this.take(await call("state", { known }));
    } catch (error) {
      [this.failure, this.state.job] = [error.message, null];
      this.onState(true);
    }
  }

  /** Answers may overtake each other, so an older version is left out. */
  take(answer) {
    const isNew = answer.version > this.state.version;
    const { job, problem } = answer;
    const hadFailed = this.failure !== "";
    this.state = { ...(isNew ? answer : this.state), job, problem };
    this.failure = "";
    this.onState(isNew || hadFailed);
  }
}

async function startServed() {
  say("Loading…");
  const [findings, state, tabs] = await Promise.all([call("findings"), call("state"), call("tabs")]);
  const served = new ServedBackend(findings);
  served.take(state);
  start(served, tabs);
  const viewer = new Viewer(served);
  const model = new ModelPanel(served);
  document.addEventListener("cursor", ({ detail }) => viewer.show(detail));
  if (cursor >= 0) viewer.show(cards[cursor].clip);

  let { trainings } = state;
  served.onState = (hasChanged) => {
    if (hasChanged) showLabels();
    model.show();
    if (trainings === served.state.trainings) return;
    trainings = served.state.trainings;
    // The gallery stays as it is: cards that moved could take a key that was meant for others.
    served.tabs().then(showTabs, sayProblem);
  };
  model.show();
  window.onfocus = () => served.refresh();
  window.onbeforeunload = (event) => {
    if (changesUnderWay) event.preventDefault();
  };
  for (let waited = 0; ; waited += POLL_MS.training) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS.training));
    if (document.hidden || (!served.state.job && waited < POLL_MS.idle)) continue;
    await served.refresh(served.state.version);
    waited = 0;
  }
}

startServed().catch(sayProblem);
