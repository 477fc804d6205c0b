// Time, and the controls.

const SPEEDS = [0.25, 0.5, 1, 2, 4, 8, 16, 32], FIRST_SPEED = 2, MOMENTS_READ_AHEAD = 16;
const ADDRESS_MILLISECONDS = 150; // browsers ignore, or punish, faster changes of the address
// `position` counts moments, and `shown` is what `viewAt` gave.
const state = { position: 0, isPlaying: false, overlay: null, shown: null, isDrawing: false, isStale: false };
const rewarded = (facts.rewards ?? []).flatMap((reward, moment) => (reward ? [moment] : []));
const currentMoment = () => Math.floor(state.position);

// Requests that arrive while a chunk is being unpacked collapse into one, so scrubbing never lags.
async function render() {
  state.isStale = true;
  if (state.isDrawing) return;
  state.isDrawing = true;
  try {
    while (state.isStale) {
      state.isStale = false;
      const position = state.position, moment = currentMoment(), share = position - moment;
      const view = await viewAt(moment), next = share ? await momentAt(moment + 1) : view.now;
      if (moment !== state.shown?.moment) show(view);
      if (facts.map) drawStage(view, glided(view.now, next, share), state.overlay);
      drawChart(position);
    }
  } finally {
    state.isDrawing = false;
  }
}

function show(view) {
  if (view.mind !== state.shown?.mind) {
    showInputs(view.mind);
    if (facts.list) showBeliefs(view);
  }
  state.shown = view;
  showDecision(view);
  if (facts.map) {
    showHud(view);
    drawMinimap(view);
  }
  showPointed(view);
  $("position").textContent = `step ${number(view.step)} of ${number(LAST_STEP)}`;
  for (const box of document.querySelectorAll(".steady")) keepRoom(box);
}

// So that a reload, or a copied link, keeps the place. A notebook's frame has no address.
let addressTimer = null;
function keepAddress() {
  const step = stepOf(currentMoment()), waited = currentMoment() - facts.starts[step];
  const wanted = `#step=${step}${waited ? `&wait=${waited}` : ""}`;
  if (addressTimer || window.top !== window || (location.hash || "#step=0") === wanted) return;
  history.replaceState(null, "", wanted);
  addressTimer = setTimeout(() => {
    addressTimer = null;
    keepAddress();
  }, ADDRESS_MILLISECONDS);
}

// It reads a number as the page prints it, with commas.
function followAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const [step, wait] = ["step", "wait"].map((name) => parseInt(address.get(name)?.replace(/[,_\s]/g, "")) || 0);
  const [start, next] = facts.starts.slice(clamp(step, 0, LAST_STEP));
  pauseAt(clamp(start + wait, start, (next ?? start + 1) - 1));
}

function refresh() {
  state.shown = null;
  render();
}

function seek(position) {
  state.position = clamp(position, 0, LAST_MOMENT);
  $("scrub").value = currentMoment();
  keepAddress();
  render();
}

function pauseAt(moment) {
  state.isPlaying = false;
  $("play").textContent = "Play";
  seek(moment);
}

function togglePlay() {
  if (state.isPlaying) return pauseAt(currentMoment());
  if (state.position === LAST_MOMENT) seek(0);
  const playback = (state.isPlaying = {}); // an earlier playback sees that it has been replaced
  $("play").textContent = "Pause";
  let earlier = null;
  requestAnimationFrame(function tick(now) {
    if (state.isPlaying !== playback) return;
    const elapsed = Math.min((now - (earlier ?? now)) / 1000, 0.25);
    earlier = now;
    seek(state.position + elapsed * facts.momentsPerSecond * $("speed").value);
    viewAt(Math.min(currentMoment() + MOMENTS_READ_AHEAD, LAST_MOMENT));
    if (state.position === LAST_MOMENT) pauseAt(LAST_MOMENT);
    else requestAnimationFrame(tick);
  });
}

function changeSpeed(by) {
  $("speed").selectedIndex = clamp($("speed").selectedIndex + by, 0, SPEEDS.length - 1);
}

// From within a wait, the first step back is to its decision.
function stepBy(count) {
  const step = stepOf(currentMoment()), isBackInWait = count < 0 && currentMoment() > facts.starts[step];
  pauseAt(facts.starts[clamp(step + count + isBackInWait, 0, LAST_STEP)]);
}

// To the next of some moments, or the previous, and round the ends.
function jump(moments, direction) {
  const ordered = direction > 0 ? moments : moments.toReversed();
  if (moments.length) pauseAt(ordered.find((moment) => direction * (moment - currentMoment()) > 0) ?? ordered[0]);
}

function unpin() {
  pointing.pinned = pointing.hovered = null;
  refresh();
}

const KEYS = {
  " ": togglePlay,
  arrowleft: (event) => stepBy(event.shiftKey ? -10 : -1),
  arrowright: (event) => stepBy(event.shiftKey ? 10 : 1),
  arrowup: () => changeSpeed(1),
  arrowdown: () => changeSpeed(-1),
  home: () => pauseAt(0),
  end: () => pauseAt(LAST_MOMENT),
  escape: unpin,
  n: () => jump(rewarded, 1),
  p: () => jump(rewarded, -1),
  r: (event) => jump(facts.failed, event.shiftKey ? -1 : 1),
  b: () => $("objects").click(),
  h: () => $("heat").click(),
  o: () => $("orders").click(),
  m: () => $("whole").click(),
};

function connectControls() {
  for (const speed of SPEEDS) $("speed").add(new Option(`${speed}×`, speed, false, speed === FIRST_SPEED));
  $("scrub").max = LAST_MOMENT;
  $("scrub").oninput = () => pauseAt(Number($("scrub").value));
  [$("play").onclick, $("back").onclick, $("forward").onclick] = [togglePlay, KEYS.arrowleft, KEYS.arrowright];
  for (const [id, moments] of [["rewards", rewarded], ["failures", facts.failed]]) {
    $(id).hidden = !moments.length;
    $(id).firstElementChild.onclick = () => jump(moments, -1);
    $(id).lastElementChild.onclick = () => jump(moments, 1);
  }
  $("unpin").onclick = unpin;
  $("panels").onchange = refresh;
  window.onresize = () => {
    for (const box of document.querySelectorAll(".steady")) box.style.minHeight = "";
    refresh();
  };
  window.onhashchange = followAddress;

  let isTabbing = false; // Space belongs to a control only if the keyboard went to it
  document.onpointerdown = () => (isTabbing = false);
  document.onkeydown = (event) => {
    isTabbing ||= event.key === "Tab";
    const action = KEYS[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === " " && event.target.matches("button, select, [type=checkbox]")) {
      if (isTabbing) return;
      event.target.blur(); // or the key's release would press it
    }
    event.preventDefault();
    action(event);
  };
}

// Calls `handle` with the pointer's place in `target`, in its widths and heights.
function onPointer(target, type, handle) {
  target.addEventListener(type, (event) => {
    const { left, top, width, height } = target.getBoundingClientRect();
    if (state.shown) handle((event.clientX - left) / width, (event.clientY - top) / height, event);
  });
}

function layOver(layer) {
  state.overlay = layer;
  for (const other of layers) other.button.ariaPressed = other === layer;
  refresh();
}

function connectPointer() {
  for (const type of ["pointerdown", "pointermove"]) {
    onPointer($("chart"), type, (across, _, event) => {
      if (!event.buttons) return;
      const width = $("chart").clientWidth;
      $("chart").setPointerCapture(event.pointerId);
      pauseAt(Math.round((LAST_MOMENT * (across * width - CHART_LEFT)) / (width - CHART_LEFT - CHART_RIGHT)));
    });
  }
  for (const layer of [null, ...layers]) {
    const canvas = layer?.canvas ?? $("stage");
    const placeAt = (across, down, view) => (layer ? { layer, across, down } : placeOnStage(view, across, down));
    for (const type of ["pointermove", "pointerleave"]) {
      onPointer(canvas, type, (across, down) => {
        const isHovering = type === "pointermove" && !pointing.pinned;
        pointing.hovered = isHovering ? (view) => placeAt(across, down, view) : null;
        showPointed(state.shown);
      });
    }
    onPointer(canvas, "click", (across, down) => {
      pointing.hovered = null;
      pin(placeAt(across, down, state.shown), state.shown);
      layOver(layer ?? state.overlay);
    });
    if (layer) layer.button.onclick = () => layOver(state.overlay === layer ? null : layer);
  }
}

function fitToEpisode() {
  const hasHeat = facts.reels.minds?.tracks.some(([name]) => name.startsWith("heat/"));
  $("game").hidden = $("view").hidden = !facts.map;
  if (!facts.map) $("inputs").prepend($("tip"));
  $("inputs").hidden = !(layers.length || facts.vectors.length || facts.undrawn.length);
  $("beliefs").hidden = !($("objects").checked = Boolean(facts.list));
  for (const only of document.querySelectorAll(".of-objects")) only.hidden = !facts.list?.areObjects;
  $("objects").nextSibling.textContent = facts.list?.areObjects ? " Its objects " : " Its unit list ";
  $("chart").hidden = $("score").parentElement.hidden = $("reward").parentElement.hidden = !facts.rewards;
  $("failures").children[1].textContent = `${number(facts.failed.length)} ${facts.failure}`;
  $("whole").checked = facts.isWide;
  $("ground-key").hidden = !facts.isWide;
  const swatches = $("ground-key").querySelectorAll("i");
  [...look.ground, TRAIL].forEach((colour, index) => (swatches[index].style.background = colour));
  swatches[4].style.borderColor = look.ink;
  $("heat").parentElement.hidden = $("heat-key").hidden = !hasHeat;
  $("heat-key").firstChild.style.background = `linear-gradient(90deg, ${look.ground[VISIBLE]}, ${HEAT})`;
  $("choices").hidden = !facts.choices;
  $("choices").firstElementChild.textContent = facts.choices;
  $("value").parentElement.hidden = !facts.values;
  $("probability").parentElement.hidden = !facts.logProbs;
  $("undrawn").textContent = facts.undrawn.length ? `Also: ${facts.undrawn.join(", ")}.` : "";
}

fitToEpisode();
connectControls();
connectPointer();
followAddress();
