// Pages are built from elements and text nodes, never from markup, so no data can become any.

const handlers = ['onclick', 'onsubmit', 'onchange', 'ontoggle'];

// h makes an element from 'tag.class.class', optional attributes, and children.
// Attributes and children that are false, null or undefined are left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(' ');
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (isAbsent(value)) continue;
    if (handlers.includes(name)) element[name] = value;
    else if (name === 'class') element.classList.add(value);
    else element.setAttribute(name === 'key' ? 'data-key' : name, value === true ? '' : value);
  }
  for (const child of children.flat(Infinity)) {
    if (!isAbsent(child)) element.append(child);
  }
  return element;
}

const isAbsent = (value) => value === false || value === null || value === undefined;

// render makes parent show children. It changes only what differs, so focus,
// selection, typed text and opened rows outlast an update.
export function render(parent, ...children) {
  patchChildren(parent, h('div', children));
}

function patchChildren(parent, model) {
  const spare = new Map();
  for (const node of parent.childNodes) {
    if (!spare.has(identity(node))) spare.set(identity(node), []);
    spare.get(identity(node)).push(node);
  }
  const wanted = [...model.childNodes].map((node) => patch(spare.get(identity(node))?.shift(), node));
  for (const node of [...spare.values()].flat()) node.remove();

  // Moving a node drops its focus and selection, so the others move around the one in use.
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next || (node.parentNode === parent && isInUse(node))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? node.classList?.[0] ?? ''}`;

const isSelected = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);

const isInUse = (node) => node.contains(document.activeElement) || isSelected(node);

function patch(node, model) {
  if (!node) return model;
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== model.data && !isSelected(node)) node.data = model.data;
    return node;
  }
  for (const name of new Set([...node.getAttributeNames(), ...model.getAttributeNames()])) {
    const value = model.getAttribute(name);
    if (name === 'open' || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  for (const name of handlers) node[name] = model[name];
  patchChildren(node, model);
  return node;
}

// redraw asks for the page to be drawn again, and reload for fresh data first.
export const redraw = () => dispatchEvent(new Event('redraw'));
export const reload = () => dispatchEvent(new Event('reload'));

// link returns the address of one of the console's pages.
export function link(page, params = {}) {
  const query = encode(params);
  return `#/${page}${query && '?'}${query}`;
}

// encode leaves out empty parameters, and repeats those that are lists.
export function encode(params) {
  const pairs = Object.entries(params).flatMap(([name, value]) => [value].flat().filter(Boolean).map((one) => [name, one]));
  return new URLSearchParams(pairs).toString();
}
