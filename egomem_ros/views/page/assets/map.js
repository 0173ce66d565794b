// The map: x runs to the right and y up the page. Things that would hide each other share one marker.
const DOT = matchMedia("(pointer: coarse)").matches ? 32 : 24; // pixels
const PICTURE = 44; // a marker grows to this where there is room
const MOST_SCALE = 2000, LEAST_SCALE = 0.001; // pixels in a metre
const WORDS = { hand: "in a hand" };

class MapView {
  centre = [0, 0];
  scale = 100;
  marks = { points: [], moves: [] };
  summary = null;
  key = 0; // of the map that is shown
  chosen = null;
  relief = {};
  pin = null; // a point that the user has given
  pointers = new Map();

  // `on` has the callbacks `view`, `thing`, `group`, `area` and `place`.
  constructor(on) {
    this.on = on;
    this.node = byId("map");
    this.listen();
    new ResizeObserver(() => this.moved(false)).observe(this.node);
  }

  get size() {
    return [this.node.clientWidth, this.node.clientHeight];
  }

  // What is left inside a margin for markers.
  get room() {
    return this.size.map((side, axis) => Math.max(side - Math.min(3 * PICTURE, side / (3 + axis)), 1));
  }

  pixel([x, y]) {
    const [width, height] = this.size;
    return [width / 2 + (x - this.centre[0]) * this.scale, height / 2 - (y - this.centre[1]) * this.scale];
  }

  place([x, y]) {
    const [width, height] = this.size;
    return [this.centre[0] + (x - width / 2) / this.scale, this.centre[1] - (y - height / 2) / this.scale];
  }

  bounds(margin = 0) {
    const [width, height] = this.size;
    return [...this.place([-margin, height + margin]), ...this.place([width + margin, -margin])];
  }

  // Shows some bounds, and at least `least` metres.
  fit([x0, y0, x1, y1], least = 1) {
    const [width, height] = this.room;
    const scale = Math.min(width / Math.max(x1 - x0, least), height / Math.max(y1 - y0, least));
    this.show([(x0 + x1) / 2, (y0 + y1) / 2], scale, false);
  }

  // Moves no more than it must to bring some points into view.
  reveal(points) {
    if (points.every((point) => isInside(point, this.bounds(-DOT)))) return;
    this.fit(boundsOf(points), Math.min(...this.room) / this.scale);
  }

  show(centre, scale, byHand = true) {
    this.centre = centre;
    this.scale = Math.min(Math.max(scale, LEAST_SCALE), MOST_SCALE);
    this.moved(byHand);
  }

  zoom(factor, pixel = this.size.map((side) => side / 2)) {
    const fixed = this.place(pixel);
    const scale = Math.min(Math.max(this.scale * factor, LEAST_SCALE), MOST_SCALE);
    this.show(fixed.map((value, axis) => value + ((this.centre[axis] - value) * this.scale) / scale), scale);
  }

  pan(dx, dy) {
    this.show([this.centre[0] - dx / this.scale, this.centre[1] + dy / this.scale], this.scale);
  }

  moved(byHand) {
    this.draw();
    this.on.view(byHand);
  }

  listen() {
    const local = (event) => {
      const { left, top } = this.node.getBoundingClientRect();
      return [event.clientX - left, event.clientY - top];
    };
    let travel = 0;
    this.node.onpointerdown = (event) => {
      if (!this.pointers.size) travel = 0;
      if (!event.button) this.pointers.set(event.pointerId, local(event));
    };
    addEventListener("pointermove", (event) => {
      const before = this.pointers.get(event.pointerId), now = before && local(event);
      if (!before) return;
      const other = [...this.pointers.values()].find((each) => each !== before);
      this.pointers.set(event.pointerId, now);
      travel += distance(before, now);
      if (other) this.zoom(distance(now, other) / Math.max(distance(before, other), 1), other);
      else if (travel > 5) this.pan(now[0] - before[0], now[1] - before[1]);
    });
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, (event) => this.pointers.delete(event.pointerId));
    this.node.onclick = (event) => {
      if ((event.detail && travel > 5) || this.on.place(this.place(local(event)))) return;
      const item = event.target.closest("button")?.item;
      if (item?.corners) this.on.area(item.name);
      else if (item?.count === 1) this.on.thing(item.id);
      else if (item) this.on.group(item.bounds);
    };
    this.node.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(2 ** (-Math.max(-200, Math.min(200, event.deltaY * (event.deltaMode ? 30 : 1))) / 250), local(event));
    }, { passive: false });
    this.node.onkeydown = (event) => {
      const step = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }[event.key];
      const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
      if (step) this.pan(...step);
      else if (factor && !event.ctrlKey && !event.metaKey) this.zoom(factor);
    };
    this.node.onscroll = () => this.node.scrollTo(0, 0); // focus on a marker at the edge must not shift the layers
    byId("zoom-in").onclick = () => this.zoom(2);
    byId("zoom-out").onclick = () => this.zoom(0.5);
  }

  draw() {
    if (!this.summary) return;
    const chosen = this.chosen?.at && this.chosen.map === this.key ? this.chosen : null;
    const groups = grouped(this.marks.points, this.scale, chosen?.id);
    byId("no-map").hidden = this.summary.maps.length > 0;
    byId("grid").replaceChildren(...(this.summary.maps.length ? this.grid() : []));
    byId("ground").replaceChildren(...this.ground(chosen));
    this.drawRelief();
    this.drawAreas();
    this.drawArrows(groups, chosen);
    this.drawMarkers(groups, chosen);
  }

  *grid() {
    const least = 80 / this.scale, [width, height] = this.size, bounds = this.bounds();
    const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least))).find((size) => size >= least);
    for (const axis of [0, 1]) {
      for (let n = Math.ceil(bounds[axis] / step); n * step < bounds[axis + 2]; n++) {
        const [x, y] = this.pixel([n * step, n * step]), label = `${"xy"[axis]} ${+(n * step).toFixed(3)} m`;
        yield svg("line", axis ? { x1: 0, y1: y, x2: width, y2: y } : { x1: x, y1: 0, x2: x, y2: height });
        if (axis ? y < height - 16 : x > 50) yield svg("text", axis ? { x: 4, y: y - 4 } : { x: x + 4, y: height - 5 }, label);
      }
    }
  }

  *ground(chosen) {
    const { stretches, heading } = this.key === 0 ? this.summary.path : { stretches: [] };
    for (const stretch of stretches) {
      yield svg("polyline", { class: "path", points: stretch.map((point) => this.pixel(point)).join(" ") });
    }
    if (stretches.length) yield this.camera(stretches.at(-1).at(-1), heading);
    if (chosen?.from) {
      const [[x1, y1], [x2, y2]] = [chosen.from, chosen.at].map((point) => this.pixel(point));
      yield svg("g", { class: "camera" }, svg("line", { x1, y1, x2, y2 }), svg("circle", { cx: x1, cy: y1, r: 4 }));
      const [side, anchor] = x1 > x2 ? [8, "start"] : [-8, "end"];
      if (Math.hypot(x2 - x1, y2 - y1) > PICTURE) yield svg("text", { x: x1 + side, y: y1 + 16, "text-anchor": anchor }, "seen from here");
    }
  }

  drawRelief() {
    const { bounds, picture } = this.key === 0 ? this.relief : {}, node = byId("relief");
    node.toggleAttribute("hidden", !bounds);
    if (!bounds) return;
    const [[x, bottom], [right, y]] = [bounds, bounds.slice(2)].map((corner) => this.pixel(corner));
    fill(node, { x, y, width: right - x, height: bottom - y, ...(node.href.baseVal === picture ? {} : { href: picture }) }, []);
  }

  // An area's name stands above it, once it is wide enough on the screen.
  drawAreas() {
    const here = this.summary.areas.filter((area) => area.map === this.key);
    const outline = (area) => svg("polygon", { class: "area", points: area.corners.map((at) => this.pixel(at)).join(" ") });
    byId("ground").prepend(...here.map(outline));
    const wide = here.map((area) => ({ ...area, bounds: boundsOf(area.corners) })).filter(({ bounds }) => (bounds[2] - bounds[0]) * this.scale > 30);
    for (const node of reconcile(byId("area-names"), wide, (area) => area.name, (area) => html("button", { class: "line" }, area.name))) {
      const [x, y] = this.pixel([node.item.bounds[0], node.item.bounds[3]]);
      Object.assign(node.style, { left: `${x}px`, top: `${y - 2}px` });
    }
    if (this.pin) byId("ground").append(svg("circle", { class: "halo", r: 6, transform: `translate(${this.pixel(this.pin)})` }));
  }

  camera(at, heading) {
    const transform = `translate(${this.pixel(at)}) rotate(${(-heading * 180) / Math.PI})`;
    return svg("g", { class: "camera", transform }, svg("polygon", { points: "0,0 30,-14 30,14" }), svg("circle", { r: 4 }));
  }

  // An arrow stops at the edge of the marker that it leads to.
  drawArrows(groups, chosen) {
    const arrow = ({ from, to }, own) => {
      const under = groups.find((group) => distance(group.at, to) * this.scale < group.size / 2);
      const [start, end] = [from, to].map((point) => this.pixel(point)), length = distance(start, end);
      const reach = under ? under.size / 2 + 2 + (distance(from, to) - distance(from, under.at)) * this.scale : 0;
      const tip = Math.max(length - reach, 0), head = own ? 14 : 10;
      const transform = `translate(${start}) rotate(${(Math.atan2(end[1] - start[1], end[0] - start[0]) * 180) / Math.PI})`;
      const shaft = tip > head ? [
        svg("path", { d: `M0 0H${tip - head + 1}` }),
        svg("polygon", { points: `${tip},0 ${tip - head},${-head / 2} ${tip - head},${head / 2}` }),
      ] : [];
      return svg("g", { class: own ? "arrow own" : "arrow", transform }, ...shaft, svg("circle", { r: 4 }));
    };
    const here = (each) => each?.map === this.key;
    const others = this.marks.moves.filter((move) => move.id !== chosen?.id).map((move) => move.arrow).filter(here);
    const own = (this.chosen?.events ?? []).map((event) => event.arrow).filter(here).slice(0, 5);
    byId("arrows").replaceChildren(...others.map((each) => arrow(each, false)), ...own.map((each) => arrow(each, true)));
    if (!chosen) return;
    const [cx, cy] = this.pixel(chosen.at), size = groups.find((group) => group.id === chosen.id)?.size ?? 8;
    byId("arrows").append(svg("circle", { class: "halo", cx, cy, r: size / 2 + 5 }));
  }

  drawMarkers(groups, chosen) {
    const size = groups.find((group) => group.id === chosen?.id)?.size ?? 8;
    const items = [...groups, ...(chosen ? [{ flag: chosen.name || chosen.label || chosen.title, at: chosen.at }] : [])];
    const look = (item) => item.flag ?? [item.id, item.called, item.marks, item.size, source.edition];
    const make = (item) => (item.flag ? html("span", { class: "flag line" }, item.flag) : marker(item));
    for (const node of reconcile(byId("markers"), items, look, make)) {
      const [x, y] = this.pixel(node.item.at);
      node.style.left = `${x}px`;
      node.style.top = `${y - (node.item.flag ? size / 2 + 7 : 0)}px`;
    }
  }
}

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

// Each point joins a marker that it would touch, or begins one. The chosen thing goes first, so its marker is at its place.
function grouped(points, scale, chosenId) {
  const side = (PICTURE + 2) / scale, cells = new Map(), groups = [];
  const cellOf = (at) => at.slice(0, 2).map((value) => Math.floor(value / side));
  function* around(at) {
    const [column, row] = cellOf(at);
    for (const dx of [-1, 0, 1]) for (const dy of [-1, 0, 1]) yield* cells.get(`${column + dx},${row + dy}`) ?? [];
  }
  for (const point of [...points].sort((a, b) => (b.id === chosenId) - (a.id === chosenId) || a.id - b.id)) {
    let group = [...around(point.at)].find((each) => distance(each.at, point.at) * scale < DOT + 2);
    if (!group) {
      groups.push((group = { ...point, marks: {}, count: 0 }));
      const key = `${cellOf(point.at)}`;
      cells.set(key, [...(cells.get(key) ?? []), group]);
    }
    group.bounds = boundsOf([group.bounds, group.bounds.slice(2), point.bounds, point.bounds.slice(2)]);
    for (const [mark, count] of Object.entries(point.marks)) {
      group.marks[mark] = (group.marks[mark] ?? 0) + count;
      group.count += count;
    }
  }
  for (const group of groups) {
    const gaps = [...around(group.at)].filter((each) => each !== group).map((each) => distance(each.at, group.at) * scale);
    group.size = Math.min(group.count > 1 ? 36 : PICTURE, ...gaps.map((gap) => 4 * Math.floor((gap - 2) / 4)));
    group.size = Math.max(group.size, DOT);
  }
  return groups;
}

function marker({ id, called, marks, count, size }) {
  const present = MARKS.filter((mark) => marks[mark]);
  if (count === 1) {
    const title = `${called ? `${called} (object ${id})` : `object ${id}`}, ${WORDS[present[0]] ?? present[0]}`;
    const attributes = { class: `marker ${present[0]}`, style: `--size: ${size}px` };
    return html("button", { ...attributes, title, "aria-label": title, "data-id": id }, cropOf(id));
  }
  // The ring shows what kinds there are. Each gets a share that can be seen, however rare it is.
  const shares = present.map((mark) => Math.max(marks[mark] / count, 0.12)), total = shares.reduce((a, b) => a + b);
  let turned = 0;
  const ring = present.map((mark, n) => `var(--${mark}) ${turned}turn ${(turned += shares[n] / total)}turn`);
  const title = `${number(count)} things: ${present.map((mark) => `${number(marks[mark])} ${WORDS[mark] ?? mark}`).join(", ")}`;
  const style = `--size: ${size}px; background: conic-gradient(${ring})`;
  const short = count < 1000 ? `${count}` : `${Math.round(count / 1000)}k`;
  return html("button", { class: "marker group", style, title, "aria-label": title }, html("span", { class: "count" }, short));
}
