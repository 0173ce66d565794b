"use strict";
// Text from the memory is only ever added as text nodes, never as markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const source = (number) => `data:image/jpeg;base64,${data.pictures[number]}`;
let selected = null;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("map").namespaceURI, tag), attributes, children);

function drawGrid() {
  byId("map").toggleAttribute("hidden", !data.map);
  if (!data.map) return;
  byId("map").setAttribute("viewBox", `0 0 ${data.map.size.join(" ")}`);
  for (const [[x1, y1, x2, y2], label] of data.map.grid) {
    byId("dots").append(svg("line", { x1, y1, x2, y2 }), svg("text", { x: x1 + 3, y: y1 + 13 }, label));
  }
}

function addObject(object) {
  const colour = data.colours[object.status];
  const number = object.crop ?? object.picture;
  object.card = html(
    "button", { class: "card", title: object.title },
    number === null ? "" : html("img", { src: source(number), alt: "", loading: "lazy" }),
    html("span", {}, object.title),
    html("span", { style: `color: ${colour}` }, object.state),
  );
  object.card.onclick = () => select(object);
  byId("gallery").append(object.card);
  if (!object.at) return;
  object.dot = svg("circle", { cx: object.at[0], cy: object.at[1], r: 5, fill: colour }, svg("title", {}, object.title));
  object.dot.onclick = () => {
    select(object);
    object.card.scrollIntoView({ block: "nearest" });
  };
  byId("dots").append(object.dot);
}

function select(object) {
  selected?.card.removeAttribute("aria-pressed");
  selected = object;
  object.card.setAttribute("aria-pressed", "true");
  byId("detail").hidden = false;
  for (const part of ["title", "summary", "appearance"]) byId(part).textContent = object[part];
  const row = (event) => html("tr", {}, ...[event.when, event.what, event.where].map((cell) => html("td", {}, cell)));
  byId("timeline").replaceChildren(...object.events.map(row));
  markOnMap(object);
  showFrame(object);
}

function markOnMap(object) {
  byId("marks").replaceChildren();
  if (!object.at) return;
  const line = (points, style) => svg("polyline", { points: points.join(" "), fill: "none", style });
  const moves = [...object.events.map((event) => event.at).filter(Boolean), object.at];
  byId("marks").append(
    line(moves, "stroke: var(--faint); stroke-width: 2; stroke-dasharray: 5 4"),
    svg("circle", { cx: object.at[0], cy: object.at[1], r: 10, fill: data.colours[object.status] }),
  );
  if (!object.from) return;
  const [x, y] = object.from;
  byId("marks").append(
    line([object.from, object.at], "stroke: var(--camera)"),
    svg("circle", { cx: x, cy: y, r: 6, style: "fill: var(--camera)" }),
    svg("text", { x, y: y + 20, "text-anchor": "middle" }, "seen from here"),
  );
}

function showFrame(object) {
  const frame = byId("frame");
  frame.toggleAttribute("hidden", object.picture === null);
  if (object.picture === null) return;
  const picture = new Image();
  picture.onload = () => {
    if (selected !== object) return;
    const [x, y, right, bottom] = object.box;
    frame.setAttribute("viewBox", `0 0 ${picture.width} ${picture.height}`);
    frame.replaceChildren(
      svg("image", { href: picture.src, width: picture.width, height: picture.height }),
      svg("rect", { x, y, width: right - x, height: bottom - y, fill: "none", stroke: "#ffd21f", "stroke-width": 3 }),
    );
  };
  picture.src = source(object.picture);
}

function search() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const shown = data.objects.filter((object) => {
    const text = `${object.title} ${object.status} ${object.state}`.toLowerCase();
    object.card.hidden = !words.every((word) => text.includes(word));
    object.dot?.classList.toggle("dimmed", object.card.hidden);
    return !object.card.hidden;
  });
  byId("count").textContent = `${shown.length} of ${data.objects.length} objects`;
  if (shown.length && !shown.includes(selected)) select(shown[0]);
}

drawGrid();
data.objects.forEach(addObject);
byId("search").oninput = search;
search();
