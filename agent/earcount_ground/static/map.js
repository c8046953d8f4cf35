// The trial as a map, in the colour-blind-safe viridis scale.
const VIRIDIS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];

function viridis(share) {
  const at = Math.min(Math.max(share, 0), 0.999) * (VIRIDIS.length - 1);
  const [low, high] = VIRIDIS.slice(Math.floor(at));
  return `rgb(${low.map((level, channel) => Math.round(level + (high[channel] - level) * (at % 1)))})`;
}

class TrialMap {
  layout = { ids: [], rings: [], origin: null, turn: 0 };
  plots = new Map();
  devices = [];
  selected = null;
  view = null; // null until the user moves it: the whole trial

  constructor(onSelect) {
    this.canvas = byId("map");
    this.onSelect = onSelect;
    byId("ramp").style.background = `linear-gradient(to right, ${VIRIDIS.map((colour) => `rgb(${colour})`)})`;
    byId("closer").onclick = () => this.move(0, 0, 1.6);
    byId("farther").onclick = () => this.move(0, 0, 1 / 1.6);
    byId("whole").onclick = () => { this.view = null; this.draw(); };
    let dragged = 0, from = null;
    this.canvas.onpointerdown = (event) => { [dragged, from] = [0, event]; };
    this.canvas.onpointermove = (event) => {
      if (!event.buttons || !from) return;
      const [right, down] = [event.clientX - from.clientX, event.clientY - from.clientY];
      if ((dragged += Math.hypot(right, down)) > 6) this.move(right, down, 1);
      from = event;
    };
    this.canvas.onclick = (event) => dragged <= 6 && this.select(this.plotAt(event.offsetX, event.offsetY));
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  select(id) {
    this.selected = id;
    this.onSelect(id);
    this.draw();
  }

  move(right, down, zoom) {
    const [x, y] = [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2];
    this.view = new DOMMatrix().translate(right, down).scale(zoom, zoom, 1, x, y).multiply(this.toScreen);
    this.draw();
  }

  metres([lon, lat]) {
    const { origin, scale } = this.layout;
    return [(lon - origin[0]) * scale[0], (lat - origin[1]) * scale[1]];
  }

  // Plots lie square to the screen, whichever way round fills it best.
  fitted(width, height) {
    const points = this.layout.rings.flat();
    const fits = (this.layout.origin ? [0, 1] : [0]).map((quarter) => {
      const degrees = (((this.layout.turn * 180) / Math.PI + 90 * quarter + 450) % 180) - 90;
      const turned = new DOMMatrix().scale(1, -1).rotate(-degrees);
      const box = [Infinity, Infinity, -Infinity, -Infinity];
      for (const [east, north] of points) {
        const [x, y] = [turned.a * east + turned.c * north, turned.b * east + turned.d * north];
        box.splice(0, 4, Math.min(box[0], x), Math.min(box[1], y), Math.max(box[2], x), Math.max(box[3], y));
      }
      const zoom = Math.min((width - 110) / (box[2] - box[0]), (height - 60) / (box[3] - box[1]), 140);
      const middle = new DOMMatrix().translate(width / 2, height / 2).scale(zoom);
      return [zoom, middle.translate(-(box[0] + box[2]) / 2, -(box[1] + box[3]) / 2).multiply(turned)];
    });
    return fits.sort((one, other) => other[0] - one[0])[0][1];
  }

  placed(points) {
    const { a, b, c, d, e, f } = this.toScreen;
    return points.map(([x, y]) => [a * x + c * y + e, b * x + d * y + f]);
  }

  trace(points) {
    const pen = this.canvas.getContext("2d");
    pen.beginPath();
    for (const point of points) pen.lineTo(...point);
    return pen;
  }

  plotAt(x, y) {
    const inside = (ring) => this.trace(this.placed(ring)).isPointInPath(x * devicePixelRatio, y * devicePixelRatio);
    return this.layout.ids[this.layout.rings.findIndex(inside)] ?? null;
  }

  // The scale spans the sound plots, less the few at either end.
  span() {
    const counted = [...this.plots.values()].filter((plot) => plot.ears_per_m2 != null);
    const sound = counted.some((plot) => !plot.redo) ? counted.filter((plot) => !plot.redo) : counted;
    const sorted = Float64Array.from(sound, (plot) => plot.ears_per_m2).sort();
    if (!sorted.length) return [300, 700];
    const cut = Math.floor(sorted.length / 50);
    const low = Math.floor(sorted[cut] / 50) * 50;
    return [low, Math.max(Math.ceil(sorted.at(-1 - cut) / 50) * 50, low + 100)];
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { textAlign: "center", textBaseline: "middle", font: "600 13px system-ui, sans-serif", lineJoin: "round" });
    const [low, high] = this.span();
    [byId("low").textContent, byId("high").textContent] = [low, `${high} ears/m²`];
    if (!this.layout.ids.length) return pen.fillText("No plots yet", width / 2, height / 2);
    if (this.fit?.layout !== this.layout || this.fit.size !== `${width} ${height}`) {
      this.fit = { layout: this.layout, size: `${width} ${height}`, matrix: this.fitted(width, height) };
    }
    this.toScreen = this.view ?? this.fit.matrix;
    if (this.layout.origin) for (const device of this.devices) this.drawTrack(device, 1);
    this.layout.ids.forEach((id, at) => this.drawPlot(id, this.placed(this.layout.rings[at]), low, high));
    if (!this.layout.origin) return;
    for (const device of this.devices) this.drawTrack(device, 0.25), this.drawDevice(pen, device);
    this.drawNorth(pen, height);
  }

  drawPlot(id, ring, low, high) {
    if (!ring.length) return;
    const plot = this.plots.get(id), [xs, ys] = [0, 1].map((axis) => ring.map((point) => point[axis]));
    const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    const size = Math.min(right - left, bottom - top), share = plot?.ears_per_m2 == null ? null : (plot.ears_per_m2 - low) / (high - low);
    const flagged = !isUnseen(plot) && plot.redo, labelled = right - left > 46 && bottom - top > 38, pen = this.trace(ring);
    pen.closePath();
    pen.fillStyle = share == null ? "white" : viridis(share);
    pen.fill();
    if (flagged && !labelled) pen.moveTo(left, top), pen.lineTo(right, bottom);
    if (flagged || isUnseen(plot) || id === this.selected) {
      pen.setLineDash(isUnseen(plot) && size > 12 && id !== this.selected ? [4, 3] : []);
      pen.strokeStyle = id === this.selected ? "#2563eb" : flagged ? "#e8590c" : "#7b877f";
      pen.lineWidth = flagged || id === this.selected ? Math.min(Math.max(size / 6, 1.5), 4) : Math.min(size / 12, 1.2);
      pen.stroke();
      pen.setLineDash([]);
    }
    if (!labelled) return;
    pen.fillStyle = share != null && share < 0.58 ? "white" : "#14201a";
    pen.fillText(id, (left + right) / 2, (top + bottom) / 2 - 9, right - left - 8);
    pen.fillText(`${shown(plot?.ears_per_m2)}${flagged ? " ⚠" : ""}`, (left + right) / 2, (top + bottom) / 2 + 9);
  }

  drawTrack(device, opacity) {
    const pen = this.trace(this.placed(device.path.map((point) => this.metres(point))));
    Object.assign(pen, { strokeStyle: `rgb(20 32 26 / ${opacity * 0.6})`, lineWidth: 1.5 }).stroke();
  }

  drawDevice(pen, device) {
    if (!device.live?.position) return;
    const [[x, y]] = this.placed([this.metres([device.live.position.lon, device.live.position.lat])]);
    pen.beginPath();
    pen.arc(x, y, 8, 0, 2 * Math.PI);
    Object.assign(pen, { fillStyle: device.online ? "#2563eb" : "#7b877f", strokeStyle: "white", lineWidth: 4 });
    pen.stroke();
    pen.fill();
    pen.fillStyle = "#14201a";
    pen.strokeText(device.name, x, y - 20);
    pen.fillText(device.name, x, y - 20);
  }

  drawNorth(pen, height) {
    pen.translate(26, height - 26);
    const turn = Math.atan2(this.toScreen.c, -this.toScreen.d);
    pen.rotate(turn);
    pen.fillStyle = "#55645b";
    this.trace([[0, -20], [5, -9], [-5, -9]]).fill();
    pen.rotate(-turn);
    pen.fillText("N", 0, 1);
  }
}
