// What an operator can do. Each action is confirmed in a dialog, which updates of the page leave alone.

import { post } from './api.js';
import { h, reload, render } from './dom.js';
import { field, form, textInput } from './parts.js';

const instructions = {
  restart: {
    label: (p) => (p.state === 'stopped' ? 'Restart' : 'Retry now'),
    title: (p) => (p.state === 'stopped' ? `Restart ${p.name}` : `Retry ${p.name} now`),
    effect: 'It carries on from where it stands, without waiting for its next try. Nothing is skipped.',
  },
  skip: {
    label: () => 'Skip event',
    title: (p) => `Skip an event in ${p.name}`,
    effect: 'It will never act on this event, and moves on to those behind it. This cannot be undone. Other processors still get the event.',
    grave: true,
  },
  stop: {
    label: () => 'Stop',
    title: (p) => `Stop ${p.name}`,
    effect: 'It finishes its running items, then waits on every instance until someone restarts it. Its work piles up, and none is lost.',
    grave: true,
  },
  'hand-over': {
    label: () => 'Hand over',
    title: (p) => `Hand over ${p.name}`,
    effect: 'Its holder gives up the lease. If no other instance takes it within three seconds, the holder carries on.',
    extra: () => field('To instance (optional)', textInput('to', { placeholder: 'any other' })),
  },
  sweep: {
    label: () => 'Sweep',
    title: (p) => `Sweep ${p.name}`,
    effect: 'It looks at its waiting items now, instead of at its next round.',
  },
  retry: {
    label: () => 'Retry',
    title: (p) => `Retry an item of ${p.name}`,
    effect: 'The item becomes pending again, with fresh attempts. What was done when it was abandoned is not undone.',
  },
  'retry-all': {
    label: () => 'Retry all',
    title: (p) => `Retry the abandoned items of ${p.name}`,
    effect: 'They become pending again, with fresh attempts. Cancelled items are left alone. What was done when they were abandoned is not undone.',
    extra: () => field('Only those whose last error holds (optional)', textInput('matching', { maxlength: 1000 })),
  },
  cancel: {
    label: () => 'Cancel item',
    title: (p) => `Cancel an item of ${p.name}`,
    effect: 'The item is closed without another call. If a call is running and brings an answer, it is completed instead. A retry undoes a cancel.',
    grave: true,
  },
  rebuild: {
    label: () => 'Rebuild',
    title: (p) => `Rebuild ${p.name}`,
    effect: 'It is folded again from the start of the log. Until it has caught up, whatever depends on it waits or sees old state.',
  },
};

function fits(processor, action) {
  if (!processor.instructions.includes(action)) return false;
  if (action === 'skip') return Boolean(processor.stalledOn);
  if (action === 'hand-over') return Boolean(processor.holder);
  if (action === 'stop' || action === 'sweep') return processor.state !== 'stopped';
  if (action === 'retry-all') return processor.itemsAbandoned > 0;
  if (action === 'restart') return ['stopped', 'failing'].includes(processor.state) || processor.itemsStuck > 0 || processor.waiting?.reason === 'retry-after';
  return true;
}

// instructionButton is absent if the action does not fit the processor as it is now.
export function instructionButton(status, processor, action, { item, subject, primary } = {}) {
  if (!fits(processor, action)) return false;
  const { label, title, effect, grave, extra } = instructions[action];
  const event = action === 'skip' ? processor.stalledOn : undefined;
  return actionButton(status, {
    key: action, label: label(processor), title: title(processor), effect, grave, primary, extra,
    subject: subject ?? event ?? item,
    send: ({ reason, matching, to }) => post('instructions', { action, processor: processor.name, reason, event, item, matching, to }),
  });
}

export const removalButton = (status, member) => actionButton(status, {
  key: 'remove', label: 'Remove', title: `Remove ${member.name} from the cluster`, grave: true,
  effect: 'It stops counting towards the quorum and gets no more events. To come back, it must join as a new member.',
  subject: `${member.name} at ${member.address}`,
  send: ({ reason }) => post('cluster/removals', { member: member.name, reason }),
});

function actionButton(status, action) {
  return h('button', {
    key: action.key, type: 'button', class: action.primary && 'primary', 'aria-haspopup': 'dialog',
    disabled: !status.mayOperate, title: !status.mayOperate && 'You may read, but not operate',
    onclick: () => ask(status.who, action),
  }, action.label);
}

function ask(who, action) {
  const dialog = document.getElementById('dialog');
  const problem = h('p.problem', { role: 'alert' });
  const confirm = h('button', { class: action.grave ? 'grave' : 'primary' }, action.label);
  const submit = async (values, element) => {
    confirm.disabled = true;
    try {
      await action.send(values);
      if (element.isConnected) dialog.close();
      announce(`Recorded: ${action.title}`);
    } catch (error) {
      if (dialog.open && element.isConnected) render(problem, error.message);
      else announce(`${action.title}: ${error.message}`);
    }
    confirm.disabled = false;
    reload();
  };
  dialog.replaceChildren(form('form', submit,
    h('h2', { id: 'dialog-title' }, action.title),
    action.subject && h('code.subject', action.subject),
    h('p', action.effect),
    field(action.grave ? 'Why' : 'Why (optional)', textInput('reason', { required: Boolean(action.grave), maxlength: 1000, autofocus: true })),
    action.extra?.(),
    problem,
    h('footer',
      h('span.note', 'Recorded as ', h('strong', who)),
      h('button', { type: 'button', onclick: () => dialog.close() }, 'Back'),
      confirm)));
  dialog.showModal();
}

function announce(text) {
  const message = h('p', text);
  document.getElementById('toast').replaceChildren(message);
  setTimeout(() => message.remove(), 6000);
}
