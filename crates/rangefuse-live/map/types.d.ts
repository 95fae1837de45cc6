/** What the service sends (see board.rs), in metres and seconds, and what the page adds. */

interface Point {
  x: number;
  y: number;
}

interface Marker extends Point {
  id: string;
  z: number | null;
  covariance: [number, number, number];
  velocity: [number, number];
  status: "tracking" | "coasting" | "lost";
  age: number;
  blocked: string[];
}

interface Tag extends Marker {
  colour: string;
  /** Where it is drawn, which glides towards where it is. */
  shown: Point;
  trail: Point[];
}

interface Link {
  range: number | null;
  rate: number | null;
  loss: number | null;
  blocked: number;
}

interface SiteState {
  anchors: (Point & { id: string })[];
  links: Record<string, Link>;
  findings: { message: string; anchors: string[] }[];
  notices: { age: number; text: string }[];
  faults: { part: string; cause: string }[];
  floor_plan: [number, number, number, number] | null;
}

interface Scene {
  tags: Map<string, Tag>;
  selected: string | null;
  site: SiteState;
  floorPlan: HTMLImageElement | null;
}
