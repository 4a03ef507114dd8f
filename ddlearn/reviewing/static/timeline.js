// One recording's activity, scores and events over time, on a canvas that zooms.

import { clamp, clock, element, look } from "./display.js";

const HEIGHTS = { ruler: 22, activity: 28, score: 46, found: 22, marked: 24, overview: 16 };
const TICKS = [
  0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400,
];
const SHORTEST_VIEW = 2; // seconds
const GRIP = 7; // pixels

const ROWS = {};
let HEIGHT = 0;
for (const [name, height] of Object.entries(HEIGHTS)) {
  ROWS[name] = { top: HEIGHT, height };
  HEIGHT += height;
}

export class Timeline {
  seconds = 1;
  start = 0;
  end = 1;
  #scene = { classes: {} };

  /** `on` has the callbacks seek(time), pick(item), select(start, end), trim(start, end, isFinal) and view(). */
  constructor(canvas, captions, on) {
    Object.assign(this, { canvas, on });
    canvas.style.height = `${HEIGHT}px`;
    for (const [name, height] of Object.entries(HEIGHTS)) {
      const caption = element("div", {}, ["ruler", "overview"].includes(name) ? "" : name);
      caption.style.height = `${height}px`;
      captions.append(caption);
    }
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.addEventListener("pointermove", (event) => {
      canvas.style.cursor = this.#edgeAt(event)
        ? "ew-resize"
        : this.#itemAt(event)
          ? "pointer"
          : "crosshair";
    });
    canvas.addEventListener("wheel", (event) => this.#scroll(event), { passive: false });
    new ResizeObserver(() => this.draw(this.#scene)).observe(canvas);
  }

  show(start, span) {
    span = clamp(span, Math.min(SHORTEST_VIEW, this.seconds), this.seconds);
    this.start = clamp(start, 0, this.seconds - span);
    this.end = this.start + span;
    this.on.view();
  }

  get span() {
    return this.end - this.start;
  }

  zoom(factor, around) {
    const span = clamp(this.span / factor, SHORTEST_VIEW, this.seconds);
    this.show(around - ((around - this.start) * span) / this.span, span);
  }

  /** `scene` has the server's `data`, and the classes, time and selection. */
  draw(scene) {
    this.#scene = scene;
    const { canvas } = this;
    [canvas.width, canvas.height] = [
      canvas.clientWidth * devicePixelRatio,
      HEIGHT * devicePixelRatio,
    ];
    const style = getComputedStyle(canvas);
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    this.pen = pen;
    this.ink = (colour, alpha = 1) => {
      pen.fillStyle = pen.strokeStyle = colour.startsWith("--")
        ? style.getPropertyValue(colour)
        : colour;
      pen.globalAlpha = alpha;
    };
    this.#drawRuler();
    if (scene.data) {
      this.#drawCurves(scene);
      this.#drawEvents(scene);
    }
    this.#drawMarkers(scene);
  }

  #x(time) {
    return ((time - this.start) / this.span) * this.canvas.clientWidth;
  }

  #timeAt(event) {
    const { left, width } = this.canvas.getBoundingClientRect();
    return clamp(this.start + ((event.clientX - left) / width) * this.span, 0, this.seconds);
  }

  /** Return a stretch's rectangle, wide enough to see and cut to the canvas. */
  #rectangle({ start, end }, top, height) {
    const [left, right] = [start, end].map((time) =>
      clamp(this.#x(time), -9, this.canvas.clientWidth + 9),
    );
    return [left, top, Math.max(right - left, 3), height];
  }

  #drawRuler() {
    const { pen, ink } = this;
    const width = this.canvas.clientWidth;
    const tick = TICKS.find((seconds) => (seconds / this.span) * width > 70) ?? TICKS.at(-1);
    for (let number = Math.ceil(this.start / tick); number * tick < this.end; number += 1) {
      const x = Math.round(this.#x(number * tick));
      ink("--line");
      pen.fillRect(x, 6, 1, ROWS.ruler.height - 6);
      ink("--faint");
      if (x < width - 44) pen.fillText(clock(number * tick, tick < 1 ? 1 : 0), x + 4, 12);
    }
    ink("--line");
    for (const { top } of Object.values(ROWS).slice(1)) pen.fillRect(0, top, width, 1);
  }

  #drawCurves({ data, classes }) {
    const { pen, ink } = this;
    const trace = (values, { top, height }) => {
      pen.beginPath();
      const y = (value) => top + height - value * (height - 4);
      const [first, last] = [0, values.length].map((bins) => this.#x(data.start + bins * data.bin));
      pen.moveTo(first, y(0));
      pen.lineTo(first, y(values[0]));
      values.forEach((value, bin) =>
        pen.lineTo(this.#x(data.start + (bin + 0.5) * data.bin), y(value)),
      );
      pen.lineTo(last, y(values.at(-1)));
      pen.lineTo(last, y(0));
    };
    ink("--activity");
    trace(data.activity, ROWS.activity);
    pen.fill();
    const { top, height } = ROWS.score;
    data.scores.forEach((values, column) => {
      const { colour } = look(classes, data.labels[column]);
      trace(values, ROWS.score);
      ink(colour, 0.25);
      pen.fill();
      ink(colour);
      pen.stroke();
    });
    if (data.scores.length) {
      ink("--faint", 0.7);
      for (let x = 0; x < this.canvas.clientWidth; x += 8)
        pen.fillRect(x, Math.round(top + height - data.threshold * (height - 4)), 4, 1);
    }
    ink("--faint");
    const note =
      data.refusal ??
      (!data.scores.length
        ? "No model has scored this yet"
        : data.scanned.includes(0) && "Still scanning…");
    if (note) pen.fillText(note, 6, top + 12);
  }

  /** Return the alarms and stretches with their rectangles, the uppermost last. Labels share a row in lanes. */
  #items() {
    const { data } = this.#scene;
    if (!data) return [];
    const laid = (items, { top, height }) => {
      const lanes = [...new Set(items.map((item) => item.label))].sort();
      const crossing =
        items.length > 300 ||
        items.some((a) =>
          items.some((b) => a.label !== b.label && a.start < b.end && b.start < a.end),
        );
      const lane = (height - 7) / (crossing ? lanes.length : 1);
      return items.map((item) => [
        item,
        this.#rectangle(item, top + 4 + crossing * lanes.indexOf(item.label) * lane, lane),
      ]);
    };
    const visible = data.stretches.filter((one) => one.start < this.end && this.start < one.end);
    const watched = visible
      .filter((one) => !one.label)
      .sort((a, b) => b.end - b.start - (a.end - a.start));
    return [
      ...watched.map((one) => [
        one,
        this.#rectangle(one, ROWS.marked.top + 1, ROWS.marked.height - 1),
      ]),
      ...laid(data.alarms, ROWS.found),
      ...laid(
        visible.filter((one) => one.label),
        ROWS.marked,
      ),
    ];
  }

  #drawEvents({ classes }) {
    const { pen, ink } = this;
    for (const [item, [x, y, width, height]] of this.#items()) {
      const isWatched = item.name && !item.label;
      const { name, colour } = look(classes, item.label);
      ink(isWatched ? "--watched" : colour, item.is_open === false ? 0.35 : 1);
      pen.beginPath();
      pen.roundRect(x, y, width, height, isWatched ? 0 : 3);
      pen.fill();
      ink(item.is_open === false ? "--text" : "#0b0d10");
      const fits = height > 12 && pen.measureText(name).width + 8 < width + Math.min(x, 0);
      if (fits && !isWatched) pen.fillText(name, Math.max(x, 0) + 4, y + height / 2 + 1);
    }
  }

  #drawMarkers({ selection, time }) {
    const { pen, ink } = this;
    const [top, bottom, width] = [ROWS.activity.top, ROWS.overview.top, this.canvas.clientWidth];
    if (selection?.end !== undefined) {
      const [x, , length] = this.#rectangle(selection, top, 0);
      ink("--accent", 0.14);
      pen.fillRect(x, top, length, bottom - top);
      ink("--accent");
      for (const edge of [x, x + length]) {
        pen.fillRect(edge - 0.5, top, 1, bottom - top);
        pen.fillRect(edge - 2.5, (top + bottom) / 2 - 9, 5, 18);
      }
    }
    ink("--text");
    pen.fillRect(this.#x(time) - 0.75, 4, 1.5, bottom - 4);
    ink("--line");
    pen.fillRect(0, bottom + 7, width, 3);
    ink("--faint");
    pen.fillRect(
      (this.start / this.seconds) * width,
      bottom + 6,
      Math.max((this.span / this.seconds) * width, 6),
      5,
    );
  }

  #itemAt({ offsetX, offsetY }) {
    const holds = ([, [x, y, width, height]]) =>
      x - 2 <= offsetX && offsetX <= x + width + 2 && y <= offsetY && offsetY <= y + height;
    return this.#items().findLast(holds)?.[0];
  }

  #edgeAt({ offsetX, offsetY }) {
    const { selection } = this.#scene;
    if (selection?.end === undefined || offsetY < ROWS.activity.top || offsetY > ROWS.overview.top)
      return undefined;
    const away = (edge) => Math.abs(this.#x(selection[edge]) - offsetX);
    return ["start", "end"].sort((a, b) => away(a) - away(b)).find((edge) => away(edge) < GRIP);
  }

  #press(down) {
    if (down.button) return;
    const { canvas, on } = this;
    const edge = this.#edgeAt(down);
    const anchor = edge
      ? this.#scene.selection[edge === "start" ? "end" : "start"]
      : this.#timeAt(down);
    const between = (event) => [anchor, this.#timeAt(event)].sort((a, b) => a - b);
    let isDrag = false;
    const follow = (event, isFinal) => {
      isDrag ||= Math.abs(event.clientX - down.clientX) > 3;
      if (down.offsetY > ROWS.overview.top) {
        this.show((event.offsetX / canvas.clientWidth) * this.seconds - this.span / 2, this.span);
      } else if (down.offsetY < ROWS.activity.top) {
        on.seek(this.#timeAt(event));
      } else if (isDrag) {
        (edge ? on.trim : on.select)(...between(event), isFinal);
        on.seek(this.#timeAt(event));
      } else if (isFinal) {
        const item = this.#itemAt(down);
        if (item) on.pick(item);
        else on.seek(this.#timeAt(event));
      }
    };
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = (event) => follow(event, false);
    canvas.onpointerup = (event) => follow(event, true);
    canvas.onlostpointercapture = () => (canvas.onpointermove = canvas.onpointerup = null);
    follow(down, false);
  }

  #scroll(event) {
    event.preventDefault();
    const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (isSideways)
      this.show(this.start + (event.deltaX / this.canvas.clientWidth) * this.span, this.span);
    else this.zoom(Math.exp(-event.deltaY / 300), this.#timeAt(event));
  }
}
