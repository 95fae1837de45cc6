// The lists beside the map. Whatever comes from the service is set as text, never as markup.

/** A tag with no estimate for this long is shown as silent. */
export const SILENT_S = 3;
const MAX_ROWS = 100;
const FILTER_FROM = 10;
const MAX_NOTICES = 6;

/** @param {string} id */
export function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function nameOf(id) {
  return id || "tag";
}

/**
 * @param {string} kind
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function make(kind, className, ...children) {
  const made = document.createElement(kind);
  made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {Element} badge
 * @param {string} state
 */
export function setBadge(badge, state) {
  badge.className = `badge ${state}`;
  badge.textContent = state;
}

/** @param {number} seconds */
function duration(seconds) {
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

/**
 * Keeps the rows that are there, so that a click or the keyboard's focus is not lost.
 * @param {Scene} scene
 * @param {(id: string) => void} select
 */
export function showTags({ tags, selected }, select) {
  const [list, filter] = [element("tags"), /** @type {HTMLInputElement} */ (element("filter"))];
  filter.hidden = tags.size < FILTER_FROM && !filter.value;
  const found = [...tags.values()].filter((tag) => tag.id.toLowerCase().includes(filter.value.toLowerCase()));
  const shown = found.slice(0, MAX_ROWS);
  element("count").textContent = shown.length < tags.size ? `${shown.length} of ${tags.size}` : `${tags.size}`;
  while (list.children.length > shown.length) list.lastChild?.remove();
  while (list.children.length < shown.length) {
    const parts = ["dot", "name", "badge", "place"].map((className) => make("span", className));
    list.append(make("li", "", make("button", "", ...parts)));
  }
  list.querySelectorAll("button").forEach((button, index) => {
    const tag = shown[index];
    const [dot, name, badge, place] = button.querySelectorAll("span");
    const coordinates = [tag.x, tag.y, tag.z].flatMap((value) => (value === null ? [] : value.toFixed(2))).join(", ");
    const errorM = Math.sqrt(tag.covariance[0] + tag.covariance[1]);
    const motion = tag.age < SILENT_S ? `${Math.hypot(...tag.velocity).toFixed(1)} m/s` : `${duration(tag.age)} ago`;
    dot.style.background = tag.colour;
    name.textContent = nameOf(tag.id);
    place.textContent = `${coordinates} m · ± ${errorM.toFixed(2)} m · ${motion}`;
    setBadge(badge, tag.age < SILENT_S ? tag.status : "silent");
    button.ariaPressed = String(tag.id === selected);
    button.onclick = () => select(tag.id);
  });
}

/**
 * A section with nothing to show is hidden.
 * @param {string} id
 * @param {HTMLElement[]} rows
 */
function fill(id, rows) {
  element(id).replaceChildren(...rows);
  element(id).closest("section")?.toggleAttribute("hidden", rows.length === 0);
}

/** @param {Scene} scene */
export function showSite({ site, selected }) {
  const figure = (/** @type {number | null} */ value, /** @type {number} */ decimals, /** @type {string} */ unit) =>
    value === null ? "–" : value.toFixed(decimals) + unit;
  const links = Object.entries(site.links).map(([anchor, { range, rate, loss, blocked }]) => {
    const path = make("span", "");
    setBadge(path, rate === 0 ? "silent" : blocked > 0.5 ? "blocked" : "clear");
    const cells = [anchor, figure(range, 2, " m"), figure(rate, 1, " Hz"), figure(loss && 100 * loss, 0, "%"), path];
    return make("tr", "", ...cells.map((cell) => make("td", "", cell)));
  });
  element("selected").textContent = `of ${nameOf(selected ?? "")}`;
  fill("links", links);
  fill("faults", site.faults.map(({ part, cause }) => make("li", "", `${part}: ${cause}`)));
  fill("findings", site.findings.map(({ message }) => make("li", "", message)));
  const notices = site.notices.slice(0, MAX_NOTICES);
  fill("notices", notices.map(({ age, text }) => make("li", "", `${duration(age)} ago · ${text}`)));
}
