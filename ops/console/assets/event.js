// One event, as a row that opens.

import { h, link, redraw } from './dom.js';
import { absolute, tracing } from './format.js';
import { facts } from './parts.js';
import { payload, preview } from './payload.js';

const tracingNames = ['x-actor', 'x-channel', 'x-command', 'x-instance', 'x-caused-by', 'x-correlation-id'];
const maxTagsInRow = 3;

// Only rows that were opened are drawn in full, since a payload can be a megabyte.
const opened = new Set();

const ownTags = (event) => (event.tags ?? []).filter((tag) => !tracingNames.some((name) => tag.startsWith(`${name}:`)));

// eventRow shows the event's position and time, or lead in their place, and remark after its type.
export function eventRow(event, { lead, remark, open } = {}) {
  const tags = ownTags(event);
  const ontoggle = () => {
    opened.add(event.id);
    redraw();
  };
  return h('details.event', { key: event.id, class: event.stream === 'system' && 'system', open, ontoggle },
    h('summary',
      lead ?? [h('span.position', `#${event.position}`), absolute(event.time)],
      h('span.what', h('strong', event.type), event.stream !== 'domain' && h('span.stream', event.stream), remark),
      h('span.tags', tags.slice(0, maxTagsInRow).map((tag) => h('span.tag', tag)), tags.length > maxTagsInRow && '…'),
      preview(event.data)),
    (open || opened.has(event.id)) && h('div.inside', payload(event.data), envelope(event, tags)));
}

function envelope(event, tags) {
  const filter = (name) => tracing(event, name) && h('a', { href: link('events', { tag: `${name}:${tracing(event, name)}` }) }, tracing(event, name));
  const [flow, cause] = [tracing(event, 'x-correlation-id'), tracing(event, 'x-caused-by')];
  return facts([
    ['Flow', flow && h('a.id', { href: link('flow', { id: flow }) }, flow)],
    ['Caused by', cause && h('a.id', { href: link('events', { id: cause, upTo: event.position }) }, cause)],
    ['Type', [h('a', { href: link('events', { type: event.type }) }, event.type), ` version ${event.version}, in ${event.stream}`]],
    ['Tags', tags.length > 0 && tags.map((tag) => h('a.tag', { href: link('events', { tag }) }, tag))],
    ['Command', filter('x-command')],
    ['Actor', filter('x-actor')],
    ['Channel', filter('x-channel')],
    ['Instance', filter('x-instance')],
    ['Id', h('code', event.id)],
    ['Position', String(event.position)],
    ['Time', h('code', event.time)],
    ['Key', event.key && h('code', event.key)],
  ]);
}
