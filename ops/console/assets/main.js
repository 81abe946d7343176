// The shell: it picks the page that the address names, and keeps it current.
// A page is {title, tab, load(status), view(status)}.

import { get } from './api.js';
import { h, link, render } from './dom.js';
import { relative, setClock } from './format.js';
import { ailing, clusterPage } from './page-cluster.js';
import { eventsPage } from './page-events.js';
import { flowPage } from './page-flow.js';
import { processorPage, processorsPage } from './page-processors.js';
import { todoPage } from './page-todo.js';
import { investigate, troubled } from './trouble.js';

const refreshInterval = 1500;
const readinessInterval = 5000;

const pages = new Map(Object.entries({ processor: processorPage, todo: todoPage, events: eventsPage, flow: flowPage, cluster: clusterPage }));
const [bar, alerts, main] = ['bar', 'alerts', 'page'].map((id) => document.getElementById(id));

let page, leaving, status, statusError;
let readiness = { ok: true };
let asked = 0;

function navigate() {
  const [, name, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  const before = page;
  leaving?.abort();
  leaving = new AbortController();
  page = (pages.get(name) ?? processorsPage)(new URLSearchParams(query), leaving.signal);
  if (before) scrollTo(0, 0);
  if (before && before.title !== page.title) {
    main.replaceChildren();
    main.focus({ preventScroll: true });
  }
  draw();
  load(page);
}

async function load(own) {
  if (!status || own.loading) return;
  own.loading = true;
  try {
    await own.load?.(status);
    own.error = null;
  } catch (error) {
    own.error = error.message;
  }
  own.loading = false;
  draw();
}

async function refresh() {
  const turn = ++asked;
  try {
    const fresh = await get('status');
    setClock(fresh.now);
    fresh.processors = await Promise.all(fresh.processors.map(investigate));
    if (fresh.clustered) await get('cluster').then((cluster) => { fresh.cluster = cluster; }, (error) => { fresh.clusterError = error.message; });
    if (turn !== asked) return;
    [status, statusError] = [fresh, null];
    load(page);
  } catch (error) {
    statusError = error.message;
  }
  draw();
}

async function checkReadiness() {
  readiness = await get('ready').catch(() => readiness);
  draw();
}

function draw() {
  render(alerts,
    statusError && h('p', { key: 'status' }, h('strong', status ? 'This page is out of date. ' : 'Nothing to show yet. '), statusError),
    !readiness.ok && h('p', { key: 'ready' }, h('strong', 'This instance cannot take writes, instructions included. '), readiness.problem));
  if (!status) return;
  const inTrouble = troubled(status).length;
  document.title = `${inTrouble > 0 ? `(${inTrouble}) ` : ''}${page.title} · ${status.app}`;
  main.classList.toggle('stale', Boolean(statusError));
  render(bar, topBar(inTrouble));
  render(main, page.view(status), page.error && !statusError && h('p.problem', { key: 'error' }, page.error));
}

function topBar(inTrouble) {
  const tab = (name, label, badge) =>
    h('a', { key: name, href: link(name), 'aria-current': page.tab === name && 'page' }, label, badge > 0 && h('span.badge', String(badge)));
  return [
    h('div.brand', h('img', { src: 'assets/icon.svg', alt: 'Duly' }), h('strong', status.app), status.environment && h('span.stream', status.environment)),
    h('nav', { 'aria-label': 'Pages' },
      tab('', 'Processors', inTrouble), tab('todo', 'To-do'), tab('events', 'Events'), tab('flow', 'Flows'),
      status.clustered && tab('cluster', 'Cluster', ailing(status.cluster).length)),
    h('div.session',
      statusError ? h('span.pill.bad', 'last seen ', relative(status.now)) : h('span.pill.good', 'live'),
      h('span.note', [status.who, !status.mayOperate && 'read only'].filter(Boolean).join(', '))),
  ];
}

// repeat rests while the tab is hidden, and never overlaps its own calls.
async function repeat(task, interval) {
  for (;;) {
    await task();
    await new Promise((resume) => setTimeout(resume, interval));
    if (document.hidden) await new Promise((resume) => document.addEventListener('visibilitychange', resume, { once: true }));
  }
}

addEventListener('hashchange', navigate);
addEventListener('redraw', draw);
addEventListener('reload', refresh);
navigate();
repeat(refresh, refreshInterval);
repeat(checkReadiness, readinessInterval);
