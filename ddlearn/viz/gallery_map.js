// A scatter plot of every clip, on which the user points, clicks and drags a box.

class ClipMap {
  constructor(canvas, { x, y }, { colourOf, onPoint, onSelect }) {
    Object.assign(this, { canvas, x, y, colourOf, selected: new Set(), start: null });
    this.dots = document.createElement("canvas"); // drawn once, so a moving box costs little
    this.radius = Math.max(1, Math.min(4.5, 55 / Math.sqrt(x.length)));
    const at = (event) => [event.offsetX, event.offsetY];
    canvas.onpointerdown = (event) => {
      this.start = at(event);
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (this.start) this.show(at(event));
      else this.nearest(at(event)).forEach(onPoint);
    };
    canvas.onpointerup = (event) => {
      if (!this.start) return;
      const [start, end] = [this.start, at(event)];
      const isClick = Math.hypot(start[0] - end[0], start[1] - end[1]) < 5;
      this.start = null;
      onSelect(isClick ? this.nearest(end) : this.inside(start, end));
    };
    new ResizeObserver(() => this.draw(this.selected)).observe(canvas);
  }

  // Coordinates arrive as whole numbers from 0 to 1000.
  place(clip) {
    const scale = (this.side - 24) / 1000;
    return [12 + scale * this.x[clip], 12 + scale * this.y[clip]];
  }

  nearest([x, y]) {
    let [found, least] = [[], 12];
    for (const clip of this.x.keys()) {
      const [px, py] = this.place(clip);
      const distance = Math.hypot(px - x, py - y);
      if (distance < least) [found, least] = [[clip], distance];
    }
    return found;
  }

  inside([x0, y0], [x1, y1]) {
    return [...this.x.keys()].filter((clip) => {
      const [x, y] = this.place(clip);
      return (x - x0) * (x - x1) <= 0 && (y - y0) * (y - y1) <= 0;
    });
  }

  draw(selected) {
    this.selected = selected;
    this.side = this.canvas.clientWidth;
    this.ink = getComputedStyle(this.canvas).color;
    this.dots.width = this.dots.height = Math.max(1, this.side * devicePixelRatio);
    const pen = this.dots.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const dot = (clip, radius, colour) => {
      pen.fillStyle = colour;
      pen.beginPath();
      pen.arc(...this.place(clip), radius, 0, 2 * Math.PI);
      pen.fill();
    };
    pen.globalAlpha = selected.size ? 0.5 : 0.9;
    for (const clip of this.x.keys()) dot(clip, this.radius, this.colourOf(clip));
    pen.globalAlpha = 1;
    const radius = selected.size > 50 ? this.radius : 4;
    for (const clip of selected) dot(clip, radius + 1.2, this.ink);
    for (const clip of selected) dot(clip, radius, this.colourOf(clip));
    this.show();
  }

  show(corner) {
    this.canvas.width = this.canvas.height = this.dots.width;
    const pen = this.canvas.getContext("2d");
    pen.drawImage(this.dots, 0, 0);
    if (!corner) return;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.strokeStyle = this.ink;
    pen.strokeRect(...this.start, corner[0] - this.start[0], corner[1] - this.start[1]);
  }
}
