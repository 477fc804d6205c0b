// Time, and the controls.

const SPEEDS = [0.25, 0.5, 1, 2, 4, 8, 16, 32], FIRST_SPEED = 2, STEPS_READ_AHEAD = 16;
const ADDRESS_MILLISECONDS = 150; // browsers ignore, or punish, faster changes of the address
const state = { position: 0, isPlaying: false, overlay: null, shown: null, isDrawing: false, isStale: false };
const pointer = { target: null, across: 0, down: 0 }; // the stage or a layer, and the place in it
const rewarded = (facts.rewards ?? []).flatMap((reward, index) => (reward ? [index] : []));
const currentStep = () => Math.floor(state.position);

// Requests that arrive while a chunk is being unpacked collapse into one, so scrubbing never lags.
async function render() {
  state.isStale = true;
  if (state.isDrawing) return;
  state.isDrawing = true;
  try {
    while (state.isStale) {
      state.isStale = false;
      const position = state.position, index = currentStep(), share = position - index;
      const step = await stepAt(index), next = share ? await stepAt(index + 1) : step;
      if (step !== state.shown) showStep(step, index);
      if (facts.map) drawStage(step, index, glided(step, next, share), state.overlay);
      drawChart(position);
    }
  } finally {
    state.isDrawing = false;
  }
}

function showStep(step, index) {
  state.shown = step;
  showDecision(step, index);
  showInputs(step);
  if (facts.map) {
    showHud(step);
    drawMinimap(step);
  }
  showPointed();
  $("position").textContent = `step ${number(index)} of ${number(facts.steps)}`;
}

function showPointed() {
  const { target, across, down } = pointer, step = state.shown;
  const [unit, pixel] = target === $("stage") ? describePlace(step, state.overlay, across, down) : [];
  const layer = layers.find(({ canvas }) => canvas === target);
  $("readout").textContent = layer ? describePixel(layer, step, across, down) : pixel ?? "";
  $("tip").hidden = !($("tip").textContent = [unit, pixel].filter(Boolean).join("\n"));
  if ($("tip").hidden) return;
  const { clientWidth: side } = $("stage"), { offsetWidth: width, offsetHeight: height } = $("tip");
  const top = down * side + 14 + height > side ? down * side - 8 - height : down * side + 14;
  const left = Math.max(Math.min(across * side + 10, side - width), 0);
  Object.assign($("tip").style, { left: `${left}px`, top: `${top}px` });
}

// So that a reload, or a copied link, keeps the place. A notebook's frame has no address.
let addressTimer = null;
function keepAddress() {
  const wanted = `#step=${currentStep()}`;
  if (addressTimer || window.top !== window || (location.hash || "#step=0") === wanted) return;
  history.replaceState(null, "", wanted);
  addressTimer = setTimeout(() => {
    addressTimer = null;
    keepAddress();
  }, ADDRESS_MILLISECONDS);
}

function refresh() {
  state.shown = null;
  render();
}

function seek(position) {
  state.position = Math.min(Math.max(position, 0), facts.steps);
  $("scrub").value = currentStep();
  keepAddress();
  render();
}

function pauseAt(index) {
  state.isPlaying = false;
  $("play").textContent = "Play";
  seek(index);
}

function togglePlay() {
  if (state.isPlaying) return pauseAt(currentStep());
  if (state.position === facts.steps) seek(0);
  const playback = (state.isPlaying = {}); // an earlier playback sees that it has been replaced
  $("play").textContent = "Pause";
  let earlier = null;
  requestAnimationFrame(function tick(now) {
    if (state.isPlaying !== playback) return;
    const seconds = Math.min((now - (earlier ?? now)) / 1000, 0.25);
    earlier = now;
    seek(state.position + seconds * facts.stepsPerSecond * $("speed").value);
    stepAt(Math.min(currentStep() + STEPS_READ_AHEAD, facts.steps));
    if (state.position === facts.steps) pauseAt(facts.steps);
    else requestAnimationFrame(tick);
  });
}

function changeSpeed(by) {
  $("speed").selectedIndex = Math.min(Math.max($("speed").selectedIndex + by, 0), SPEEDS.length - 1);
}

const after = (steps) => steps.find((step) => step > currentStep());
const before = (steps) => steps.findLast((step) => step < currentStep());
const jumpTo = (step) => step === undefined || pauseAt(step);

const KEYS = {
  " ": togglePlay,
  arrowleft: (event) => pauseAt(currentStep() - (event.shiftKey ? 10 : 1)),
  arrowright: (event) => pauseAt(currentStep() + (event.shiftKey ? 10 : 1)),
  arrowup: () => changeSpeed(1),
  arrowdown: () => changeSpeed(-1),
  home: () => pauseAt(0),
  end: () => pauseAt(facts.steps),
  n: () => jumpTo(after(rewarded)),
  p: () => jumpTo(before(rewarded)),
  r: (event) => jumpTo(event.shiftKey ? before(facts.refused) : after(facts.refused) ?? facts.refused[0]),
  h: () => $("heat").click(),
  o: () => $("orders").click(),
  m: () => $("whole").click(),
};

// Calls `handle` with the pointer's place in `target`, in its widths and heights.
function onPointer(target, type, handle) {
  target.addEventListener(type, (event) => {
    const { left, top, width, height } = target.getBoundingClientRect();
    if (state.shown) handle((event.clientX - left) / width, (event.clientY - top) / height, event);
  });
}

function connectControls() {
  for (const speed of SPEEDS) $("speed").add(new Option(`${speed}×`, speed, false, speed === FIRST_SPEED));
  $("scrub").max = facts.steps;
  $("scrub").oninput = () => pauseAt(Number($("scrub").value));
  [$("play").onclick, $("back").onclick, $("forward").onclick] = [togglePlay, KEYS.arrowleft, KEYS.arrowright];
  $("refusals").onclick = KEYS.r;
  $("switches").onchange = window.onresize = refresh;
  document.onkeydown = (event) => {
    const action = KEYS[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === " " && event.target.matches("button, select, [type=checkbox]")) return; // it is theirs
    event.preventDefault();
    action(event);
  };
  window.onhashchange = () => pauseAt(Number(/step=(\d+)/.exec(location.hash)?.[1] ?? 0));
}

function connectPointer() {
  for (const type of ["pointerdown", "pointermove"]) {
    onPointer($("chart"), type, (across, _, event) => {
      if (!event.buttons) return;
      const width = $("chart").clientWidth;
      $("chart").setPointerCapture(event.pointerId);
      pauseAt(Math.round((facts.steps * (across * width - CHART_LEFT)) / (width - CHART_LEFT - CHART_RIGHT)));
    });
  }
  for (const canvas of [$("stage"), ...layers.map((layer) => layer.canvas)]) {
    for (const type of ["pointerdown", "pointermove", "pointerleave"]) {
      onPointer(canvas, type, (across, down, event) => {
        if (type !== "pointerleave") Object.assign(pointer, { target: canvas, across, down });
        else if (event.pointerType !== "touch") pointer.target = null; // a finger leaves as it lifts
        showPointed();
      });
    }
  }
  for (const layer of layers) {
    layer.button.onclick = () => {
      state.overlay = state.overlay === layer ? null : layer;
      for (const other of layers) other.button.ariaPressed = other === state.overlay;
      refresh();
    };
  }
}

function fitToEpisode() {
  const hasHeat = facts.tracks.some(({ name }) => name.startsWith("heat/"));
  $("game").hidden = $("view").hidden = !facts.map;
  $("inputs").hidden = !(layers.length || facts.vectors.length || facts.undrawn.length);
  $("readout").hidden = !layers.length;
  $("chart").hidden = $("score").parentElement.hidden = $("reward").parentElement.hidden = !facts.rewards;
  $("refusals").hidden = !facts.refused.length;
  $("refusals").firstChild.textContent = `${number(facts.refused.length)} refused`;
  $("whole").checked = facts.isWide;
  $("ground-key").hidden = !facts.isWide;
  const swatches = $("ground-key").querySelectorAll("i");
  [...look.ground, TRAIL].forEach((colour, index) => (swatches[index].style.background = colour));
  swatches[4].style.borderColor = look.ink;
  $("heat").parentElement.hidden = $("heat-key").hidden = !hasHeat;
  $("heat-key").firstChild.style.background = `linear-gradient(90deg, ${look.ground[VISIBLE]}, ${HEAT})`;
  $("choices").hidden = !facts.choices;
  $("choices").firstChild.textContent = facts.choices;
  $("value").parentElement.hidden = !facts.values;
  $("probability").parentElement.hidden = !facts.logProbs;
  $("undrawn").textContent = facts.undrawn.length ? `Also: ${facts.undrawn.join(", ")}.` : "";
}

fitToEpisode();
connectControls();
connectPointer();
window.onhashchange();
