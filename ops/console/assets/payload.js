// Payloads stay text from the wire to the screen. As JavaScript values they
// would lose the low digits of large integers, and the order of their keys.

import { h } from './dom.js';

const token = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]:,]|[^\s{}[\]:,"]+/g;
const payloadFields = ['"data"', '"value"'];
const maxColouredLength = 20_000;
const maxIndent = 24;

const opens = (text) => text === '{' || text === '[';
const closes = (text) => text === '}' || text === ']';

// parseAnswer reads an answer of the API, with the payloads of its events or items as JSON text.
export function parseAnswer(text) {
  const tokens = text.match(token) ?? [];
  const kept = [];
  for (let i = 0, depth = 0; i < tokens.length; i++) {
    if (depth === 3 && tokens[i - 1] === ':' && payloadFields.includes(tokens[i - 2])) {
      const last = endOfValue(tokens, i);
      kept.push(JSON.stringify(tokens.slice(i, last + 1).join('')));
      i = last;
    } else {
      depth += opens(tokens[i]) - closes(tokens[i]);
      kept.push(tokens[i]);
    }
  }
  return JSON.parse(kept.join(''));
}

function endOfValue(tokens, i) {
  for (let depth = 0; i < tokens.length; i++) {
    depth += opens(tokens[i]) - closes(tokens[i]);
    if (depth === 0) break;
  }
  return i;
}

// readable undoes the escapes that Go puts on <, > and &, and escapes what would reorder the text around it.
function readable(json) {
  const plain = { '\\u003c': '<', '\\u003e': '>', '\\u0026': '&' };
  return json
    .replace(/\\u00(?:3c|3e|26)|\\./g, (escape) => plain[escape] ?? escape)
    .replace(/[\u202a-\u202e\u2066-\u2069]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);
}

// payload shows JSON text in full, indented.
export function payload(json) {
  const tokens = readable(json).match(token);
  const parts = [];
  let depth = 0;
  const newLine = () => parts.push(`\n${'  '.repeat(Math.min(depth, maxIndent))}`);
  tokens.forEach((text, i) => {
    if (closes(text)) depth--;
    if (closes(text) && !opens(tokens[i - 1])) newLine();
    parts.push(json.length > maxColouredLength ? text : colour(text, tokens[i + 1]));
    if (text === ':') parts.push(' ');
    if (opens(text)) depth++;
    if (text === ',' || (opens(text) && !closes(tokens[i + 1]))) newLine();
  });
  return h('pre.payload', { tabindex: 0 }, json.length > maxColouredLength ? parts.join('') : parts);
}

function colour(text, following) {
  if (opens(text) || closes(text) || text === ':' || text === ',') return text;
  return h(following === ':' ? 'span.field' : text.startsWith('"') ? 'span.string' : 'span.number', text);
}

// preview shows the start of JSON text on one line.
export function preview(json) {
  const limit = 240;
  const tokens = readable(json.slice(0, limit)).match(token) ?? [];
  if (tokens[0] === '{') tokens.shift();
  if (json.length <= limit && json.startsWith('{')) tokens.pop();
  const parts = tokens.map((text, i) => {
    if (tokens[i + 1] === ':') return h('span.field', text.slice(1, -1));
    return text === ':' || text === ',' ? `${text} ` : text;
  });
  return h('code.preview', parts, json.length > limit && '…');
}
