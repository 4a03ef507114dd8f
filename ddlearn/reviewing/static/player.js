// Plays any of the store's footage in a <video>: the file itself if the browser can, and else
// pieces that the server converts as they are needed.

import { request } from "./server.js";

const CONVERTED = 'video/mp4; codecs="avc1.42C028"';
const PIECES_AHEAD = 2;
const SECONDS_KEPT = 30;

const next = (target, ...names) =>
  new Promise((resolve) =>
    names.forEach((name) => target.addEventListener(name, resolve, { once: true })),
  );

export class Player {
  /** `onProblem` gets a message when footage cannot be shown, and "" when other footage opens. */
  constructor(video, onProblem = () => {}) {
    this.video = video;
    this.onProblem = onProblem;
    this.about = null; // width, height, rate and seconds of what is open
    this.opening = new AbortController();
    this.wasPlaying = false; // an error pauses the video before it is reported
    for (const name of ["play", "pause", "emptied"]) {
      video.addEventListener(name, () => video.error || (this.wasPlaying = name === "play"));
    }
  }

  /** Show an item at a time. Resolves to whether it is on show. */
  async open(key, time = 0) {
    this.close();
    const { signal } = this.opening;
    const path = `media/${encodeURIComponent(key)}`;
    try {
      const about = await (await request(path, { signal })).json();
      const playsItself = about.may_play && (await this.#tryOriginal(path, about));
      signal.throwIfAborted();
      if (!playsItself) await this.#convert(path, about, time, signal);
      else
        this.video.addEventListener("error", () => this.#fallBack(path, about, signal), {
          signal,
          once: true,
        });
      signal.throwIfAborted();
      this.about = about;
      this.seek(time);
      return true;
    } catch (error) {
      if (!signal.aborted) this.onProblem(error.message);
      return false;
    }
  }

  close() {
    this.opening.abort();
    this.opening = new AbortController();
    this.about = null;
    this.onProblem("");
    this.video.removeAttribute("src");
    this.video.load();
  }

  seek(time) {
    if (this.about)
      this.video.currentTime = Math.max(0, Math.min(time, this.about.seconds - 0.001));
  }

  /** Pause, and move by some frames. Aiming inside a frame keeps rounding from repeating one. */
  step(frames) {
    if (!this.about) return;
    const { rate } = this.about;
    this.video.pause();
    this.seek((Math.floor(this.video.currentTime * rate + 0.01) + frames + 0.25) / rate);
  }

  async #tryOriginal(path, about) {
    const { video } = this;
    video.src = `${path}/original`;
    await next(video, "loadeddata", "error", "abort");
    // With a codec that it lacks, a browser may play only the sound.
    return !video.error && video.videoWidth > 0 && Math.abs(video.duration - about.seconds) < 0.5;
  }

  /** Browsers give up at damage that the server reads past. */
  async #fallBack(path, about, signal) {
    const { currentTime, playbackRate } = this.video;
    const { wasPlaying } = this;
    try {
      await this.#convert(path, about, currentTime, signal);
      this.video.playbackRate = playbackRate;
      if (wasPlaying) this.video.play();
    } catch (error) {
      if (!signal.aborted) this.onProblem(error.message);
    }
  }

  async #convert(path, about, time, signal) {
    if (!window.MediaSource?.isTypeSupported(CONVERTED))
      throw new Error("This browser cannot play H.264 video.");
    const { video } = this;
    const source = new MediaSource();
    video.src = URL.createObjectURL(source);
    await next(source, "sourceopen");
    signal.throwIfAborted();
    URL.revokeObjectURL(video.src);
    source.duration = about.seconds;
    const buffer = source.addSourceBuffer(CONVERTED);
    const length = about.piece_seconds;
    const count = Math.ceil(about.seconds / length - 0.001);
    const holds = (at) =>
      Array.from({ length: buffer.buffered.length }).some(
        (_, run) => buffer.buffered.start(run) <= at && at < buffer.buffered.end(run),
      );

    const append = async (number) => {
      const bytes = await (await request(`${path}/${number}.mp4`, { signal })).arrayBuffer();
      const start = number * length;
      for (const [from, to] of [
        [0, start - SECONDS_KEPT],
        [start + SECONDS_KEPT, about.seconds],
      ]) {
        if (from >= to) continue;
        buffer.remove(from, to);
        await next(buffer, "updateend");
      }
      buffer.timestampOffset = start;
      buffer.appendBuffer(bytes);
      await next(buffer, "updateend");
      if (video.error)
        throw new Error(`The browser cannot play this footage: ${video.error.message}`);
    };

    let isFilling = false;
    const fill = async () => {
      if (isFilling) return;
      isFilling = true;
      const tried = new Set();
      try {
        while (!signal.aborted) {
          const first = Math.min(Math.floor(video.currentTime / length), count - 1);
          const wanted = Array.from({ length: PIECES_AHEAD + 1 }, (_, ahead) => first + ahead);
          const lacking = wanted.find(
            (n) => n < count && !tried.has(n) && !holds(n * length + 0.001),
          );
          if (lacking === undefined) {
            // Until it is told of the end, a browser holds the last frames back.
            if (wanted.includes(count - 1) && source.readyState === "open") source.endOfStream();
            break;
          }
          tried.add(lacking);
          await append(lacking);
        }
      } catch (error) {
        if (!signal.aborted) this.onProblem(error.message);
      }
      isFilling = false;
    };

    await append(Math.min(Math.floor(time / length), count - 1));
    if (video.readyState === video.HAVE_NOTHING) await next(video, "loadedmetadata");
    for (const name of ["seeking", "timeupdate"]) video.addEventListener(name, fill, { signal });
    video.currentTime = time;
    fill();
  }
}
