// What is wrong with a processor, and what to do next.

import { instructionButton } from './actions.js';
import { get, stalledEvent } from './api.js';
import { h, link } from './dom.js';
import { eventRow } from './event.js';
import { age, count, kindOf, number, relative, sinceMillis } from './format.js';
import { failure, pill, processorLink, toneOf } from './parts.js';

const urgency = ['stalled', 'failing', 'unassigned', 'stopped', 'behind', 'stuck', 'abandoned'];
// A handler that hangs never fails, and shows only in the age of its work.
const behindAfter = 5 * 60 * 1000;
const abandonedCounted = 20;
// Giving up can be an item's proper end, so it is trouble only while it is news.
const abandonedIsNewsFor = 24 * 60 * 60 * 1000;

export const hasList = (p) => p.kind === 'automation' || p.kind === 'managed-list';

export const stateOf = (p) => (p.stalledOn && p.state === 'failing' ? 'stalled' : p.state);

// troubleOf names a processor's trouble in a word, if it has any.
export function troubleOf(p) {
  if (p.state !== 'running') return stateOf(p);
  if (p.itemsStuck > 0) return 'stuck';
  if (p.backlogSince && sinceMillis(p.backlogSince) > behindAfter) return 'behind';
  return p.abandoned.length > 0 ? 'abandoned' : undefined;
}

// troubled returns the processors that need someone, the worst first.
export const troubled = (status) =>
  status.processors.filter(troubleOf).sort((a, b) => urgency.indexOf(troubleOf(a)) - urgency.indexOf(troubleOf(b)));

// investigate adds to a processor's status its stalled event and its lately abandoned items.
// If they cannot be had soon, as from a list that is being rebuilt, the status is worth showing without them.
export async function investigate(p) {
  const wanted = { processor: p.name, status: 'abandoned', limit: abandonedCounted + 1 };
  const [event, abandoned] = await Promise.allSettled([
    stalledEvent(p),
    p.instructions.includes('retry') && p.state === 'running' && get('items', wanted, 2000),
  ]);
  const isNews = (item) => sinceMillis(item.processedAt ?? item.addedAt) < abandonedIsNewsFor;
  return { ...p, event: event.value, abandoned: abandoned.value?.items?.filter(isNews) ?? [] };
}

export function incident(status, p) {
  const trouble = troubleOf(p);
  const { summary, cause, advice } = diagnose(p, trouble);
  const listed = hasList(p) && link('todo', { processor: p.name, status: trouble === 'abandoned' && 'abandoned' });
  return h('article.incident', { key: p.name, class: toneOf(trouble) },
    h('header', pill(trouble), h('h3', processorLink(p.name)), h('span.note', kindOf(p), p.holder && ` on ${p.holder}`)),
    h('p.summary', summary),
    cause && failure(cause),
    p.event && h('div.panel', eventRow(p.event)),
    h('footer',
      h('p.note', advice),
      h('div.actions',
        listed && h('a.button', { href: listed, class: trouble === 'abandoned' && 'primary' }, 'See items'),
        instructionButton(status, p, 'skip', { subject: p.event && `${p.event.type} at position ${p.event.position}\n${p.event.id}` }),
        instructionButton(status, p, 'restart', { primary: true }))));
}

function diagnose(p, trouble) {
  const lastError = p.lastFailure?.error;
  const tries = p.consecutiveFailedBatches;
  const failed = ['Failed', p.lastFailure && [' ', relative(p.lastFailure.at)], tries > 1 && `, ${number(tries)} times in a row`, '. '];
  switch (trouble) {
    case 'stalled':
      return {
        summary: ['Cannot get past one event. ', failed, waiting(p)], cause: lastError,
        advice: 'It keeps retrying. Fix the cause, or skip the event if it can never succeed.',
      };
    case 'failing':
      if (p.callsOverdue > 0) {
        return {
          summary: [`Has ${count(p.callsOverdue, 'overdue call')}: cancelled, but still running. `, waiting(p)], cause: lastError,
          advice: 'Such a call keeps its lane and its worker. Make the handler return when its context ends. Until then, a hand-over moves the work to another instance.',
        };
      }
      return {
        summary: [p.lastFailure?.item && ['Held up by item ', h('code', p.lastFailure.item), '. '], failed, waiting(p)], cause: lastError,
        advice: 'It keeps retrying, with growing pauses. Once the cause is fixed, you can cut the pause short.',
      };
    case 'stopped':
      return {
        summary: [p.stoppedBy.by === p.name ? 'Stopped itself ' : ['Stopped by ', h('strong', p.stoppedBy.by), ' '], relative(p.stoppedBy.at), '. ', waiting(p)],
        cause: p.stoppedBy.reason,
        advice: p.stalledOn ? 'Deploy a build that can handle the event and restart it, or skip the event.' : 'It stays stopped on every instance until someone restarts it.',
      };
    case 'abandoned':
      return {
        summary: `Gave up on ${p.abandoned.length > abandonedCounted ? `over ${abandonedCounted} items` : count(p.abandoned.length, 'item')} in the last 24 hours. The rest of the list goes on.`,
        cause: p.abandoned[0].lastError,
        advice: 'An abandoned item is not tried again unless you retry it.',
      };
    case 'behind':
      return {
        summary: ['It reports no failure, but its work is late. ', waiting(p)],
        advice: 'If the backlog shrinks, it is catching up. If not, a call may hang, or its items wait for something else.',
      };
    case 'stuck':
      return {
        summary: [`Set aside ${count(p.itemsStuck, 'item')} that failed or stayed on the list, so that the others can pass. `, waiting(p)], cause: lastError,
        advice: 'Items that are set aside are tried again by themselves.',
      };
    default:
      return {
        summary: ['No instance runs it. ', waiting(p)], cause: p.consecutiveFailedBatches > 0 && lastError,
        advice: 'Start an instance that has this processor and may hold leases. In a cluster, check the quorum.',
      };
  }
}

function waiting(p) {
  const amount = p.backlog > 0 ? `Its list has ${count(p.backlog, 'item')}` : p.lag > 0 && `It is ${count(p.lag, 'event')} behind`;
  return amount && [amount, p.backlogSince && [', and work has waited ', h('strong', age(p.backlogSince))], '.'];
}
