// The objects or the unit list that the agent acted on, set against the units that were in sight.

// In world units. A pixel of the minimap is one or two of them wide.
const FARTHEST_PAIR = 2, MISPLACED = 1, WRONG_HEALTH = 1.5;
const REGION_SCALE = 0.2; // regions tile the map, and at their full size would cover it
const isRegion = (thing) => thing.type === look.region;

// Each object with its `unit` and `mistakes`, or else `isPhantom`; and the units that no object stands for.
function beliefsOf({ mind, acted }) {
  if (!facts.list || mind.beliefs) return mind.beliefs ?? { objects: [], missed: [] };
  const { columns } = facts.list, rows = mind.tracks.list.length / columns.length, units = unitsOf(acted);
  const objects = Array.from({ length: rows }, (_, row) =>
    Object.fromEntries(columns.map((name, column) => [name, mind.tracks.list[column * rows + row]])),
  ).filter(({ type }) => type);
  const pairs = [], paired = new Set();
  for (const object of objects) {
    for (const unit of units) {
      const isAlike = object.owner === unit.owner && (object.type === unit.type || object.type === look.dot);
      if (isAlike && distance(object, unit) < FARTHEST_PAIR) pairs.push([distance(object, unit), object, unit]);
    }
  }
  for (const [, object, unit] of pairs.sort(([a], [b]) => a - b)) {
    if (!object.unit && !paired.has(unit)) paired.add((object.unit = unit));
  }
  for (const object of objects) {
    object.mistakes = object.unit ? mistakesOf(object, object.unit) : [];
    // What it remembers in the fog cannot be checked: a recording holds only the units in sight.
    object.isPhantom = !object.unit && !object.unseen && !isRegion(object);
  }
  return (mind.beliefs = { objects, missed: units.filter((unit) => !paired.has(unit)), isFull: objects.length === rows });
}

// The names of the values that are wrong. A 0 is no claim: the layers did not tell.
function mistakesOf(object, unit) {
  const isWrong = {
    place: distance(object, unit) > MISPLACED,
    "hit points": unit.owner !== NEUTRAL && object.hp && Math.abs(object.hp - unit.hp) > WRONG_HEALTH,
    selected: object.selected !== unit.selected,
  };
  return Object.keys(isWrong).filter((name) => isWrong[name]);
}

// Such as "1 Marine, 2 dots and 15 regions".
function counted(things) {
  const counts = new Map();
  for (const name of things.toSorted((a, b) => a.type - b.type).map(nameOf)) counts.set(name, (counts.get(name) ?? 0) + 1);
  const ending = (name, count) => (count === 1 || name.endsWith("s") ? "" : name.endsWith("ch") ? "es" : "s");
  const parts = [...counts].map(([name, count]) => `${count} ${name}${ending(name, count)}`);
  return new Intl.ListFormat("en-GB").format(parts);
}

function showBeliefs(view) {
  const { objects, missed, isFull } = beliefsOf(view);
  const faults = [
    ["Missed", missed],
    ["Not there", objects.filter(({ isPhantom }) => isPhantom)],
    ["Misread", objects.filter(({ mistakes }) => mistakes.length)],
  ].filter(([, things]) => things.length);
  $("believed").textContent = `${counted(objects) || "Nothing"}${isFull ? ", which fill the list" : ""}`;
  $("mistakes").textContent = faults.map(([fault, things]) => `${fault}: ${counted(things)}.`).join(" ");
}

// Corners mark units, diamonds dots and discs regions. They stay where the agent last saw them.
function drawBeliefs(painter, view) {
  const { pen, line } = painter, { objects, missed } = beliefsOf(view);
  const dashed = (isDashed) => pen.setLineDash(isDashed ? [3 * line, 2 * line] : []);
  for (const object of objects) {
    const { x, y, radius, unit } = object, half = Math.max(radius, 0.4) + 2 * line;
    const isWrong = object.isPhantom || object.mistakes.length;
    const colour = isWrong ? look.worrying : teamOf(object)[LIGHT_TONE];
    dashed(object.unseen && !isRegion(object));
    if (isRegion(object)) {
      painter.circle(x, y, half * REGION_SCALE, "fill", `rgb(199 146 234 / ${0.08 + 0.3 * object.unexplored})`);
      painter.circle(x, y, half * REGION_SCALE, "stroke", "#c792ea");
    } else if (object.type === look.dot) {
      painter.path([[x - half, y], [x, y + half], [x + half, y], [x, y - half], [x - half, y]], colour);
    } else {
      const arm = object.unseen ? half : Math.min(half / 2, 0.5);
      for (const [right, up] of [[1, 1], [1, -1], [-1, 1], [-1, -1]]) {
        const [cornerX, cornerY] = [x + right * half, y + up * half];
        painter.path([[cornerX - right * arm, cornerY], [cornerX, cornerY], [cornerX, cornerY - up * arm]], colour);
      }
    }
    for (const rise of object.isPhantom ? [-half, half] : []) painter.path([[x - half, y - rise], [x + half, y + rise]], colour);
    if (object.mistakes.includes("place")) painter.path([[x, y], [unit.x, unit.y]], colour);
  }
  dashed(true);
  for (const unit of missed) painter.circle(unit.x, unit.y, unit.radius + 5 * line, "stroke", look.worrying);
  dashed(false);
}
