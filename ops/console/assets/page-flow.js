// One flow: a request and all that followed from it, as a tree of causes.

import { get } from './api.js';
import { h, link } from './dom.js';
import { eventRow } from './event.js';
import { absolute, count, duration, relative, tracing } from './format.js';
import { empty, field, form, heading, pill, processorLink, section, table, textInput } from './parts.js';

// A longer chain is not indented further, or it would leave the screen.
const maxDepth = 8;

const lookUp = (id) => form('form.search', (values) => { location.hash = link('flow', values); },
  field('Correlation id', textInput('id', { key: id, value: id, required: true })), h('button.primary', 'Show'));

export function flowPage(params) {
  const id = params.get('id');
  if (!id) return recentFlowsPage();
  let flow, readAt;
  return {
    title: 'Flow', tab: 'flow',
    async load(status) {
      if (status.head !== readAt) flow = await get('flow', { id });
      readAt = status.head;
    },
    view: (status) => [
      heading('Flow', flow?.events.length > 0 && summary(flow.events)),
      lookUp(id),
      flow && (flow.events.length > 0 ? h('div.panel.tree', tree(status, flow.events)) : empty('No event has this correlation id.')),
      flow?.partial && h('div.pager',
        h('p.note', 'This is only the start of the flow.'),
        h('a.button', { href: link('events', { tag: `x-correlation-id:${id}` }) }, 'Browse all its events')),
    ],
  };
}

const elapsed = (millis) => (millis < 1000 ? `${Math.max(millis, 0)} ms` : duration(millis));

function summary(events) {
  const last = Math.max(...events.map((event) => Date.parse(event.time)));
  return [`${count(events.length, 'event')} over ${elapsed(last - Date.parse(events[0].time))}, from `, absolute(events[0].time), ' UTC. Each stands under the event that caused it.'];
}

function tree(status, events) {
  const start = Date.parse(events[0].time);
  const lists = [h('ol')];
  for (const event of events) {
    const depth = Math.min(event.depth, maxDepth);
    lists.length = Math.min(lists.length, depth + 1);
    lists[depth] ??= lists[depth - 1].lastChild.appendChild(h('ol'));
    lists[depth].append(node(status, event, start));
  }
  return lists[0];
}

function node(status, event, start) {
  const [actor, channel] = [tracing(event, 'x-actor'), tracing(event, 'x-channel')];
  const stalled = status.processors.filter((p) => p.stalledOn === event.id);
  return h('li', { key: event.id },
    eventRow(event, {
      lead: h('span.offset', `+${elapsed(Date.parse(event.time) - start)}`),
      remark: actor && h('span.note', `by ${actor}`, channel && event.stream !== 'system' && ` (${channel})`),
    }),
    stalled.map((p) => h('p.holdup', { key: p.name }, pill('stalled'), processorLink(p.name), 'cannot get past this event.')));
}

function recentFlowsPage() {
  const flowOf = (event) => tracing(event, 'x-correlation-id');
  let latest;
  return {
    title: 'Flows', tab: 'flow',
    async load() {
      latest ??= (await get('events', { backward: true, limit: 100 })).events
        .filter((event, i, all) => flowOf(event) && all.findIndex((other) => flowOf(other) === flowOf(event)) === i).slice(0, 20);
    },
    view: () => [
      heading('Flows', 'A flow is a request and everything that followed from it.'),
      lookUp(''),
      latest?.length > 0 && section('Recently active', table([
        { title: 'Flow', style: 'lead', cell: (event) => h('a.id', { href: link('flow', { id: flowOf(event) }) }, flowOf(event)) },
        { title: 'Latest event', cell: (event) => event.type },
        { title: 'By', cell: (event) => tracing(event, 'x-actor') },
        { title: 'When', style: 'figure', cell: (event) => relative(event.time) },
      ], latest, flowOf)),
    ],
  };
}
