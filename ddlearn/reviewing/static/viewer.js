// The picture and the timeline of the recording on show, and what is selected in them.

import { $, clock, look } from "./display.js";
import { Overlay } from "./overlay.js";
import { Player } from "./player.js";
import { Timeline } from "./timeline.js";

const LEAST_SPAN = 30; // seconds of timeline around a selection
const PLACES_REACH = 30; // seconds from the time asked for, within which the server's boxes do
const LONGEST_TICK = 1; // seconds between two drawings, beyond which footage counts as skipped

export class Viewer {
  recording = null;
  /** A candidate has a `reason`, a stretch or a zone in the store has a `name`, and a draft has neither. */
  selection = null;
  #time = 0;
  #loop = null;
  #played = [];

  /** `on` has the callbacks change(), trimmed(start, end) and drawn(tool, box). */
  constructor(session, threshold, on) {
    Object.assign(this, { session, threshold, on, video: $("video") });
    this.player = new Player(this.video, (message) => {
      $("#no-picture").hidden = !message;
      $("#no-picture").textContent = message;
    });
    this.overlay = new Overlay($("#overlay"), {
      drawn: on.drawn,
      change: on.change,
      pick: (name) =>
        this.select({ ...this.data.zones.find((zone) => zone.name === name), isZone: true }),
    });
    this.timeline = new Timeline($("#timeline"), $("#captions"), {
      seek: (time) => this.seek(time),
      pick: (item) => this.visit(item),
      select: (start, end) => this.select({ recording: this.recording, start, end }),
      trim: (start, end, isFinal) =>
        isFinal ? on.trimmed(start, end) : this.amend({ start, end }),
      view: () => {
        session.loadTimeline();
        this.draw();
      },
    });
    for (const name of ["play", "pause", "seeked"])
      this.video.addEventListener(name, () => this.draw());
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
    this.#tick();
  }

  /** Without a picture, the timeline still has a time. */
  get time() {
    return this.player.about ? this.video.currentTime : this.#time;
  }

  get data() {
    return this.session.timeline?.recording === this.recording ? this.session.timeline : null;
  }

  /** The stretches that were played since a candidate was selected. */
  get played() {
    const [from, to] = this.#loop ?? [0, 0];
    const within = this.#played.map(([start, end]) => [Math.max(start, from), Math.min(end, to)]);
    return within.filter(([start, end]) => end - start > 0.2);
  }

  async open(recording, time = 0) {
    if (recording === this.recording && this.player.about) return this.seek(time);
    const { name, seconds, width, height } = this.session.catalog.recordings[recording];
    if (recording !== this.recording) {
      this.recording = recording;
      this.timeline.seconds = seconds;
      this.timeline.show(0, seconds);
    }
    this.#time = time;
    this.overlay.size = [width, height];
    $("#frame").style.setProperty("--ratio", width / height);
    $("#name").textContent = $("#name").title = name;
    this.session.loadPlaces();
    if (await this.player.open(recording, time)) {
      this.video.playbackRate = $("#speed").value;
      if (this.#time !== time) this.player.seek(this.#time);
    }
    this.on.change();
  }

  seek(time) {
    this.#time = time;
    this.player.seek(time);
    this.#follow();
  }

  /** Select something, go to it, and play it over and over with its context. */
  async visit(item) {
    const { context, recordings } = this.session.catalog;
    const loop = [
      Math.max(item.start - context, 0),
      Math.min(item.end + context, recordings[item.recording].seconds),
    ];
    const opening = this.open(item.recording, loop[0]);
    const { timeline } = this;
    const span = Math.max(LEAST_SPAN, 2 * (loop[1] - loop[0]));
    if (timeline.span > 4 * span || loop[0] < timeline.start || timeline.end < loop[1]) {
      timeline.show((item.start + item.end - span) / 2, span);
    }
    this.select({ ...item }, loop);
    await opening;
    if (this.#loop === loop) this.play();
  }

  select(item, loop = null) {
    [this.selection, this.#loop, this.#played] = [item, loop, []];
    this.on.change();
  }

  amend(changes) {
    Object.assign(this.selection, changes);
    this.on.change();
  }

  play() {
    if (this.player.about) this.video.play().catch(() => {}); // a pause or another source cut in
  }

  draw() {
    const { data, selection, time } = this;
    const { classes } = this.session.state;
    this.timeline.draw({ data, classes, selection, time });
    this.timeline.canvas.dataset.recording = data?.recording ?? "";
    this.overlay.draw(this.#boxes());
    $("#clock").textContent = `${clock(time, 2)} / ${clock(this.timeline.seconds, 0)}`;
    $("#play").textContent = this.video.paused ? "Play" : "Pause";
  }

  #tick() {
    requestAnimationFrame(() => this.#tick());
    const [before, now] = [this.#time, this.time];
    const loop = this.#loop;
    const isInLoop = loop && loop[0] - 0.01 <= before && before < loop[1];
    if (now === before) return;
    this.#time = now;
    const isPlaying = !this.video.paused || this.video.ended;
    if (isPlaying && isInLoop && before < now && now - before < LONGEST_TICK) {
      const run = this.#played.find(([start, end]) => start - 0.01 <= before && before <= end);
      if (run) run[1] = Math.max(run[1], now);
      else this.#played.push([before, now]);
    }
    if (isPlaying && isInLoop && (now >= loop[1] || this.video.ended)) {
      this.seek(loop[0]);
      this.play();
    }
    this.#follow();
  }

  #follow() {
    const { timeline, time, session } = this;
    const isOutside = time < timeline.start || time > timeline.end + 0.01;
    if (isOutside) timeline.show(time - timeline.span / 10, timeline.span);
    if (Math.abs(time - (session.places?.time ?? 0)) > PLACES_REACH) session.loadPlaces();
    this.draw();
  }

  #boxes() {
    const { data, selection, time } = this;
    const { places, state } = this.session;
    const isNow = (one) => one.start <= time && time <= one.end;
    const boxes = (data?.zones ?? []).map(({ box, ignore, name }) => {
      const kind = ignore ? "ignored" : "zone";
      return {
        box,
        name,
        kind,
        caption: kind,
        colour: name === selection?.name ? "#74a9ff" : "#dfe3e8",
      };
    });
    const step =
      places?.recording === this.recording ? Math.floor(time / places.step) - places.first : -1;
    places?.confidences[step]?.forEach((confidence, column) => {
      const label = places.labels[column];
      const isAskedAbout =
        selection?.reason &&
        selection.reason !== "similar" &&
        selection.label === label &&
        isNow(selection);
      const { name, colour } = look(state.classes, label);
      const caption = label ? `${name} ${confidence.toFixed(2)}` : name;
      const box = places.boxes[step][column];
      if (box[2] && (confidence >= this.threshold() || isAskedAbout))
        boxes.push({ box, kind: "found", colour, caption });
    });
    for (const mark of (data?.stretches ?? []).filter((one) => one.box && isNow(one))) {
      const { name, colour } = look(state.classes, mark.label);
      boxes.push({ box: mark.box, kind: "marked", colour, caption: name });
    }
    if (selection?.drawnBox)
      boxes.push({ box: selection.drawnBox, kind: "marked", colour: "#fff", caption: "box" });
    else if (selection?.reason === "similar")
      boxes.push({ box: selection.box, kind: "found", colour: "#fff", caption: "similar" });
    return boxes;
  }
}
