// Where the page's data come from: the file itself, or the server. Both answer the same calls.
const MARKS = ["missing", "moved", "hand", "unverified", "present"]; // a thing has the first that applies
const MOST_ARROWS = 60;

// Drops case and accents, as `fold` in atlas.py does.
const fold = (text) => text.normalize("NFKD").replace(/\p{Mn}/gu, "").toUpperCase().toLowerCase();

// "object 7" and "#7" name an id. Every other word must be in the name or the label, or be the thing's state or its id.
function parseSearch(text) {
  const ids = [];
  const rest = fold(text).replace(/(?:\bobject\s*|#)(\d{1,15})\b/g, (_, id) => (ids.push(+id), " "));
  const words = rest.replace("in a hand", "hand").match(/[\p{L}\p{N}\p{M}\p{S}]+/gu) ?? [];
  return { words: words.filter((word) => word !== "object").slice(0, 20), ids: ids.length ? ids : undefined };
}

function flagsOf(card, since) {
  const state = card.state === "in a hand" ? "hand" : card.state;
  return { [state]: true, all: true, named: !!card.name, moved: !!card.move && card.move.seconds >= since };
}
const markOf = (card, since) => (card.state === "ignored" ? card.state : MARKS.find((mark) => flagsOf(card, since)[mark]));
const isInside = ([x, y], [x0, y0, x1, y1]) => x >= x0 && x <= x1 && y >= y0 && y <= y1;

function boundsOf(points) {
  const bounds = [Infinity, Infinity, -Infinity, -Infinity];
  for (const point of points) {
    for (const axis of [0, 1]) {
      bounds[axis] = Math.min(bounds[axis], point[axis]);
      bounds[axis + 2] = Math.max(bounds[axis + 2], point[axis]);
    }
  }
  return bounds;
}

class Embedded {
  isLive = false;

  constructor(data) {
    this.data = data;
    this.byId = new Map(data.objects.map((object) => [object.id, object]));
    for (const object of data.objects) object.text = fold(`${object.name} ${object.label}`);
  }

  crop(id) {
    const object = this.byId.get(id);
    return this.data.pictures[object?.crop ?? object?.picture];
  }

  async summary() {
    const places = (key) => this.data.objects.filter((each) => each.at && each.map === key).map((each) => each.at);
    const maps = this.data.maps.map((map) => ({ ...map, bounds: boundsOf(places(map.key)) }));
    return { ...this.data, maps, revision: 1, awaited: [], cameras: [], path: { stretches: [] } };
  }

  async relief() {
    return this.data.relief;
  }

  async things({ map, bounds, start, count, ...search }) {
    const here = (object) => !bounds || (object.at && object.map === map && isInside(object.at, bounds));
    const counts = {};
    const shown = this.matching(search).filter((object) => {
      if (!here(object)) return false;
      const flags = flagsOf(object, search.since);
      for (const name in flags) counts[name] = (counts[name] ?? 0) + flags[name];
      return flags[search.show];
    });
    return { cards: shown.slice(start, start + count), counts, total: this.data.objects.length };
  }

  async marks({ map, bounds, ...search }) {
    const shown = this.matching(search).filter(
      (object) => object.at && object.map === map && flagsOf(object, search.since)[search.show],
    );
    const points = shown.filter((object) => isInside(object.at, bounds)).map((object) => ({
      id: object.id,
      called: object.name || object.label,
      at: object.at,
      bounds: boundsOf([object.at]),
      marks: { [markOf(object, search.since)]: 1 },
    }));
    const moved = shown.filter((object) => flagsOf(object, search.since).moved);
    moved.sort((a, b) => isInside(b.at, bounds) - isInside(a.at, bounds) || b.move.seconds - a.move.seconds);
    return { points, moves: moved.slice(0, MOST_ARROWS).map((object) => object.move) };
  }

  async changes({ since, start, count }) {
    const changes = this.data.changes.filter((change) => change.seconds >= since);
    return { changes: changes.slice(start, start + count), more: changes.length > start + count };
  }

  async object({ id }) {
    const object = this.byId.get(id);
    if (!object) throw Object.assign(new Error(`there is no object ${id} in this report`), { code: "not_seen" });
    return { ...object, picture: this.data.pictures[object.picture] };
  }

  matching({ words, ids, area, since }) {
    const tests = words.map((word) => {
      if (!/^\d+$/.test(word)) {
        return (object) => object.text.includes(word) || (word !== "all" && flagsOf(object, since)[word] === true);
      }
      const alone = new RegExp(`(?<!\\d)${word}(?!\\d)`);
      return (object) => object.id === +word || alone.test(object.text);
    });
    tests.push((object) => (!ids || ids.includes(object.id)) && (!area || object.areas.includes(area)));
    return this.data.objects.filter((object) => tests.every((test) => test(object)));
  }
}

class Server {
  isLive = true;
  edition = 0; // rises with each correction, which may change any picture

  // The key comes in the address once, and is then kept for this origin alone, out of sight.
  constructor() {
    this.takeKey();
    for (const name of ["summary", "things", "marks", "changes", "object", "relief"]) this[name] = (values) => this.call(name, values);
  }

  takeKey() {
    const given = new URLSearchParams(location.hash.slice(1)).get("key");
    if (given) localStorage.setItem("key", given);
  }

  url(name, values = {}) {
    const all = { ...values, words: values.words?.join(" "), key: localStorage.getItem("key") ?? "" };
    return `api/${name}?${new URLSearchParams(Object.entries(all).filter(([, value]) => value != null))}`;
  }

  crop(id) {
    return this.url("crop", { id, edition: this.edition });
  }

  async call(name, values, body) {
    const response = await fetch(this.url(name, values), body === undefined ? {} : { method: "POST", body }).catch(() => {
      throw new Error("egomem serve does not answer; what is shown may be out of date");
    });
    const result = await response.json();
    if (!response.ok) throw Object.assign(new Error(result.message), { code: result.code });
    return result;
  }

  ask(question) {
    return typeof question === "string" ? this.call("ask", { text: question }, "") : this.call("ask", {}, question);
  }

  async tell(values) {
    const result = await this.call("tell", {}, JSON.stringify(values));
    this.edition++;
    return result;
  }
}
