// Making and updating elements. A string only ever becomes a text node or an attribute, so none can become markup.

/** The handlers that `patch` carries over. */
const HANDLERS = ["onclick", "onchange", "oninput"];

/**
 * What is absent leaves a comment, so that its siblings keep their places from one `patch` to the next.
 * @param {Child} child
 * @returns {Node[]}
 */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child instanceof Node) return [child];
  return [child === false || child === null || child === undefined ? new Comment() : new Text(String(child))];
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (typeof value === "function") Reflect.set(element, name, value);
    // The content security policy forbids the attribute `style`, but not the object.
    else if (typeof value === "object") Object.assign(element.style, value);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Attributes} attributes @param {Child[]} children
 */
export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Child[]} children */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Changes the content of `parent` into `children` in place, which keeps focus, selection and scrolling.
 * @param {Element} parent @param {Child[]} children
 */
export function patch(parent, ...children) {
  const [present, wanted] = [[...parent.childNodes], nodes(children)];
  wanted.forEach((node, index) => {
    const old = present[index];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old instanceof HTMLElement || old instanceof SVGElement) morph(old, /** @type {typeof old} */ (node));
    else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  });
  for (const surplus of present.slice(wanted.length)) surplus.remove();
}

/** @param {HTMLElement | SVGElement} old @param {HTMLElement | SVGElement} fresh */
function morph(old, fresh) {
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) Reflect.set(old, name, Reflect.get(fresh, name));
  const choice = fresh instanceof HTMLSelectElement ? fresh.value : undefined;
  patch(old, [...fresh.childNodes]);
  if (old instanceof HTMLSelectElement && choice !== undefined && old.value !== choice) old.value = choice;
}

/** The value of the control that an event came from. @param {Event} event */
export const valueOf = (event) => /** @type {HTMLInputElement} */ (event.target).value;
