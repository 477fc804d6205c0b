// Unpacks the reels on demand. sc2agents/replay/page.py describes the layout of a chunk.

const $ = (id) => document.getElementById(id);
// A real replay has no agent's inputs or policy.
const facts = { layers: [], vectors: [], undrawn: [], heatLevels: 1, ...JSON.parse($("facts").textContent) };
const look = facts.look;
const ARRAY_TYPES = { uint8: Uint8Array, int16: Int16Array, float32: Float32Array };
const NEUTRAL = 3, CHUNKS_KEPT = 12;
const LAST_STEP = facts.starts.length - 1, LAST_MOMENT = facts.starts[LAST_STEP];
const stepOf = (moment) => facts.starts.findLastIndex((start) => start <= moment);

async function unpack(text, { stride, tracks }) {
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());

  let at = bytes.indexOf(10) + 1;
  const frames = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at)));
  const take = (Type, length) => new Type(bytes.buffer.slice(at, (at += length * Type.BYTES_PER_ELEMENT)));
  for (let i = at + stride, end = at + stride * frames.length; i < end; i++) bytes[i] ^= bytes[i - stride];
  for (const frame of frames) {
    frame.tracks = Object.fromEntries(tracks.map(([name, dtype, length]) => [name, take(ARRAY_TYPES[dtype], length)]));
  }
  for (const frame of frames) frame.table = take(Float32Array, (frame.unitCount ?? 0) * facts.columns.length);
  return frames;
}

// A function from a number to that frame of a reel.
function reel(name) {
  const layout = facts.reels[name], elements = document.getElementsByClassName(name);
  const chunks = new Map(); // promises by index, least recently used first
  return async (number) => {
    const index = Math.floor(number / layout.chunkFrames);
    const chunk = chunks.get(index) ?? unpack(atob(elements[index].textContent), layout);
    chunks.delete(index);
    chunks.set(index, chunk);
    if (chunks.size > CHUNKS_KEPT) chunks.delete(chunks.keys().next().value);
    return (await chunk)[number % layout.chunkFrames];
  };
}
const momentAt = reel("moments"), mindAt = facts.reels.minds ? reel("minds") : () => ({ tracks: {} });

// All that is shown at a moment. During a wait, the game `now` is ahead of the game when the agent `acted`.
async function viewAt(moment) {
  const step = stepOf(moment), start = facts.starts[step];
  const [now, acted, mind] = await Promise.all([momentAt(moment), momentAt(start), mindAt(step)]);
  return { moment, step, now, acted, mind, isWaiting: moment > start };
}

// A moment's units as objects, in the order to draw them: neutral ones, then the largest.
function unitsOf(moment) {
  const width = facts.columns.length;
  moment.units ??= Array.from({ length: moment.unitCount }, (_, row) =>
    Object.fromEntries(facts.columns.map((name, column) => [name, moment.table[row * width + column]])),
  ).sort((a, b) => (b.owner === NEUTRAL) - (a.owner === NEUTRAL) || b.radius - a.radius);
  return moment.units;
}

function number(value) {
  if (value === null || value === undefined) return "–";
  return Number.isInteger(value) || Math.abs(value) >= 1000
    ? Math.round(value).toLocaleString("en")
    : String(Number(value.toPrecision(3)));
}

const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
const seconds = (loops) => `${number(loops / look.loopsPerSecond)} s`;
const nameOf = ({ type }) => look.names[type] ?? (type < 0 ? "A type that is not simulated" : `type ${type}`);
const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function clock(loop) {
  const total = Math.floor(loop / look.loopsPerSecond);
  return `${Math.floor(total / 60)}:${String(total % 60).padStart(2, "0")}`;
}

function element(tag, parent, text = "", className = "") {
  return Object.assign(parent.appendChild(document.createElement(tag)), { textContent: text, className });
}
