// The small pieces that the pages share.

import { h, link } from './dom.js';

const tones = {
  running: 'good', completed: 'good', leader: 'good', reachable: 'good',
  stalled: 'bad', failing: 'bad', unassigned: 'bad', unreachable: 'bad',
  stopped: 'warn', behind: 'warn', stuck: 'warn', failed: 'warn', abandoned: 'warn', 'catching up': 'warn',
  due: 'busy', processing: 'busy',
};

export const toneOf = (word) => tones[word] ?? 'plain';

export const pill = (word) => h('span.pill', { class: toneOf(word) }, word);

export const none = () => h('span.none', '–');

export const empty = (...text) => h('p.empty', text);

export const failure = (text) => h('pre.failure', { tabindex: 0 }, text);

export const heading = (title, note, ...controls) =>
  h('div.heading', h('div', h('h1', title), note && h('p.note', note)), controls.length > 0 && h('div.actions', controls));

export const section = (title, ...content) => h('section', { key: title }, h('h2', title), content);

export const processorLink = (name) => h('a.name', { href: link('processor', { name }) }, name);

// facts lists the pairs of label and value that have a value.
export const facts = (pairs) =>
  h('dl.facts', pairs.filter(([, value]) => value).map(([label, value]) => h('div', { key: label }, h('dt', label), h('dd', value))));

// table shows rows under columns of {title, cell, style}. On a phone each row
// becomes a card, without the cells that are empty.
export function table(columns, rows, keyOf) {
  const cell = (column, row) => {
    const content = column.cell(row);
    return h('td', { class: column.style, 'data-label': column.title, 'data-empty': !content }, content || (column.style !== 'controls' && none()));
  };
  return h('div.panel', h('table',
    h('thead', h('tr', columns.map((column) => h('th', { scope: 'col', class: column.style }, column.title)))),
    h('tbody', rows.map((row) => h('tr', { key: keyOf(row) }, columns.map((column) => cell(column, row)))))));
}

// tabs shows links of {label, href, current}.
export const tabs = (label, choices) =>
  h('nav.tabs', { key: label, 'aria-label': label }, choices.map((choice) =>
    h('a', { key: choice.href, href: choice.href, 'aria-current': choice.current && 'true' }, choice.label)));

export const field = (label, control) => h('label', { key: label }, h('span', label), control);

export const textInput = (name, attributes = {}) =>
  h('input', { name, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...attributes });

// form calls submit with the trimmed values of its fields.
export function form(selector, submit, ...content) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit(Object.fromEntries([...new FormData(event.target)].map(([name, value]) => [name, value.trim()])), event.target);
  };
  return h(selector, { onsubmit }, content);
}
