import { encode } from './dom.js';
import { parseAnswer } from './payload.js';

export const get = (route, params = {}, patience = undefined) => call(`${route}?${encode(params)}`, {}, patience);

export const post = (route, body) =>
  call(route, { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body) });

async function call(route, options, patience = 15_000) {
  let response, text;
  try {
    response = await fetch(`${location.origin}${location.pathname}api/v1/${route}`, { ...options, signal: AbortSignal.timeout(patience) });
    text = await response.text();
  } catch {
    throw new Error(options.body ? 'The app did not answer, so this may or may not take effect. Look before you repeat it.' : 'The app does not answer.');
  }
  if (!response.headers.get('Content-Type')?.startsWith('application/json')) {
    throw new Error(`Something other than the app answered, with status ${response.status}. You may have to sign in again.`);
  }
  const answer = parseAnswer(text);
  if (!response.ok && answer.error) throw new Error(answer.error);
  return answer;
}

// history returns the newest instructions, to one processor or to all.
export async function history(limit, processor) {
  const tag = processor && `x-processor:${processor}`;
  const { events } = await get('events', { stream: 'system', type: 'duly.Instruction', tag, backward: true, limit });
  return events.map((event) => ({ ...JSON.parse(event.data), id: event.id, time: event.time }));
}

const stalledEvents = new Map();

// stalledEvent returns the event that a processor cannot get past, which stands soon after its position.
export async function stalledEvent({ stalledOn: id, position }) {
  for (let after = position, steps = 0; id && !stalledEvents.has(id); steps++) {
    const page = await get('events', { id, after });
    after = page.next;
    if (page.events.length > 0 || (page.more && steps === 10)) stalledEvents.set(id, page.events[0]);
    else if (!page.more) break;
  }
  return stalledEvents.get(id);
}
