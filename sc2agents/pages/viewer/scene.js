// Draws the game, in world units with y up. The sprites are those of sc2gym/sprites.py.

const VISIBLE = 2, MAIN_TONE = 1, LIGHT_TONE = 2, LONGEST_GLIDE = 4, MOST_PEAKS = 12, TRAIL = "#4c9ff566";
const rgb = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
const GROUND = look.ground.map((hex) => [...rgb(hex), 255]);
const HEAT = ["#5b2a9d", "#d9418c", "#fff1a8"];
const teamOf = (unit) => look.teams[unit.owner] ?? look.teams[NEUTRAL];

function blend(stops, share) {
  const at = clamp(share, 0, 0.999) * (stops.length - 1);
  const [low, high] = [stops[Math.floor(at)], stops[Math.floor(at) + 1]].map(rgb);
  return low.map((part, i) => part + (high[i] - part) * (at % 1));
}

const HEAT_COLOURS = Array.from({ length: facts.heatLevels + 1 }, (_, level) => {
  const share = level / facts.heatLevels;
  return [...blend(HEAT, share), 255 * Math.sqrt(share)];
});

function resize(canvas, width, height) {
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
}

// A canvas with one pixel for each value.
function bitmap(values, width, colourOf, canvas = document.createElement("canvas")) {
  resize(canvas, width, values.length / width);
  const image = new ImageData(canvas.width, canvas.height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let i = 0; i < values.length; i++) {
    if (i && values[i] === values[i - 1]) pixels[i] = pixels[i - 1];
    else image.data.set(colourOf(values[i]), 4 * i);
  }
  // The hint keeps these few pixels off the GPU, where making a canvas is slow.
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  return canvas;
}

// A blank 2D context with as many pixels as the canvas has on the display.
function blank(canvas) {
  resize(canvas, ...[canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio)));
  const pen = canvas.getContext("2d");
  pen.resetTransform();
  pen.clearRect(0, 0, canvas.width, canvas.height);
  return pen;
}

// Areas of the world are squares: {left, top, side}.
function cameraOf({ camera: [x, y] }) {
  return { left: x - look.cameraWidth / 2, top: y + look.cameraWidth / 2, side: look.cameraWidth };
}
const wholeMap = () => ({ left: 0, top: facts.map[0], side: Math.max(...facts.map) });

function wholeArena() {
  const [left, bottom, right, top] = facts.extent, side = Math.max(right - left, top - bottom) + 2;
  return { left: (left + right - side) / 2, top: (bottom + top + side) / 2, side };
}

// Where units are, `share` of the way to the next moment. One that jumped does not glide.
function glided(moment, next, share) {
  if (!share) return unitsOf(moment);
  const later = new Map(unitsOf(next).map((unit) => [unit.tag, unit]));
  return unitsOf(moment).map((unit) => {
    const to = later.get(unit.tag);
    if (!to || distance(to, unit) > LONGEST_GLIDE) return unit;
    return { ...unit, x: unit.x + (to.x - unit.x) * share, y: unit.y + (to.y - unit.y) * share };
  });
}

class Painter {
  constructor(canvas, view) {
    const scale = canvas.clientWidth / view.side;
    [this.pen, this.view] = [blank(canvas), view];
    this.pen.fillStyle = look.ground[0];
    this.pen.fillRect(0, 0, canvas.width, canvas.height);
    this.pen.scale(scale * devicePixelRatio, -scale * devicePixelRatio);
    this.pen.translate(-view.left, -view.top);
    this.pen.imageSmoothingEnabled = false;
    this.pen.lineWidth = this.line = 1.3 / scale;
  }

  image(image, { left, top, side }, opacity, height = side) {
    this.pen.save();
    this.pen.globalAlpha *= opacity;
    this.pen.scale(1, -1);
    this.pen.drawImage(image, left, -top, side, height);
    this.pen.restore();
  }

  circle(x, y, radius, paint, colour) {
    this.pen.beginPath();
    this.pen.arc(x, y, Math.abs(radius), 0, 2 * Math.PI);
    this.pen[`${paint}Style`] = colour;
    this.pen[paint]();
  }

  box(x, y, width, height, paint, colour) {
    this.pen[`${paint}Style`] = colour;
    this.pen[`${paint}Rect`](x, y, width, height);
  }

  path(points, colour) {
    this.pen.beginPath();
    for (const point of points) this.pen.lineTo(...point);
    this.pen.strokeStyle = colour;
    this.pen.stroke();
  }

  ground(moment, withGrid) {
    const [height, width] = facts.map, fog = moment.tracks.visibility;
    const colourOf = (value) => GROUND[Math.min(value, VISIBLE)];
    this.image(bitmap(fog, width, colourOf), { left: 0, top: height, side: width }, 1, height);
    const [left, bottom, right, top] = facts.arena;
    if (facts.isWide) this.box(left, bottom, right - left, top - bottom, "stroke", look.grid);
    if (!withGrid) return;
    this.pen.fillStyle = look.grid;
    fog.forEach((value, cell) => {
      if (value < VISIBLE) return;
      const x = cell % width, y = height - 1 - Math.floor(cell / width);
      if (x % 2 === 0) this.pen.fillRect(x, y, this.line, 1);
      if (y % 2 === 0) this.pen.fillRect(x, y, 1, this.line);
    });
  }

  heat(levels, area, opacity) {
    if (!levels || !$("heat").checked) return;
    // An undecided policy is warm everywhere, and should not hide the game.
    const warmth = levels.reduce((sum, level) => sum + level) / (levels.length * facts.heatLevels);
    const image = bitmap(levels, Math.sqrt(levels.length), (level) => HEAT_COLOURS[level]);
    this.image(image, area, opacity / (1 + 14 * warmth));
  }

  // A policy that points at a few units has its heat under them, so each such pixel gets a ring.
  peaks(levels, { left, top, side }) {
    if (!levels || !$("heat").checked) return;
    const cells = Math.sqrt(levels.length), warm = [];
    levels.forEach((level, cell) => level > facts.heatLevels / 5 && warm.push(cell));
    for (const cell of warm.length <= MOST_PEAKS ? warm : []) {
      const x = left + (side * ((cell % cells) + 0.5)) / cells, y = top - (side * (Math.floor(cell / cells) + 0.5)) / cells;
      const colour = `rgb(${HEAT_COLOURS[levels[cell]].slice(0, 3)})`;
      for (const extra of [0, 1]) this.circle(x, y, 0.7 + extra * this.line, "stroke", colour);
    }
  }

  trails(until) {
    for (const trail of facts.trails) this.path(trail.flatMap(([at, x, y]) => (at <= until ? [[x, y]] : [])), TRAIL);
  }

  body(unit) {
    const [parts, turns] = look.sprites[unit.type] ?? look.unknown;
    const angle = turns ? unit.facing : 0;
    const cos = unit.radius * Math.cos(angle), sin = unit.radius * Math.sin(angle);
    const paint = unit.build_progress < 1 ? "stroke" : "fill";
    if (unit.selected) this.circle(unit.x, unit.y, unit.radius + 2 * this.line, "stroke", look.good);
    for (const [outline, tone, tones] of parts) {
      this.pen.beginPath();
      for (const [a, b] of outline) this.pen.lineTo(unit.x + a * cos - b * sin, unit.y + a * sin + b * cos);
      this.pen.closePath();
      this.pen[`${paint}Style`] = (tones ?? teamOf(unit))[tone];
      this.pen[paint]();
    }
    const load = unit.carrying === 2 ? look.gas : look.teams[NEUTRAL];
    if (unit.carrying) this.circle(unit.x + cos, unit.y + sin, unit.radius / 2, "fill", load[MAIN_TONE]);
  }

  order({ x, y, radius, order, order_x: toX, order_y: toY }) {
    const start = (1.5 * radius) / Math.hypot(toX - x, toY - y);
    if (!(toX || toY) || start >= 1) return;
    const colour = look.orders[order] ?? look.move;
    this.path([[x + (toX - x) * start, y + (toY - y) * start], [toX, toY]], colour);
    this.circle(toX, toY, 1.5 * this.line, "fill", colour);
  }

  bars(unit) {
    const health = unit.hp / Math.max(unit.max_hp, 1);
    const bars = unit.order_progress ? [[unit.order_progress, look.ink]] : [];
    if (unit.build_progress < 1) bars.push([unit.build_progress, look.worrying]);
    else if (health < 1 && unit.owner !== NEUTRAL) {
      bars.push([health, health > 0.6 ? look.good : health > 0.3 ? look.worrying : look.bad]);
    }
    const isBuilding = unit.radius > 1, height = 2.5 * this.line;
    const half = unit.radius * (isBuilding ? 0.6 : 1.1);
    const top = isBuilding ? unit.y - 0.52 * unit.radius : unit.y + unit.radius + 2 * height;
    bars.forEach(([share, colour], row) => {
      const y = top - 1.5 * height * row;
      this.box(unit.x - half, y, 2 * half, -height, "fill", look.ground[0]);
      this.box(unit.x - half, y, 2 * half * share, -height, "fill", colour);
    });
  }

  // One point is a click, and two span a rectangle. A click beyond the view shows at its edge.
  clicks(points = [], { left, top, side }) {
    const { view } = this, within = (value, low) => clamp(value, low, low + view.side);
    const [first, second] = points.map(([x, y]) => [
      within(left + x * side, view.left),
      within(top - y * side, view.top - view.side),
    ]);
    if (second) this.box(...first, second[0] - first[0], second[1] - first[1], "stroke", look.ink);
    else if (first) for (const size of [3, 7]) this.circle(...first, size * this.line, "stroke", look.ink);
  }

  frame({ left, top, side }) {
    this.box(left, top, side, -side, "stroke", look.ink);
  }
}

const stageArea = ({ now }) => ($("whole").checked ? wholeArena() : cameraOf(now));
const areaOf = (layer, { acted }) => (layer.surface === "minimap" ? wholeMap() : cameraOf(acted));

function drawStage(view, units, overlay) {
  const painter = new Painter($("stage"), stageArea(view)), isWhole = $("whole").checked;
  const screen = cameraOf(view.acted), { tracks } = view.mind;
  // What belongs to the decision fades while the agent waits and the game moves on.
  const ofTheDecision = (draw) => {
    painter.pen.globalAlpha = view.isWaiting ? 0.4 : 1;
    draw();
    painter.pen.globalAlpha = 1;
  };
  painter.ground(view.now, true);
  painter.trails(view.moment);
  if (isWhole) ofTheDecision(() => painter.heat(tracks["heat/minimap"], wholeMap(), 0.7));
  // The heat lies on large things in full, and only tints small ones, which it would hide.
  for (const [isLarge, opacity] of [[true, 0.7], [false, 0.25]]) {
    for (const unit of units) if (unit.radius > 1 === isLarge) painter.body(unit);
    if (overlay && !isLarge) painter.image(overlay.canvas, areaOf(overlay, view), 0.75);
    ofTheDecision(() => painter.heat(tracks["heat/screen"], screen, opacity));
  }
  for (const unit of $("orders").checked ? units : []) painter.order(unit);
  for (const unit of units) painter.bars(unit);
  ofTheDecision(() => {
    if ($("objects").checked) drawBeliefs(painter, view);
    painter.peaks(tracks["heat/screen"], screen);
    for (const { clicks } of view.acted.calls) {
      painter.clicks(clicks.screen, screen);
      if (isWhole) painter.clicks(clicks.minimap, wholeMap());
    }
  });
  if (isWhole) painter.frame(cameraOf(view.now));
}

function drawMinimap({ now, acted, mind }) {
  const painter = new Painter($("minimap"), wholeMap());
  painter.ground(now, false);
  painter.heat(mind.tracks["heat/minimap"], wholeMap(), 0.7);
  for (const unit of unitsOf(now)) {
    const half = Math.max(unit.radius, 0.6);
    painter.box(unit.x - half, unit.y - half, 2 * half, 2 * half, "fill", teamOf(unit)[MAIN_TONE]);
  }
  painter.frame(cameraOf(now));
  for (const { clicks } of acted.calls) painter.clicks(clicks.minimap, wholeMap());
}
