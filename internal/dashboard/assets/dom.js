// Building and updating elements. A string is always text here, and never markup.

/** @typedef {Node | string | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

const drawn = new Set(["svg", "path", "rect", "title"]);

/**
 * Makes an element of a tag with its classes, such as "p.quiet".
 * @param {string} selector
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 * @returns {Element}
 */
export function h(selector, attributes = {}, ...children) {
  const [tag = "", ...classes] = selector.split(".");
  const element = drawn.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children.flat()) {
    if (child) element.append(child);
  }
  return element;
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * Gives an element these children. It changes only what differs, so that a refresh keeps the
 * focus, the selection and what has been typed.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function show(parent, ...children) {
  const focused = document.activeElement;
  morphChildren(parent, h("div", {}, ...children));
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/**
 * Tells which old node may stand for a new one. An element with a data-key never turns into another.
 * @param {Node} node
 */
function identity(node) {
  return node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key") ?? node.classList[0]}` : node.nodeName;
}

/**
 * @param {Element} parent
 * @param {Element} model
 */
function morphChildren(parent, model) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const next = [...model.childNodes].map((wanted) => {
    const old = spare.get(identity(wanted))?.shift();
    return old ? morph(old, wanted) : wanted;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let place = parent.firstChild;
  for (const node of next) {
    if (node === place) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/**
 * @param {ChildNode} old
 * @param {ChildNode} model
 */
function morph(old, model) {
  if (old.isEqualNode(model)) return old;
  if (old instanceof Element && model instanceof Element) {
    for (const name of old.getAttributeNames()) {
      if (!model.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of model.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    morphChildren(old, model);
  } else {
    old.nodeValue = model.nodeValue;
  }
  return old;
}
