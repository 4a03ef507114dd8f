// Plays the original footage of the clip under the cursor, over and over.

import { Player } from "./player.js";
import { call } from "./server.js";

// So that an arrow key that is held down does not convert every clip that it passes.
const SETTLE_MS = 80;
// A video tells its time only four times a second, and would run well past the end of a clip.
const FOLLOW_MS = 40;

export class Viewer {
  clip = null;
  stretch = { start: 0, end: null };

  constructor(backend) {
    this.backend = backend;
    [this.video, this.standIn, this.hint, this.overlay] = byId("screen").children;
    this.player = new Player(this.video, (message) => this.showProblem(message));
    this.video.onseeked = this.video.onplay = this.video.onpause = () => this.follow();
    setInterval(() => this.video.paused || this.follow(), FOLLOW_MS);
    this.video.onended = () => this.replay();
    byId("enlarge").onclick = () => this.enlarge();
    addKey("f", "F", "enlarge the original", byId("enlarge").onclick);
    byId("transport").hidden = data.noun !== "clip";
    if (data.noun !== "clip") return;
    byId("play").onclick = () => (this.video.paused ? this.play() : this.video.pause());
    byId("back").onclick = () => this.player.step(-1);
    byId("forward").onclick = () => this.player.step(1);
    byId("seek").oninput = ({ target }) => {
      this.video.pause();
      this.player.seek(target.valueAsNumber);
    };
    byId("seek").onpointerup = ({ target }) => target.blur(); // gives the keys back to the page
    addKey(" ", "Space", "play, pause", byId("play").onclick);
    addKey(",", ",", "previous frame", byId("back").onclick);
    addKey(".", ".", "next frame", byId("forward").onclick);
  }

  async show(clip) {
    if (clip === this.clip) return;
    this.clip = clip;
    this.player.close();
    this.video.hidden = this.standIn.hidden = this.hint.hidden = true;
    this.showBox(null);
    byId("frame").textContent = "";
    byId("playing").textContent = byId("playing").title = data.ids[clip];
    await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
    try {
      const stretch = clip === this.clip && (await call("stretch", { clip }));
      if (clip !== this.clip) return;
      this.stretch = stretch;
      if (!(await this.player.open(clip, stretch.start))) return;
      this.video.hidden = false;
      this.showBox(stretch.box);
      Object.assign(byId("seek"), { min: stretch.start, max: stretch.end ?? this.player.about.seconds });
      this.follow();
      if (data.noun === "clip") this.play();
    } catch (error) {
      if (clip === this.clip) this.showProblem(error.message);
    }
  }

  /** Say why the footage cannot be shown, and show the stored frames in its place. */
  async showProblem(message) {
    const { clip } = this;
    byId("viewer-problem").textContent = message;
    if (!message || !this.video.hidden) return;
    const src = await this.backend.preview(clip).catch(() => null);
    if (!src || clip !== this.clip) return;
    Object.assign(this.standIn, { src, hidden: false });
    byId("frame").textContent = "The store’s preview";
  }

  showBox(box) {
    const { width = 1, height = 1 } = this.player.about ?? {};
    this.overlay.setAttribute("viewBox", `0 0 ${width} ${height}`);
    ["x", "y", "width", "height"].forEach((name, index) => this.overlay.firstChild.setAttribute(name, box?.[index] ?? 0));
  }

  play() {
    this.video.play().catch(() => {}); // it fails if the next clip opens first
  }

  replay() {
    this.player.seek(this.stretch.start);
    this.play();
  }

  follow() {
    const { video, stretch } = this;
    const { about } = this.player;
    if (!about) return;
    if (stretch.end !== null && video.currentTime >= stretch.end && !video.paused) this.replay();
    const parts = [`${about.height} × ${about.width}`];
    if (data.noun === "clip") parts.unshift(`frame ${number(Math.floor(video.currentTime * about.rate + 0.01))}`);
    byId("seek").value = video.currentTime;
    byId("play").textContent = video.paused ? "Play" : "Pause";
    byId("frame").textContent = parts.join(", ");
  }

  enlarge() {
    byId("enlarge").textContent = document.body.classList.toggle("enlarged") ? "Shrink" : "Enlarge";
    byId("viewer").scrollIntoView();
    if (cursor >= 0) bringIntoSight(cards[cursor]);
  }
}
