// Everything around the game: the decision, the agent's inputs and the chart over time.

const BLACK = [0, 0, 0, 255];
const CATEGORIES = ["#f2c94c", "#4c9ff5", "#f2793a", "#6ee07a", "#c792ea", "#45d3dc", "#ff7eb6", "#eef2f6"];
const AMOUNTS = ["#25305c", "#2f8f9d", "#f4f7c5"];
const CHART_LEFT = 100, REFUSAL_LANE = 13, CHART_RIGHT = 12;
const scores = [0];
for (const reward of facts.rewards ?? []) scores.push(scores.at(-1) + reward);

function element(tag, parent, text = "") {
  return Object.assign(parent.appendChild(document.createElement(tag)), { textContent: text });
}

// Rows are [name, text, share of the width, whether it stands out].
function showBars(parent, rows) {
  parent.replaceChildren();
  for (const [name, text, share, isChosen] of rows) {
    const bar = element("div", parent);
    element("span", bar, name);
    element("span", bar, text);
    bar.style.setProperty("--share", `${100 * share}%`);
    bar.classList.toggle("chosen", Boolean(isChosen));
  }
}

function showDecision(step, index) {
  const logProb = facts.logProbs?.[index] ?? null;
  $("action").textContent = step.action;
  $("details").textContent = step.details.join(" · ");
  $("refusal").textContent = step.refusal ? `Refused: ${step.refusal}` : "";
  const reward = facts.rewards?.[index];
  $("cause").textContent = step.cause ? `${reward > 0 ? "+" : ""}${number(reward)}: ${step.cause}` : "";
  $("cause").classList.toggle("loss", reward < 0);
  $("score").textContent = number(scores[index]);
  $("reward").textContent = number(reward);
  $("value").textContent = number(facts.values?.[index]);
  $("probability").textContent = logProb === null ? "–" : percent(Math.exp(logProb));

  if (!step.top) return;
  const worst = Math.min(...step.top.map(([, amount]) => amount)) || -1;
  showBars(
    $("choices").lastChild,
    step.top.map(([name, amount]) =>
      facts.hasActionValues
        ? [name, number(facts.values?.[index] + amount), 1 - amount / (1.25 * worst), name === step.action]
        : [name, percent(amount), amount, name === step.action],
    ),
  );
  // It only grows, so that the panels below stay put.
  const bars = $("choices").lastChild.style;
  bars.setProperty("--rows", Math.max(step.top.length, bars.getPropertyValue("--rows")));
  const aims = Object.values(step.heat).map(({ function: name, span }) =>
    facts.hasActionValues
      ? `${name} (from ${number(span)} below the best value)`
      : `${name} (up to ${Number((100 * span).toPrecision(2))}% a pixel)`,
  );
  $("heat-key").style.visibility = aims.length && $("heat").checked ? "" : "hidden";
  $("heat-key").lastChild.textContent = `Where it would aim ${aims.join(" and ")}`;
}

function showHud(step) {
  const seconds = Math.floor(step.loop / look.loopsPerSecond);
  $("clock").textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
  const [minerals, gas, supply, cap] = step.stock ?? [];
  $("stock").textContent = cap ? `${minerals} minerals · ${gas} gas · ${supply}/${cap} supply` : "";
}

function colourOfLayer({ name, categorical, highest }) {
  const colours = new Map([[0, BLACK]]);
  const choose = (value) => {
    if (name === "player_relative" && look.teams[value]) return rgb(look.teams[value][MAIN_TONE]);
    if (!categorical) return blend(AMOUNTS, Math.log1p(Math.abs(value)) / Math.log1p(highest || 1));
    const known = name === "unit_type" ? Object.keys(look.names).indexOf(String(value)) : -1;
    const rank = known < 0 ? Math.abs(value - 1) : known;
    return rgb(CATEGORIES[rank % CATEGORIES.length]).map((part) => part * (rank < CATEGORIES.length ? 1 : 0.6));
  };
  return (value) => colours.get(value) ?? colours.set(value, [...choose(value), 255]).get(value);
}

const layers = facts.layers.map((layer) => {
  const button = element("button", $("layers")), canvas = element("canvas", button);
  const surface = layer.surface === "screen" ? "" : `${layer.surface} `;
  element("span", button, `${surface}${layer.name}${layer.isHidden ? " (hidden from it)" : ""}`);
  button.title = "Lay this over the game";
  return { ...layer, button, canvas, colourOf: colourOfLayer(layer) };
});

function valuesOf(layer, step) {
  const pixels = layer.side ** 2;
  return step.tracks[layer.track].subarray(layer.channel * pixels, (layer.channel + 1) * pixels);
}

function showInputs(step) {
  for (const layer of layers) bitmap(valuesOf(layer, step), layer.side, layer.colourOf, layer.canvas);
  const rows = facts.vectors.flatMap(({ track, names, lowest, highest }) =>
    names.map((name, i) => {
      const value = step.tracks[track][i];
      return [name, number(value), (value - lowest[i]) / (highest[i] - lowest[i]) || 0];
    }),
  );
  showBars($("vectors"), rows);
}

function describePixel(layer, step, across, down) {
  const pixelAt = (share) => Math.min(Math.max(Math.floor(share * layer.side), 0), layer.side - 1);
  const [x, y] = [across, down].map(pixelAt);
  const value = valuesOf(layer, step)[y * layer.side + x];
  const meaning = layer.name === "unit_type" ? look.names[value] : "";
  return `${layer.name} at (${x}, ${y}): ${value}${meaning ? `, ${meaning}` : ""}`;
}

// What lies at a place on the stage, given in its widths from the top left: a unit, and a layer's pixel.
function describePlace(step, overlay, across, down) {
  const view = stageView(step), x = view.left + across * view.side, y = view.top - down * view.side;
  const area = overlay && areaOf(overlay, step);
  const shares = overlay ? [(x - area.left) / area.side, (area.top - y) / area.side] : [-1];
  const isOnLayer = shares.every((share) => share >= 0 && share < 1);
  return [describeUnitAt(step, x, y), isOnLayer ? describePixel(overlay, step, ...shares) : ""];
}

// One lane for each series. They are drawn once for each size of the chart, and then copied.
const chartImage = document.createElement("canvas");

function drawLanes(width, height) {
  const lanes = [
    ["value", facts.values, "#c792ea"],
    ["reward", facts.rewards, look.good],
    ["score", facts.rewards && scores, "#4c9ff5"],
  ].filter(([, series]) => series);
  const pen = chartImage.getContext("2d"), hasRefusals = facts.refused.length > 0;
  const laneHeight = (height - 6 - hasRefusals * REFUSAL_LANE) / lanes.length;
  pen.scale(devicePixelRatio, devicePixelRatio);
  [pen.font, pen.fillStyle, pen.textBaseline] = ["12px system-ui", look.bad, "middle"];
  if (hasRefusals) pen.fillText("refused", 10, height - REFUSAL_LANE / 2 - 2);
  for (const index of facts.refused) pen.fillRect(chartX(index, width) - 0.75, height - REFUSAL_LANE, 1.5, 9);
  lanes.forEach(([name, series, colour], lane) => {
    const known = series.filter((value) => value !== null), top = 7 + lane * laneHeight;
    const first = name === "value" ? known[0] ?? 0 : 0, bottom = top + laneHeight - 8;
    const [low, high] = [Math.min, Math.max].map((pick) => known.reduce((a, b) => pick(a, b), first));
    const y = (value) => bottom - ((value - low) / (high - low) || 0) * (bottom - top);
    pen.font = "12px system-ui";
    [pen.fillStyle, pen.textAlign, pen.textBaseline] = [colour, "left", "middle"];
    pen.fillText(name, 10, (top + bottom) / 2);
    [pen.font, pen.fillStyle, pen.textAlign] = ["10px system-ui", "#98a5b5", "right"];
    if (high === low || laneHeight > 23) pen.fillText(number(low), CHART_LEFT - 8, bottom - 3);
    if (high > low) pen.fillText(number(high), CHART_LEFT - 8, top + 3);
    pen.fillStyle = look.grid;
    pen.fillRect(CHART_LEFT, y(name === "value" ? low : 0), width - CHART_LEFT - CHART_RIGHT, 1);
    pen.beginPath();
    series.forEach((value, index) => {
      const x = chartX(index, width);
      if (name !== "reward") return value === null || pen.lineTo(x, y(value));
      pen.fillStyle = value < 0 ? look.bad : colour;
      const length = Math.sign(-value) * Math.max(Math.abs(y(value) - y(0)), 2);
      if (value) pen.fillRect(x - 0.75, y(0), 1.5, length);
    });
    [pen.strokeStyle, pen.lineWidth] = [colour, 1.3];
    pen.stroke();
  });
}

const chartX = (index, width) => CHART_LEFT + (index / facts.steps) * (width - CHART_LEFT - CHART_RIGHT);

function drawChart(position) {
  const chart = $("chart"), pen = blank(chart);
  if (!chart.width) return;
  if (chartImage.width !== chart.width || chartImage.height !== chart.height) {
    [chartImage.width, chartImage.height] = [chart.width, chart.height];
    drawLanes(chart.clientWidth, chart.clientHeight);
  }
  pen.drawImage(chartImage, 0, 0);
  pen.fillStyle = look.ink;
  pen.fillRect(chartX(position, chart.clientWidth) * devicePixelRatio, 0, devicePixelRatio, chart.height);
}
