// Names the values at a place: the one under the pointer, or else the one that was pinned.
// A place is {layer, across, down} in that layer's widths, {tag} of a unit, or {x, y} in the world.

const pointing = { hovered: null, pinned: null };
const OWNERS = ["nobody", "own", "ally", "neutral", "enemy"];
const pair = (x, y) => (x || y ? `(${x.toFixed(1)}, ${y.toFixed(1)})` : "");
const steps = (count) => `${number(count)} step${count === 1 ? "" : "s"}`;
// By name, the words for a unit's or an object's value. What is 0 or missing gets none.
const VALUES = {
  owner: ({ owner }) => owner && OWNERS[owner],
  place: ({ x, y }) => pair(x, y),
  "hit points": ({ hp, max_hp: most }) => hp && `${Math.ceil(hp)}${most ? ` of ${Math.round(most)}` : ""}`,
  selected: ({ selected }) => selected && "yes",
  built: ({ build_progress: share }) => share < 1 && `${Math.floor(100 * share)}%`,
  order: ({ order, order_count: count }) => (order ? look.abilities[order] ?? `ability ${order}` : count && "busy"),
  "orders after it": ({ order_count: count }) => count > 1 && number(count - 1),
  "aimed at": ({ order_x: x, order_y: y }) => pair(x, y),
  "order done": ({ order_progress: share }) => share && `${Math.floor(100 * share)}%`,
  "ordered": ({ order, order_age: age }) => order && age && `${steps(age)} ago`,
  "target's id": ({ order_target: id }) => id && number(id),
  facing: ({ facing }) => facing && `${Math.round((facing * 180) / Math.PI)}°`,
  velocity: ({ velocity_x: x, velocity_y: y }) => pair(x, y),
  carrying: ({ carrying }) => ["", "minerals", "gas"][carrying],
  "unseen for": ({ unseen }) => unseen && steps(unseen),
  unexplored: ({ unexplored }) => unexplored && `${Math.round(100 * unexplored)}%`,
  ...Object.fromEntries(
    ["resources", "harvesters", "cooldown", "damage", "recent_damage", "id"].map((name) => [
      name.replace("_", " "),
      (thing) => thing[name] && number(thing[name]),
    ]),
  ),
};

function placeOnStage(view, across, down) {
  const { left, top, side } = stageArea(view), x = left + across * side, y = top - down * side;
  const layer = state.overlay, area = layer && areaOf(layer, view);
  const [right, below] = layer ? [(x - area.left) / area.side, (area.top - y) / area.side] : [-1];
  return [right, below].every((share) => share >= 0 && share < 1) ? { layer, across: right, down: below } : { x, y };
}

// Where a place is at this moment, and what is there.
function lookAt(place, view) {
  const units = unitsOf(view.now), { layer } = place;
  let spot = place.tag === undefined ? place : units.find(({ tag }) => tag === place.tag);
  if (!spot) return {};
  if (layer) {
    const pixel = [place.across, place.down].map((share) => clamp(Math.floor(share * layer.side), 0, layer.side - 1));
    const { left, top, side } = areaOf(layer, view), size = side / layer.side;
    spot = { x: left + (pixel[0] + 0.5) * size, y: top - (pixel[1] + 0.5) * size, pixel, size };
  }
  if (!facts.map) return { spot };
  // A finger's reach is a share of the stage, whatever it shows.
  const reach = (thing) => (isRegion(thing) ? thing.radius * REGION_SCALE : thing.radius) + stageArea(view).side / 40;
  const { objects } = beliefsOf(view), shown = $("objects").checked ? objects : [];
  const near = [...units, ...shown].filter((thing) => distance(thing, spot) < reach(thing));
  const gap = (thing) => distance(thing, spot) + thing.radius / 4; // the small lie on the large
  const found = place.tag === undefined ? near.sort((a, b) => gap(a) - gap(b))[0] : spot;
  const object = shown.includes(found) ? found : found && objects.find(({ unit }) => unit?.tag === found.tag);
  return { spot, object, unit: units.find(({ tag }) => tag === (object?.unit ?? found)?.tag) };
}

function pin(place, view) {
  const { unit } = place && !place.layer ? lookAt(place, view) : {};
  pointing.pinned = unit ? { tag: unit.tag } : place;
}

function fillTable(table, object, unit, isWaiting) {
  const things = [object, unit].filter(Boolean);
  const row = (cells, isWrong) => {
    const line = element("tr", table, "", isWrong ? "wrong" : "");
    for (const text of cells) element("td", line, text || "–");
  };
  const missing = facts.list && !object ? ", not in its list" : object?.isPhantom ? ", which is not there" : "";
  element("caption", table, nameOf(things[0]) + missing, missing && "wrong");
  if (things.length > 1) row([" ", "believed", isWaiting ? "now" : "true"]);
  if (things.length > 1 && object.type !== unit.type) row(["type", ...things.map(nameOf)]);
  for (const [name, wordsFor] of Object.entries(VALUES)) {
    const texts = things.map(wordsFor);
    if (texts.some(Boolean)) row([name, ...texts], object?.mistakes.includes(name));
  }
}

// The words lie on the stage, which never scrolls away, on the side that leaves the place in sight.
function showPointed(view) {
  const place = pointing.hovered?.(view) ?? pointing.pinned, tip = $("tip");
  const { spot, object, unit } = place ? lookAt(place, view) : {};
  for (const layer of layers) {
    layer.mark.hidden = !spot?.pixel || layer.surface !== place.layer.surface;
    const [left, top] = (spot?.pixel ?? []).map((at) => `${(100 * (at + 0.5)) / place.layer.side}%`);
    Object.assign(layer.mark.style, { left, top });
  }
  $("pixel").textContent = spot?.pixel ? describePixel(place.layer, view.mind, ...spot.pixel) : "";
  $("values").replaceChildren();
  if (object || unit) fillTable($("values"), object, unit, view.isWaiting);
  else if (place && place === pointing.pinned && !spot?.pixel) element("caption", $("values"), spot ? "Nothing here" : "Out of sight");
  tip.hidden = !$("pixel").textContent && !$("values").firstChild;
  $("unpin").hidden = place !== pointing.pinned;
  $("mark").hidden = !facts.map || !spot || tip.hidden;
  if ($("mark").hidden) return;
  const { left, top, side } = stageArea(view), across = (spot.x - left) / side, down = (top - spot.y) / side;
  Object.assign($("mark").style, { left: `${100 * clamp(across, 0, 1)}%`, top: `${100 * clamp(down, 0, 1)}%` });
  tip.classList.toggle("right", across < 0.5);
  tip.classList.toggle("low", down < 0.5);
}
