// Which part of the site the canvas shows, and how dragging, scrolling and pinching change it.

const MARGIN_PX = 52;
const CLICK_PX = 5;

export class View {
  centre = { x: 0, y: 0 };
  pixelsPerMetre = 40;
  /** Until the user moves it, the view follows the site. */
  isFitting = true;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {(at: Point) => void} onClick
   */
  constructor(canvas, onClick) {
    this.canvas = canvas;
    /** @type {Map<number, Point>} */
    const pointers = new Map();
    let movedPx = 0;
    const placeOf = (/** @type {MouseEvent} */ event) => ({ x: event.offsetX, y: event.offsetY });

    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, placeOf(event));
      movedPx = 0;
    });
    canvas.addEventListener("pointermove", (event) => {
      const from = pointers.get(event.pointerId);
      if (!from) return;
      const to = placeOf(event);
      const other = [...pointers.values()].find((point) => point !== from);
      pointers.set(event.pointerId, to);
      movedPx += distance(from, to);
      if (movedPx < CLICK_PX) return;
      if (other) this.move(other, other, distance(to, other) / Math.max(distance(from, other), 1));
      else this.move(from, to, 1);
    });
    canvas.addEventListener("lostpointercapture", (event) => pointers.delete(event.pointerId));
    canvas.addEventListener("click", (event) => movedPx < CLICK_PX && onClick(placeOf(event)));
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.move(placeOf(event), placeOf(event), Math.exp(-event.deltaY / 500));
    });
  }

  /** @param {Point} site */
  toScreen(site) {
    return {
      x: this.canvas.clientWidth / 2 + (site.x - this.centre.x) * this.pixelsPerMetre,
      y: this.canvas.clientHeight / 2 - (site.y - this.centre.y) * this.pixelsPerMetre,
    };
  }

  /** @param {Point} screen */
  toSite(screen) {
    return {
      x: this.centre.x + (screen.x - this.canvas.clientWidth / 2) / this.pixelsPerMetre,
      y: this.centre.y - (screen.y - this.canvas.clientHeight / 2) / this.pixelsPerMetre,
    };
  }

  /**
   * Zooms by `factor`, and brings what lay under `from` to `to`.
   * @param {Point} from
   * @param {Point} to
   * @param {number} factor
   */
  move(from, to, factor) {
    const held = this.toSite(from);
    this.pixelsPerMetre = Math.min(Math.max(this.pixelsPerMetre * factor, 0.01), 2000);
    const now = this.toSite(to);
    this.centre = { x: this.centre.x + held.x - now.x, y: this.centre.y + held.y - now.y };
    this.isFitting = false;
  }

  /** @param {Point[]} points */
  fit(points) {
    if (points.length === 0) return;
    const [xs, ys] = [points.map((point) => point.x), points.map((point) => point.y)];
    const [left, right, bottom, top] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    const scale = (/** @type {number} */ pixels, /** @type {number} */ metres) =>
      Math.max(pixels - 2 * Math.min(MARGIN_PX, pixels / 16), 1) / Math.max(metres, 2);
    this.centre = { x: (left + right) / 2, y: (bottom + top) / 2 };
    this.pixelsPerMetre = Math.min(
      scale(this.canvas.clientWidth, right - left),
      scale(this.canvas.clientHeight - MARGIN_PX, top - bottom),
    );
  }
}

/**
 * @param {Point} a
 * @param {Point} b
 */
export function distance(a, b) {
  return Math.hypot(a.x - b.x, a.y - b.y);
}
