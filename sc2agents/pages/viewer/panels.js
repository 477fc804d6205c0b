// Everything around the game: the decision, the agent's inputs and the chart over time.

const CLEAR = [0, 0, 0, 0];
const CATEGORIES = ["#f2c94c", "#4c9ff5", "#f2793a", "#6ee07a", "#c792ea", "#45d3dc", "#ff7eb6", "#eef2f6"];
const AMOUNTS = ["#25305c", "#2f8f9d", "#f4f7c5"];
const MEANINGS = {
  player_relative: ["nothing", "own", "ally", "neutral", "enemy"],
  player_id: { 0: "nothing", 1: "player 1", 2: "player 2", 16: "neutral" },
  visibility_map: ["unexplored", "explored", "in sight", "hidden for good"],
  unit_type: { 0: "nothing", ...look.names },
};
const CHART_LEFT = 108, FAILURE_LANE = 13, CHART_RIGHT = 12;
const scores = [0];
for (const reward of facts.rewards ?? []) scores.push(scores.at(-1) + reward);

// A box only grows, so that the panels below it stay put while the game plays.
function keepRoom(box) {
  box.style.minHeight = `${box.offsetHeight}px`;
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

// Choices are [name, probability or advantage, whether it was taken].
function showChoices(parent, choices, value) {
  const worst = Math.min(...choices.map(([, amount]) => amount)) || -1;
  const bar = (amount) => (facts.hasActionValues ? [number(value + amount), 1 - amount / (1.25 * worst)] : [percent(amount), amount]);
  showBars(parent, choices.map(([name, amount, isChosen]) => [name, ...bar(amount), isChosen]));
}

function showCalls({ acted }) {
  $("calls").replaceChildren();
  for (const { name, details, failure, wait } of acted.calls) {
    const line = element("li", $("calls"));
    element("b", line, name);
    element("span", line, [...details, ...(wait ? [`then waits ${seconds(wait)}`] : [])].join(" · "), "quiet");
    if (failure) element("span", line, failure, "failure");
  }
}

function showDecision(view) {
  const { moment, step, now, acted, mind } = view, logProb = facts.logProbs?.[step] ?? null;
  const reward = facts.rewards?.[moment], value = facts.values?.[step];
  showCalls(view);
  $("cause").textContent = now.cause ? `${reward > 0 ? "+" : ""}${number(reward)}: ${now.cause}` : "";
  $("cause").classList.toggle("failure", reward < 0);
  $("score").textContent = number(scores[moment]);
  $("reward").textContent = number(step < LAST_STEP ? scores[facts.starts[step + 1]] - scores[facts.starts[step]] : null);
  $("value").textContent = number(value);
  $("probability").textContent = logProb === null ? "–" : percent(Math.exp(logProb));

  if (!mind.top) return;
  const [call] = acted.calls;
  showChoices($("functions"), mind.top.map(([name, amount]) => [name, amount, name === call.name]), value);
  showChoices($("waits"), mind.waits.map(([loops, amount]) => [seconds(loops), amount, loops === call.wait]), value);
  $("waits").previousElementSibling.hidden = !mind.waits.length;
  const aims = Object.values(mind.heat).map(({ function: name, span }) =>
    facts.hasActionValues
      ? `${name} (from ${number(span)} below the best value)`
      : `${name} (up to ${Number((100 * span).toPrecision(2))}% a pixel)`,
  );
  $("heat-key").style.visibility = aims.length && $("heat").checked ? "" : "hidden";
  $("heat-key").lastChild.textContent = `Where it would aim ${aims.join(" and ")}`;
}

function showHud({ moment, step, now, acted, isWaiting }) {
  const [minerals, gas, supply, cap, sampledAt] = now.stock ?? [];
  const when = sampledAt === null ? "" : `Sampled at ${clock(sampledAt)}: `;
  $("clock").textContent = clock(now.loop);
  $("stock").textContent = cap ? `${when}${minerals} minerals · ${gas} gas · ${supply}/${cap} supply` : "";
  $("waiting").hidden = !isWaiting;
  if (!isWaiting) return;
  const [start, end] = facts.starts.slice(step), { wait } = acted.calls[0];
  $("waiting").textContent = `Waiting: ${seconds(now.loop - acted.loop)}${wait ? ` of ${seconds(wait)}` : ""}`;
  $("waiting").style.setProperty("--share", `${(100 * (moment - start)) / (end - start)}%`);
}

const meaningOf = ({ name, categorical, highest }, value) =>
  MEANINGS[name]?.[value] ?? (categorical && highest <= 1 ? (value ? "yes" : "no") : number(value));

// The key of a categorical layer gains each value as it first shows.
function colourOfLayer(layer, key) {
  const { name, categorical, highest } = layer, colours = new Map([[0, CLEAR]]);
  const swatch = (words, background) => {
    const entry = element("span", key);
    element("i", entry).style.background = background;
    entry.append(` ${words}`);
  };
  const choose = (value) => {
    if (!categorical) return blend(AMOUNTS, Math.log1p(Math.abs(value)) / Math.log1p(highest || 1));
    const known = name === "unit_type" ? Object.keys(look.names).indexOf(String(value)) : -1;
    const rank = known < 0 ? Math.abs(value - 1) : known, team = name === "player_relative" && look.teams[value];
    const shade = team ? 1 : 0.65 ** (Math.floor(rank / CATEGORIES.length) % 3);
    const colour = rgb(team ? team[MAIN_TONE] : CATEGORIES[rank % CATEGORIES.length]).map((part) => Math.round(part * shade));
    swatch(meaningOf(layer, value), `rgb(${colour})`);
    return colour;
  };
  if (!categorical && highest) swatch(`up to ${number(highest)}`, `linear-gradient(90deg, ${AMOUNTS})`);
  return (value) => colours.get(value) ?? colours.set(value, [...choose(value), 255]).get(value);
}

const layers = facts.layers.map((layer) => {
  const figure = element("figure", $("layers")), picture = element("div", figure);
  const canvas = element("canvas", picture), mark = element("i", picture, "", "mark");
  const surface = layer.surface === "screen" ? "" : `${layer.surface} `;
  const button = element("button", figure, `${surface}${layer.name}${layer.isHidden ? " (hidden from it)" : ""}`);
  button.title = "Lay this over the game";
  return { ...layer, button, canvas, mark, colourOf: colourOfLayer(layer, element("p", figure, "", "key")) };
});

function valuesOf(layer, mind) {
  const pixels = layer.side ** 2;
  return mind.tracks[layer.track].subarray(layer.channel * pixels, (layer.channel + 1) * pixels);
}

function showInputs(mind) {
  for (const layer of layers) bitmap(valuesOf(layer, mind), layer.side, layer.colourOf, layer.canvas);
  const rows = facts.vectors.flatMap(({ track, names, lowest, highest }) =>
    names.map((name, i) => {
      const value = mind.tracks[track][i];
      return [name, number(value), (value - lowest[i]) / (highest[i] - lowest[i]) || 0];
    }),
  );
  showBars($("vectors"), rows);
}

function describePixel(layer, mind, x, y) {
  const value = valuesOf(layer, mind)[y * layer.side + x], meaning = meaningOf(layer, value);
  return `${layer.name} at (${x}, ${y}): ${meaning}${meaning === number(value) ? "" : ` (${value})`}`;
}

// One lane for each series. They are drawn once for each size of the chart, and then copied.
const chartImage = document.createElement("canvas");

function drawLanes(width, height) {
  const lanes = [
    ["value", facts.values, "#c792ea"],
    ["reward", facts.rewards, look.good],
    ["score", facts.rewards && scores, "#4c9ff5"],
  ].filter(([, series]) => series);
  const pen = chartImage.getContext("2d"), hasFailures = facts.failed.length > 0;
  const laneHeight = (height - 6 - hasFailures * FAILURE_LANE) / lanes.length;
  pen.scale(devicePixelRatio, devicePixelRatio);
  [pen.font, pen.fillStyle, pen.textBaseline] = ["12px system-ui", look.bad, "middle"];
  if (hasFailures) pen.fillText(facts.failure, 10, height - FAILURE_LANE / 2 - 2);
  for (const index of facts.failed) pen.fillRect(chartX(index, width) - 0.75, height - FAILURE_LANE, 1.5, 9);
  lanes.forEach(([name, series, colour], lane) => {
    const known = series.filter((value) => value !== null), top = 7 + lane * laneHeight;
    const first = name === "value" ? known[0] ?? 0 : 0, bottom = top + laneHeight - 8;
    const [low, high] = [Math.min, Math.max].map((pick) => known.reduce((a, b) => pick(a, b), first));
    const y = (value) => bottom - ((value - low) / (high - low) || 0) * (bottom - top);
    [pen.fillStyle, pen.textAlign, pen.textBaseline] = [colour, "left", "middle"];
    pen.fillText(name, 10, (top + bottom) / 2);
    [pen.fillStyle, pen.textAlign] = ["#98a5b5", "right"];
    if (high === low || laneHeight > 27) pen.fillText(number(low), CHART_LEFT - 8, bottom - 3);
    if (high > low) pen.fillText(number(high), CHART_LEFT - 8, top + 3);
    pen.fillStyle = look.grid;
    pen.fillRect(CHART_LEFT, y(name === "value" ? low : 0), width - CHART_LEFT - CHART_RIGHT, 1);
    pen.beginPath();
    series.forEach((value, index) => {
      const x = chartX(name === "value" ? facts.starts[index] : index, width);
      if (name !== "reward") return value === null || pen.lineTo(x, y(value));
      pen.fillStyle = value < 0 ? look.bad : colour;
      const length = Math.sign(-value) * Math.max(Math.abs(y(value) - y(0)), 2);
      if (value) pen.fillRect(x - 0.75, y(0), 1.5, length);
    });
    [pen.strokeStyle, pen.lineWidth] = [colour, 1.3];
    pen.stroke();
  });
}

const chartX = (moment, width) => CHART_LEFT + (moment / LAST_MOMENT) * (width - CHART_LEFT - CHART_RIGHT);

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
