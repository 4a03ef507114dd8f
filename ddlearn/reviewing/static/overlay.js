// Boxes over the picture, and drawing one with the mouse or the keys.

import { clamp, element, painted } from "./display.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const NUDGE = 0.025; // of the frame
const LEAST = 0.015;

export class Overlay {
  size = [1, 1]; // the frame's width and height, in the file's pixels
  tool = null; // "box", "zone" or "ignore", while one is being drawn
  #draft = null; // x, y, width and height, as shares of the frame
  #shown = "";

  /** `on` has the callbacks drawn(tool, box), pick(name) and change(). */
  constructor(layer, on) {
    Object.assign(this, { layer, on });
    layer.onpointerdown = (event) => this.#press(event);
  }

  /** Start with a box in the middle, for the keys to move. A drag replaces it. */
  begin(tool) {
    this.tool = tool;
    this.#draft = tool && [0.35, 0.35, 0.3, 0.3];
    this.on.change();
  }

  /** Take a key while a box is being drawn, and return whether it was used. */
  takes({ key, shiftKey }) {
    if (!this.tool) return false;
    if (key === "Enter") this.#finish();
    else if (key === "Escape") this.begin(null);
    else if (key in ARROWS) {
      ARROWS[key].forEach((sign, axis) => {
        const [at, length] = [this.#draft[axis], this.#draft[axis + 2]];
        if (shiftKey) this.#draft[axis + 2] = clamp(length + sign * NUDGE, NUDGE, 1 - at);
        else this.#draft[axis] = clamp(at + sign * NUDGE, 0, 1 - length);
      });
      this.on.change();
    } else return false;
    return true;
  }

  /** Show boxes, each with its box, kind, colour and caption, and a zone's name. */
  draw(boxes) {
    const all = boxes.map((one) => ({
      ...one,
      box: one.box.map((value, at) => value / this.size[at % 2]),
    }));
    if (this.#draft)
      all.push({ box: this.#draft, kind: "draft", colour: "#fff", caption: this.tool });
    const shown = JSON.stringify(all);
    if (shown === this.#shown) return;
    this.#shown = shown;
    this.layer.replaceChildren(
      ...all.map(({ box, kind, colour, caption, name }) => {
        const tag = element("span", { className: "clipped" }, caption);
        if (name) tag.dataset.zone = name;
        const made = painted(element("div", { className: `box ${kind}` }, tag), colour);
        made.classList.toggle("high", box[1] < 0.06);
        made.classList.toggle("low", box[1] + box[3] > 0.94);
        ["left", "top", "width", "height"].forEach(
          (side, at) => (made.style[side] = `${100 * box[at]}%`),
        );
        return made;
      }),
    );
  }

  #press(down) {
    if (down.button) return;
    if (down.target.dataset.zone) return this.on.pick(down.target.dataset.zone);
    const { layer } = this;
    const { left, top, width, height } = layer.getBoundingClientRect();
    const place = (event) => [
      clamp((event.clientX - left) / width, 0, 1),
      clamp((event.clientY - top) / height, 0, 1),
    ];
    const [x, y] = place(down);
    this.tool ??= "box";
    this.#draft = [x, y, 0, 0];
    layer.setPointerCapture(down.pointerId);
    layer.onpointermove = (event) => {
      const [u, v] = place(event);
      this.#draft = [Math.min(x, u), Math.min(y, v), Math.abs(u - x), Math.abs(v - y)];
      this.on.change();
    };
    layer.onlostpointercapture = () => {
      layer.onpointermove = null;
      this.#finish();
    };
  }

  #finish() {
    const [tool, draft] = [this.tool, this.#draft];
    this.begin(null);
    if (tool && Math.min(draft[2], draft[3]) > LEAST) {
      this.on.drawn(
        tool,
        draft.map((share, at) => Math.round(share * this.size[at % 2])),
      );
    }
  }
}
