// Draws the scene on the canvas.

import { SILENT_S, nameOf } from "./panel.js";

/** The radius, in standard deviations, that holds 95% of a two-dimensional Gaussian. */
const ELLIPSE_SIGMAS = 2.448;
/** With more tags than this, only the selected one has a name, a trail and links. */
const CROWD = 40;

export class Painter {
  /** @param {import("./view.js").View} view */
  constructor(view) {
    this.view = view;
    this.pen = /** @type {CanvasRenderingContext2D} */ (view.canvas.getContext("2d"));
    this.style = getComputedStyle(view.canvas);
  }

  /** @param {Scene} scene */
  paint(scene) {
    const { canvas } = this.view;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.lineJoin = this.pen.lineCap = "round";
    this.pen.textAlign = "center";
    this.grid();
    this.floorPlan(scene);
    const tags = [...scene.tags.values()];
    const detailed = tags.filter((tag) => tags.length <= CROWD || tag.id === scene.selected);
    for (const tag of detailed) {
      this.links(tag, scene);
      this.trail(tag);
    }
    this.anchors(scene.site);
    for (const tag of tags) this.tag(tag, tag.id === scene.selected, tags.length <= CROWD ? 6 : 3.5);
    for (const tag of detailed) this.label(nameOf(tag.id), this.view.toScreen(tag.shown), -17, "--text", 600);
  }

  /** @param {string} variable */
  colour(variable) {
    return this.style.getPropertyValue(variable);
  }

  /**
   * @param {Point[]} points on the screen
   * @param {string} colour
   * @param {{ width?: number, alpha?: number, dashes?: number[] }} style
   */
  line(points, colour, { width = 1, alpha = 1, dashes = [] } = {}) {
    const { pen } = this;
    Object.assign(pen, { strokeStyle: colour, lineWidth: width, globalAlpha: alpha });
    pen.setLineDash(dashes);
    pen.beginPath();
    for (const { x, y } of points) pen.lineTo(x, y);
    pen.stroke();
    pen.setLineDash([]);
    pen.globalAlpha = 1;
  }

  /**
   * @param {string} text
   * @param {Point} at
   * @param {number} belowPx
   * @param {string} variable
   * @param {number} weight
   */
  label(text, at, belowPx, variable, weight = 400) {
    const { pen } = this;
    const font = `${weight} 12px ${this.style.fontFamily}`;
    Object.assign(pen, { font, fillStyle: this.colour(variable), strokeStyle: this.colour("--ground"), lineWidth: 4 });
    const short = text.length > 32 ? `${text.slice(0, 31)}…` : text;
    pen.strokeText(short, at.x, at.y + belowPx);
    pen.fillText(short, at.x, at.y + belowPx);
  }

  grid() {
    const { view } = this;
    const [width, height] = [view.canvas.clientWidth, view.canvas.clientHeight];
    const leastM = 48 / view.pixelsPerMetre;
    const decade = 10 ** Math.floor(Math.log10(leastM));
    const stepM = decade * ([1, 2, 5].find((factor) => factor * decade >= leastM) ?? 10);
    const stepPx = stepM * view.pixelsPerMetre;
    const [origin, colour] = [view.toScreen({ x: 0, y: 0 }), this.colour("--line")];
    const style = { alpha: 0.7 };
    for (let x = origin.x % stepPx; x < width; x += stepPx) this.line([{ x, y: 0 }, { x, y: height }], colour, style);
    for (let y = origin.y % stepPx; y < height; y += stepPx) this.line([{ x: 0, y }, { x: width, y }], colour, style);
    const y = height - 16;
    this.line([{ x: 16, y }, { x: 16 + stepPx, y }], this.colour("--faint"), { width: 2 });
    this.label(`${Number(stepM.toPrecision(1))} m`, { x: 16 + stepPx / 2, y }, -7, "--faint");
  }

  /** @param {Scene} scene */
  floorPlan({ site, floorPlan }) {
    if (!site.floor_plan || !floorPlan?.naturalWidth) return;
    const [left, bottom, right, top] = site.floor_plan;
    const [from, to] = [this.view.toScreen({ x: left, y: top }), this.view.toScreen({ x: right, y: bottom })];
    this.pen.globalAlpha = 0.6;
    this.pen.drawImage(floorPlan, from.x, from.y, to.x - from.x, to.y - from.y);
    this.pen.globalAlpha = 1;
  }

  /**
   * @param {Tag} tag
   * @param {Scene} scene
   */
  links(tag, { site, selected }) {
    if (tag.age >= SILENT_S) return;
    const isSelected = tag.id === selected;
    for (const anchor of site.anchors) {
      const ends = () => [this.view.toScreen(anchor), this.view.toScreen(tag.shown)];
      if (tag.blocked.includes(anchor.id)) {
        this.line(ends(), this.colour("--bad"), { width: 1.5, alpha: isSelected ? 0.95 : 0.3, dashes: [5, 6] });
      } else if (isSelected && site.links[anchor.id]?.rate) {
        this.line(ends(), tag.colour, { alpha: 0.4 });
      }
    }
  }

  /** @param {Tag} tag */
  trail(tag) {
    const points = [...tag.trail.slice(0, -1), tag.shown].map((point) => this.view.toScreen(point));
    // Each stroke covers less of the trail, so that it fades towards its tail.
    for (let part = 0; part < 8; part++) {
      this.line(points.slice(Math.floor((points.length * part) / 8)), tag.colour, { width: 3, alpha: 0.18 });
    }
  }

  /** @param {SiteState} site */
  anchors(site) {
    const suspects = new Set(site.findings.flatMap((finding) => finding.anchors));
    for (const anchor of site.anchors) {
      const { x, y } = this.view.toScreen(anchor);
      const isSuspect = suspects.has(anchor.id);
      this.pen.fillStyle = this.colour(isSuspect ? "--warn" : "--text");
      this.pen.fill(new Path2D(`M${x} ${y - 7}l7 7l-7 7l-7 -7z`));
      this.label(anchor.id, { x, y }, 21, isSuspect ? "--warn" : "--faint");
    }
  }

  /**
   * @param {Tag} tag
   * @param {boolean} isSelected
   * @param {number} radiusPx
   */
  tag(tag, isSelected, radiusPx) {
    const { pen } = this;
    const { x, y } = this.view.toScreen(tag.shown);
    const [varX, varY, covXY] = tag.covariance;
    const [mean, spread] = [(varX + varY) / 2, Math.hypot((varX - varY) / 2, covXY)];
    const axisPx = (/** @type {number} */ variance) =>
      ELLIPSE_SIGMAS * Math.sqrt(Math.max(variance, 0)) * this.view.pixelsPerMetre;
    const isSure = tag.status === "tracking" && tag.age < SILENT_S;
    Object.assign(pen, { fillStyle: tag.colour, strokeStyle: tag.colour, lineWidth: 1, globalAlpha: 0.16 });
    pen.beginPath();
    // The screen's y points down, so angles change sign.
    pen.ellipse(x, y, axisPx(mean + spread), axisPx(mean - spread), -Math.atan2(2 * covXY, varX - varY) / 2, 0, 7);
    if (tag.status !== "lost") pen.fill();
    pen.globalAlpha = 0.6;
    pen.stroke();

    const [fillStyle, strokeStyle] = isSure ? [tag.colour, this.colour("--panel")] : [this.colour("--panel"), tag.colour];
    Object.assign(pen, { fillStyle, strokeStyle, lineWidth: 1.5, globalAlpha: 1 });
    if (isSelected) pen.strokeStyle = this.colour("--text");
    pen.beginPath();
    pen.arc(x, y, radiusPx, 0, 7);
    pen.fill();
    pen.stroke();
  }
}
