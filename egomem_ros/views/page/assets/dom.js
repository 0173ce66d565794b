// Text from the memory is only ever added as text nodes and attribute values, never as markup.
const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("grid").namespaceURI, tag), attributes, children);
const button = (text, onclick, attributes = {}) => html("button", { type: "button", onclick, ...attributes }, text);
const number = (value) => value.toLocaleString("en");
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// Makes a node for each item, and keeps those whose `look` is as it was, so that a refresh loses no focus and no click.
function reconcile(parent, items, look, make) {
  const old = new Map([...parent.children].map((node) => [node.look, node]));
  const nodes = items.map((item) => {
    const key = JSON.stringify(look(item));
    const node = old.get(key) ?? make(item);
    old.delete(key);
    return Object.assign(node, { look: key, item });
  });
  const kept = new Set(nodes);
  for (const node of [...parent.children]) if (!kept.has(node)) node.remove();
  nodes.forEach((node, n) => parent.children[n] === node || parent.insertBefore(node, parent.children[n] ?? null));
  return nodes;
}

const cropOf = (id) => pictureOf(source.crop(id));

function pictureOf(src) {
  const image = src && html("img", { src, alt: "", loading: "lazy", draggable: false, onerror: () => image.remove() });
  return html("span", { class: "picture" }, image);
}

function rectangle([x, y, right, bottom]) {
  return svg("rect", { x, y, width: right - x, height: bottom - y });
}

let toastTimer;
function toast(text) {
  Object.assign(byId("toast"), { textContent: sentence(text), hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").hidden = true), 5000);
}
