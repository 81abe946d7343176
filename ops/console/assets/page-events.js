// The event browser. It holds still while it is read, and says when the log has grown.

import { get } from './api.js';
import { h, link, redraw, reload } from './dom.js';
import { eventRow } from './event.js';
import { count, number } from './format.js';
import { empty, field, form, heading, textInput } from './parts.js';

const pageSize = 50;

export function eventsPage(params, left) {
  const filter = { type: params.getAll('type'), tag: params.getAll('tag'), stream: params.get('stream'), id: params.get('id') };
  const upTo = params.get('upTo');
  const fresh = () => ({ events: [], more: true, next: upTo });
  let search = fresh();
  const isFull = () => search.events.length >= pageSize || !search.more;

  // The app answers in bounded steps, so a rare match takes many.
  async function advance(own) {
    own.running = true;
    try {
      while (own === search && !isFull() && !left.aborted) {
        const page = await get('events', { ...filter, upTo: own.next, backward: true, limit: pageSize - own.events.length });
        Object.assign(own, { events: [...own.events, ...page.events], more: page.more, next: page.next, head: own.head ?? page.head, error: null });
        redraw();
      }
    } catch (error) {
      own.error = error.message;
      redraw();
    }
    own.running = false;
  }
  const showNewest = () => {
    search = fresh();
    reload();
  };

  return {
    title: 'Events', tab: 'events',
    load() { if (!search.running) advance(search); },
    view: (status) => [
      heading('Events', 'Newest first. Times are UTC.',
        !upTo && status.head > search.head && h('button', { onclick: showNewest }, `Refresh: ${count(status.head - search.head, 'new event')} in the log`)),
      filterForm(status, filter, search.events),
      chips(filter),
      search.error && h('p.problem', search.error),
      search.events.length > 0 && h('div.panel', search.events.map((event) => eventRow(event, { open: Boolean(filter.id) }))),
      search.events.length === 0 && !search.more && empty('No event matches. Types and tags must match exactly.'),
      h('div.pager',
        h('p.note', !isFull() && !search.error && search.head > 0 && `Searching: ${number(search.next)} older events to go…`),
        upTo && !filter.id && h('a.button', { key: 'newest', href: link('events', filter) }, 'Newest'),
        isFull() && search.more && h('a.button', { key: 'older', href: link('events', { ...filter, upTo: search.next }) }, 'Older')),
    ],
  };
}

function filterForm(status, filter, events) {
  const add = (list, value) => [...new Set([...list, value])];
  const submit = ({ type, tag, stream, id }, element) => {
    location.hash = link('events', id ? { id } : { type: add(filter.type, type), tag: add(filter.tag, tag), stream });
    element.reset();
  };
  const options = (values) => [...new Set(values)].sort().map((value) => h('option', { value }));
  return form('form.search', submit,
    field('Type', textInput('type', { list: 'types', placeholder: 'any type' })),
    field('Tag', textInput('tag', { list: 'tags', placeholder: 'entity:id' })),
    field('Stream', h('select', { name: 'stream', onchange: (event) => event.target.form.requestSubmit() },
      h('option', { value: '' }, 'any stream'),
      [...new Set([...status.streams, filter.stream])].filter(Boolean).map((stream) => h('option', { value: stream, selected: stream === filter.stream }, stream)))),
    field('Event id', textInput('id', { placeholder: 'any id' })),
    h('button.primary', 'Filter'),
    h('datalist', { key: 'types', id: 'types' }, options(events.map((event) => event.type))),
    h('datalist', { key: 'tags', id: 'tags' }, options(events.flatMap((event) => event.tags?.slice(0, 3) ?? []))));
}

function chips(filter) {
  const active = Object.entries(filter).flatMap(([name, values]) => [values].flat().filter(Boolean).map((value) => ({ name, value })));
  const without = ({ name, value }) => link('events', { ...filter, [name]: [filter[name]].flat().filter((other) => other !== value) });
  return active.length > 0 && h('div.chips', active.map((chip) =>
    h('a.chip', { href: without(chip), 'aria-label': `Remove the filter on ${chip.name} ${chip.value}` }, h('span.note', chip.name), chip.value, h('span.note', '×'))));
}
