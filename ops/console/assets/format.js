import { h } from './dom.js';

let clockOffset = 0;

// setClock makes ages follow the app's clock, not that of the operator's machine.
export function setClock(now) {
  clockOffset = Date.parse(now) - Date.now();
}

export const sinceMillis = (time) => Date.now() + clockOffset - Date.parse(time);

export const number = (n) => n.toLocaleString('en');

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(millis) {
  const seconds = Math.floor(Math.max(millis, 0) / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes < 1) return `${seconds} s`;
  if (hours < 1) return `${minutes} min`;
  if (hours < 48) return minutes % 60 ? `${hours} h ${minutes % 60} min` : `${hours} h`;
  return `${Math.floor(hours / 24)} days`;
}

const stamp = (time, text) => h('time', { datetime: time, title: time }, text);

// age is how long ago a time was, as in "14 min".
export const age = (time) => stamp(time, duration(sinceMillis(time)));

// relative places a time, as in "14 min ago" or "in 2 h".
export function relative(time) {
  const millis = sinceMillis(time);
  if (Math.abs(millis) < 2000) return stamp(time, 'just now');
  return stamp(time, millis > 0 ? `${duration(millis)} ago` : `in ${duration(-millis)}`);
}

// absolute gives a time in UTC, so that two people on a call read the same.
export const absolute = (time) => stamp(time, new Date(time).toISOString().slice(0, 19).replace('T', ' '));

// tracing returns the value of one of an event's tracing tags.
export const tracing = (event, name) => event.tags?.find((tag) => tag.startsWith(`${name}:`))?.slice(name.length + 1);

const kinds = { 'managed-list': 'managed list', 'read-model': 'read model' };

export const kindOf = (processor) => kinds[processor.kind] ?? (processor.kind || 'processor');
