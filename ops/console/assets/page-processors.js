// The front page, with trouble first, and the page of one processor.

import { instructionButton } from './actions.js';
import { history } from './api.js';
import { h, link } from './dom.js';
import { age, count, kindOf, number, relative, sentence } from './format.js';
import { empty, facts, failure, heading, pill, processorLink, section, table } from './parts.js';
import { hasList, incident, stateOf, troubled, troubleOf } from './trouble.js';

const holderOf = (p) => (p.leased ? p.holder : 'every instance');

export function processorsPage() {
  let past = [];
  return {
    title: 'Processors', tab: '',
    async load() { past = await history(8); },
    view(status) {
      const trouble = troubled(status);
      return [
        heading(headline(status.processors.length, trouble.length), `The log holds ${count(status.head, 'event')}, as seen from ${status.instance}.`),
        h('div.incidents', trouble.map((p) => incident(status, p))),
        status.processors.length > 0 && section('All processors', processorTable([...trouble, ...status.processors.filter((p) => !troubleOf(p))])),
        past.length > 0 && section('Recent instructions', historyTable(past)),
      ];
    },
  };
}

function headline(total, inTrouble) {
  if (total === 0) return 'This app has no processors';
  if (inTrouble === 0) return total === 1 ? 'The processor is running' : `All ${total} processors are running`;
  return `${inTrouble} of ${count(total, 'processor')} ${inTrouble === 1 ? 'needs' : 'need'} attention`;
}

const processorTable = (processors) => table([
  { title: 'Processor', style: 'lead', cell: (p) => [processorLink(p.name), h('span.note', kindOf(p))] },
  { title: 'State', cell: (p) => pill(stateOf(p)) },
  { title: 'Holder', cell: (p) => holderOf(p) && h(p.leased ? 'span' : 'span.note', holderOf(p)) },
  { title: 'Lag', style: 'figure', cell: (p) => p.lag > 0 && number(p.lag) },
  { title: 'Backlog', style: 'figure', cell: (p) => p.backlog > 0 && h('a', { href: link('todo', { processor: p.name }) }, number(p.backlog)) },
  { title: 'Oldest waiting', style: 'figure', cell: (p) => p.backlogSince && age(p.backlogSince) },
  { title: 'Handled', style: 'figure', cell: (p) => p.itemsHandled > 0 && number(p.itemsHandled) },
  { title: 'Last failure', style: 'figure', cell: (p) => p.lastFailure && relative(p.lastFailure.at) },
], processors, (p) => p.name);

const historyTable = (past) => table([
  { title: 'Instruction', style: 'lead', cell: (i) => [h('span', sentence(i.action ?? 'unknown')), processorLink(i.processor), target(i)] },
  { title: 'Who', cell: (i) => i.by },
  { title: 'Why', style: 'prose', cell: (i) => i.reason },
  { title: 'When', style: 'figure', cell: (i) => relative(i.time) },
], past, (i) => i.id);

function target({ event, item, matching, to }) {
  if (matching) return h('span', 'matching ', h('code', matching));
  if (event) return h('a.id', { href: link('events', { id: event }) }, event);
  return item ? h('code', item) : to && h('span', `to ${to}`);
}

export function processorPage(params) {
  const name = params.get('name') ?? '';
  let past = [];
  return {
    title: name, tab: '',
    async load() { past = await history(50, name); },
    view(status) {
      const p = status.processors.find((candidate) => candidate.name === name);
      if (!p) return [heading(name), empty('This deployment has no processor of that name.')];
      return [
        heading(name, sentence(kindOf(p)),
          hasList(p) && h('a.button', { href: link('todo', { processor: name }) }, 'To-do list'),
          !troubleOf(p) && instructionButton(status, p, 'restart'),
          ['sweep', 'rebuild', 'hand-over', 'stop'].map((action) => instructionButton(status, p, action))),
        h('div.incidents', troubleOf(p) && incident(status, p)),
        section('Status', h('div.panel.figures', figures(p))),
        p.lastFailure && p.state !== 'failing' && section('Last failure', lastFailure(p.lastFailure)),
        section('Instructions', past.length > 0 ? historyTable(past) : empty('Nobody has given it an instruction.')),
      ];
    },
  };
}

const waits = { rate: 'its rate limit', 'retry-after': 'the other system', backoff: 'a backoff' };

const figures = (p) => facts([
  ['State', pill(stateOf(p))],
  ['Holder', holderOf(p) || 'nobody'],
  ['Position', number(p.position)],
  ['Lag', number(p.lag)],
  ['Backlog', hasList(p) && number(p.backlog)],
  ['Oldest waiting', p.backlogSince && age(p.backlogSince)],
  ['Handled', number(p.itemsHandled)],
  ['Failed', number(p.itemsFailed)],
  ['Set aside', p.itemsStuck > 0 && number(p.itemsStuck)],
  ['Abandoned', p.itemsAbandoned > 0 && number(p.itemsAbandoned)],
  ['Calls in flight', hasList(p) && number(p.callsInFlight)],
  ['Overdue calls', p.callsOverdue > 0 && number(p.callsOverdue)],
  ['Oldest call', p.oldestCall && [age(p.oldestCall.since), ', on ', h('code', p.oldestCall.item)]],
  ['Held back by', p.waiting && [waits[p.waiting.reason] ?? p.waiting.reason, p.waiting.until && [', next call ', relative(p.waiting.until)]]],
  ...Object.entries(p.settings ?? {}).map(([setting, value]) => [sentence(setting.replace(/[A-Z]/g, (c) => ` ${c.toLowerCase()}`)), value]),
]);

const lastFailure = ({ error, at, item, event }) =>
  h('div.panel.padded', h('p.note', relative(at), (item || event) && [', on ', target({ item, event })]), failure(error));
