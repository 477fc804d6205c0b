// Unpacks steps on demand. sc2agents/replay/page.py describes the layout of a chunk.

const $ = (id) => document.getElementById(id);
// A real replay has no agent's inputs or policy.
const facts = { layers: [], vectors: [], undrawn: [], heatLevels: 1, ...JSON.parse($("facts").textContent) };
const chunkElements = document.querySelectorAll(".chunk");
const ARRAY_TYPES = { uint8: Uint8Array, int16: Int16Array, float32: Float32Array };
const NEUTRAL = 3, CHUNKS_KEPT = 12;
const chunks = new Map(); // promises by index, least recently used first

async function unpack(index) {
  const text = atob(chunkElements[index].textContent);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());

  let at = bytes.indexOf(10) + 1;
  const steps = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at)));
  const take = (Type, length) => new Type(bytes.buffer.slice(at, (at += length * Type.BYTES_PER_ELEMENT)));
  const stride = facts.stepBytes;
  for (let i = at + stride, end = at + stride * steps.length; i < end; i++) bytes[i] ^= bytes[i - stride];
  for (const step of steps) {
    step.tracks = {};
    for (const { name, dtype, length } of facts.tracks) step.tracks[name] = take(ARRAY_TYPES[dtype], length);
  }
  for (const step of steps) step.table = take(Float32Array, (step.unitCount ?? 0) * facts.columns.length);
  return steps;
}

async function stepAt(number) {
  const index = Math.floor(number / facts.chunkSteps);
  const chunk = chunks.get(index) ?? unpack(index);
  chunks.delete(index);
  chunks.set(index, chunk);
  if (chunks.size > CHUNKS_KEPT) chunks.delete(chunks.keys().next().value);
  return (await chunk)[number % facts.chunkSteps];
}

// A step's units as objects, in the order to draw them: neutral ones, then the largest.
function unitsOf(step) {
  const width = facts.columns.length;
  step.units ??= Array.from({ length: step.unitCount }, (_, row) =>
    Object.fromEntries(facts.columns.map((name, column) => [name, step.table[row * width + column]])),
  ).sort((a, b) => (b.owner === NEUTRAL) - (a.owner === NEUTRAL) || b.radius - a.radius);
  return step.units;
}

function number(value) {
  if (value === null || value === undefined) return "–";
  return Number.isInteger(value) || Math.abs(value) >= 1000
    ? Math.round(value).toLocaleString("en")
    : String(Number(value.toPrecision(3)));
}

const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
