// The items of one automation or managed list.

import { instructionButton } from './actions.js';
import { get } from './api.js';
import { h, link } from './dom.js';
import { count, kindOf, number, relative, sentence } from './format.js';
import { empty, heading, pill, processorLink, table, tabs } from './parts.js';
import { payload, preview } from './payload.js';
import { hasList, stateOf, troubled } from './trouble.js';

const statuses = {
  automation: ['due', 'deferred'],
  'managed-list': ['pending', 'processing', 'failed', 'abandoned', 'cancelled', 'completed'],
};
const itemActions = { pending: 'cancel', processing: 'cancel', failed: 'cancel', abandoned: 'retry', cancelled: 'retry' };

export function todoPage(params) {
  const [wanted, cursor] = [params.get('status'), params.get('cursor')];
  let name = params.get('processor');
  let page;
  return {
    title: 'To-do', tab: 'todo',
    async load(status) {
      name ??= [...troubled(status), ...status.processors].find(hasList)?.name;
      if (name) page = await get('items', { processor: name, status: wanted, cursor, limit: 50 });
    },
    view(status) {
      const lists = status.processors.filter(hasList);
      const p = lists.find((list) => list.name === name);
      if (lists.length === 0) return [heading('To-do'), empty('This app has no automations or managed lists.')];
      const here = (changes) => link('todo', { processor: name, status: wanted, ...changes });
      return [
        heading('To-do', p && [`The ${kindOf(p)} `, processorLink(name), ` is ${stateOf(p)}, with ${count(p.backlog, 'open item')}.`],
          p && ['retry-all', 'sweep'].map((action) => instructionButton(status, p, action))),
        h('div.filters',
          tabs('List', lists.map((list) => ({
            label: [list.name, h('span.amount', number(list.backlog))], href: link('todo', { processor: list.name }), current: list === p,
          }))),
          p && tabs('Status', [null, ...statuses[p.kind]].map((one) => ({ label: sentence(one ?? 'all'), href: here({ status: one }), current: one === wanted })))),
        p && page && [
          page.items.length > 0 ? itemTable(status, p, page.items) : empty(wanted ? `No item is ${wanted}.` : 'Nothing to do.'),
          h('div.pager',
            h('p.note', page.partial && 'Only the front of this list can be seen from here.'),
            cursor && h('a.button', { key: 'first', href: here({}) }, 'First page'),
            page.next && h('a.button', { key: 'next', href: here({ cursor: page.next }) }, 'Next page')),
        ],
      ];
    },
  };
}

function itemTable(status, p, items) {
  const managed = p.kind === 'managed-list';
  const errorOf = (item) => item.lastError ?? (item.status === 'due' && p.lastFailure?.item === item.id && p.lastFailure.error);
  return table([
    { title: 'Item', style: 'lead', cell: (item) => h('code.name', item.id) },
    { title: 'Status', cell: (item) => [pill(item.status), item.attempts > 0 && h('span.attempts', attempts(item))] },
    { title: 'Value', style: 'prose', cell: (item) => (item.value || errorOf(item)) && [value(item), errorOf(item) && h('p.error', errorOf(item))] },
    { title: 'Added', style: 'figure', cell: (item) => item.addedAt && relative(item.addedAt) },
    managed ? { title: 'Progress', style: 'figure', cell: progress } : { title: 'Due', style: 'figure', cell: (item) => item.dueAt && relative(item.dueAt) },
    { title: '', style: 'controls', cell: (item) => h('div.actions',
      item.correlationId && h('a', { href: link('flow', { id: item.correlationId }) }, 'Flow'),
      instructionButton(status, p, itemActions[item.status], { item: item.id })) },
  ], items, (item) => item.id);
}

function progress({ status, processedAt, dueAt, completedAt }) {
  if (completedAt) return h('div.step', 'done ', relative(completedAt));
  const next = dueAt && h('div.step', status === 'processing' ? 'times out ' : 'due ', relative(dueAt));
  return processedAt ? [h('div.step', 'tried ', relative(processedAt)), next] : next;
}

const attempts = (item) => `attempt ${item.attempts}${item.maxAttempts ? ` of ${item.maxAttempts}` : ''}`;

const value = (item) => item.value && h('details.value', h('summary', preview(item.value)), payload(item.value));
