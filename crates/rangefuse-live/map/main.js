// Keeps the scene in step with the service, and the map and the panel in step with the scene.

import { Painter } from "./draw.js";
import { element, setBadge, showSite, showTags } from "./panel.js";
import { View, distance } from "./view.js";

const COLOURS = ["#2f81f7", "#f0883e", "#1fb886", "#a371f7", "#e3b008", "#17b3cf", "#e066b0", "#7fae2c"];
/** At ten frames a second. */
const TRAIL_POINTS = 200;
const GLIDE_MS = 80;
const POLL_MS = 1000;
const REACH_PX = 24;

/** @type {Scene} */
const scene = {
  tags: new Map(),
  selected: null,
  site: { anchors: [], links: {}, findings: [], notices: [], faults: [], floor_plan: null },
  floorPlan: null,
};
const view = new View(/** @type {HTMLCanvasElement} */ (element("map")), selectNearest);
const painter = new Painter(view);
let tagsSeen = 0;

/** @param {string} id */
function select(id) {
  scene.selected = id;
  scene.site.links = {};
  void fetchSite();
}

/** @param {Point} screen */
function selectNearest(screen) {
  const away = (/** @type {Tag} */ tag) => distance(view.toScreen(tag.shown), screen);
  const [nearest] = [...scene.tags.values()].filter((tag) => away(tag) < REACH_PX).sort((a, b) => away(a) - away(b));
  if (nearest) select(nearest.id);
}

/** @param {Marker[]} markers */
function takeFrame(markers) {
  const before = scene.tags;
  scene.tags = new Map();
  for (const marker of markers) {
    const place = { x: marker.x, y: marker.y };
    const known = before.get(marker.id) ?? { colour: COLOURS[tagsSeen++ % COLOURS.length], shown: place, trail: [] };
    const trail = marker.status === "lost" ? [] : [...known.trail.slice(1 - TRAIL_POINTS), place];
    scene.tags.set(marker.id, { ...known, ...marker, trail });
  }
  if (markers.length > 0 && (scene.selected === null || !scene.tags.has(scene.selected))) select(markers[0].id);
  showTags(scene, select);
}

function connect() {
  const socket = new WebSocket(new URL("ws/map", location.href).href.replace(/^http/, "ws"));
  socket.onopen = () => setBadge(element("connection"), "live");
  socket.onmessage = (event) => takeFrame(JSON.parse(event.data));
  socket.onclose = () => {
    setBadge(element("connection"), "offline");
    takeFrame([]);
    setTimeout(connect, POLL_MS);
  };
}

async function fetchSite() {
  const query = scene.selected === null ? "" : `?tag=${encodeURIComponent(scene.selected)}`;
  // The socket's badge already shows that the service is gone.
  const response = await fetch(`api/state${query}`).catch(() => null);
  if (!response?.ok) return;
  scene.site = await response.json();
  if (scene.site.floor_plan) scene.floorPlan ??= Object.assign(new Image(), { src: "floor-plan" });
  showSite(scene);
}

/**
 * @param {number} now
 * @param {number} previous
 */
function animate(now, previous) {
  const share = 1 - Math.exp((previous - now) / GLIDE_MS);
  for (const tag of scene.tags.values()) {
    const { x, y } = tag.shown;
    tag.shown = { x: x + share * (tag.x - x), y: y + share * (tag.y - y) };
  }
  if (view.isFitting) {
    const { anchors, floor_plan: plan } = scene.site;
    view.fit(plan ? [...anchors, { x: plan[0], y: plan[1] }, { x: plan[2], y: plan[3] }] : anchors);
  }
  painter.paint(scene);
  requestAnimationFrame((next) => animate(next, now));
}

element("fit").onclick = () => (view.isFitting = true);
connect();
void fetchSite();
setInterval(fetchSite, POLL_MS);
requestAnimationFrame((now) => animate(now, now));
