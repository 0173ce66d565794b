// The page's state, which lives in the address, and what is loaded when it changes.
const data = JSON.parse(byId("data").textContent);
const source = data ? new Embedded(data) : new Server();
const DEFAULTS = { q: "", asked: 0, show: "all", period: 0, tab: "things", page: 0, id: 0, map: -1, here: "", area: "", view: "" };
const POLL_MS = 700, SLOW_POLLS = 12;
let state = readAddress();
let summary = null, chosen = null;
let answer = null; // to a question by words or by photo: `message`, `ids`, and perhaps `closest` and `photo`

const map = new MapView({
  view: (byHand) => summary && viewChanged(byHand),
  thing: (id) => choose(id),
  group: (bounds) => {
    map.fit(bounds, 0.2);
    viewChanged(true);
    update({ here: bounds.join(), tab: "things", page: 0, ...(task ? {} : { id: 0 }) });
  },
  area: (name) => search({ area: name, here: "" }),
  place: (at) => task?.place && (task.place(at), true),
});

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const read = ([name, blank]) => {
    const value = given.get(name) ?? blank;
    return [name, typeof blank === "string" ? value : /^\d{1,15}$/.test(value) ? +value : blank];
  };
  const values = Object.fromEntries(Object.entries(DEFAULTS).map(read));
  if (!Object.hasOwn(FILTERS, values.show)) values.show = DEFAULTS.show;
  if (!["things", "changes", "camera"].includes(values.tab)) values.tab = DEFAULTS.tab;
  if (![...byId("period").options].some((option) => +option.value === values.period)) values.period = 0;
  return values;
}

function writeAddress(isStep) {
  const given = Object.entries(state).filter(([name, value]) => value !== DEFAULTS[name]);
  history[isStep ? "pushState" : "replaceState"](null, "", `#${new URLSearchParams(given)}`);
}

function numbersIn(text, count) {
  const values = text.split(",").map(Number);
  return values.length === count && values.every((value) => Math.abs(value) < 1e8) ? values : undefined;
}
const since = () => (state.period ? Math.max(summary.last_seen.seconds - state.period, 0) : 0);
const mapKey = () => (summary.maps.find((each) => each.key === state.map) ?? summary.maps[0])?.key ?? 0;

function filter() {
  return { ...(answer?.ids ? { words: [], ids: answer.ids } : parseSearch(state.q)), show: state.show, area: state.area, since: since(), map: mapKey() };
}

// Only the latest request of each kind is drawn, whatever order the answers come in.
const turns = {};
async function latest(kind, request, draw) {
  const turn = (turns[kind] = (turns[kind] ?? 0) + 1);
  const result = await request;
  if (turn === turns[kind]) await draw(result);
}

function complain(error) {
  Object.assign(byId("trouble"), { textContent: sentence(error.message), hidden: false });
}

// Choosing a thing is a step in the browser's history, so that Back leads to the list.
async function update(changes = {}, steady = false) {
  const isStep = !!changes.id && !state.id;
  Object.assign(state, changes, "id" in changes ? { id: changes.id ?? 0 } : {});
  if (!steady) writeAddress(isStep);
  document.body.dataset.showing = state.tab;
  for (const tab of byId("tabs").querySelectorAll("button")) tab.setAttribute("aria-current", tab.dataset.tab === state.tab);
  if (!summary) return;
  drawSummary();
  await Promise.all([loadList(steady), loadChosen(), loadMarks()]).catch(complain);
}

function drawSummary() {
  const { maps, last_seen, path } = summary, key = mapKey(), isAnother = !map.summary || map.key !== key;
  byId("freshness").textContent = data ? `As of ${data.written}` : last_seen.seconds ? `Last sighting: ${last_seen.when}` : "";
  reconcile(byId("maps"), maps, (each) => [each.key, each.title], (each) => html("option", { value: each.key }, sentence(each.title)));
  Object.assign(byId("maps"), { value: key, hidden: maps.length < 2 && !key });
  byId("new-area").hidden = !maps.length || key !== 0;
  reconcile(byId("awaited"), summary.awaited, (name) => name, awaitedNote);
  byId("key-camera").hidden = !path.stretches.length;
  Object.assign(map, { summary, key }, isAnother ? { marks: { points: [], moves: [] } } : {});
  const view = numbersIn(state.view, 3), bounds = maps.find((each) => each.key === key)?.bounds;
  const [x0, y0, x1, y1] = bounds ?? [];
  const hasGrown = bounds && !state.id && ![[x0, y0], [x1, y1]].every((corner) => isInside(corner, map.bounds()));
  if (isAnother && view) map.show(view.slice(0, 2), Math.min(...map.size) / view[2], false);
  else if (!view && (isAnother || hasGrown)) fitAll();
}

function fitAll() {
  const bounds = summary.maps.find((each) => each.key === mapKey())?.bounds;
  const camera = mapKey() === 0 ? summary.path.stretches.at(-1)?.slice(-1) ?? [] : [];
  if (bounds) map.fit(boundsOf([bounds, bounds.slice(2), ...camera]));
}

// Until the user has moved the map, it follows the memory as that grows.
let viewTimer;
function viewChanged(byHand) {
  if (byHand || state.view) state.view = [...map.centre, Math.min(...map.size) / map.scale].map((value) => +value.toFixed(3)).join();
  clearTimeout(viewTimer);
  viewTimer = setTimeout(() => (writeAddress(), loadMarks().catch(complain)), 80);
}

function loadMarks() {
  return latest("marks", source.marks({ ...filter(), bounds: map.bounds(PICTURE) }), (marks) => {
    map.marks = marks;
    map.draw();
  });
}

function loadList(steady) {
  const rows = { start: state.page * PAGE, count: PAGE };
  if (state.tab === "changes") return latest("list", source.changes({ since: since(), ...rows }), drawChanges);
  return latest("list", source.things({ ...filter(), bounds: numbersIn(state.here, 4), ...rows }), (things) => {
    if (!things.cards.length && state.page) return update({ page: 0 });
    drawThings(things, steady);
    drawAnswer(things);
  });
}

function loadChosen() {
  const gone = (error) => {
    if (error.code !== "not_seen") throw error;
    toast(error.message);
  };
  return latest("chosen", state.id ? source.object({ id: state.id }).catch(gone) : null, (object) => {
    const isNew = object && object.id !== chosen?.id;
    chosen = map.chosen = object;
    if (state.id !== (object?.id ?? 0)) (state.id = object?.id ?? 0), writeAddress();
    document.body.classList.toggle("chosen", !!object);
    markChosen();
    map.draw();
    if (!object) return;
    drawDetail(object);
    if (isNew) reveal(object);
  });
}

function reveal(object) {
  byId("detail").scrollTo(0, 0);
  if (document.activeElement !== byId("search")) byId("title").focus({ preventScroll: true });
  if (!object.at) return;
  if (object.map !== mapKey()) {
    Object.assign(state, { map: object.map, view: "", here: "" });
    drawSummary();
  }
  const arrow = object.move?.arrow;
  map.reveal([object.at, ...(arrow?.map === object.map ? [arrow.from] : [])]);
}

function choose(id) {
  return task?.thing ? task.thing(id) : update({ id });
}

// A new search drops the choice, so that no other thing's place and picture pass for its answer.
function search(changes) {
  return update({ tab: "things", page: 0, id: 0, ...changes });
}

function drawAnswer({ counts }) {
  const parts = [];
  if (answer) {
    parts.push(answer.photo && html("img", { src: answer.photo, alt: "Your photo" }), paragraph(answer.message));
    if (answer.closest?.length) parts.push(button("Show the closest", showClosest));
    if (answer.unseen) parts.push(button("Watch for it", () => enrol(answer.unseen)));
    if (answer.photo) parts.push(button("Clear", () => typed("")));
  } else if (state.q.trim() && !counts.all) {
    parts.push(paragraph("No name, label, id or state matches."));
    if (source.isLive && !isLiteral(state.q)) parts.push(button("Search by looks", () => ask(state.q), { class: "primary" }));
  } else if (state.area) {
    parts.push(paragraph(`In ${state.area}`), button("Show all", () => search({ area: "" })));
    if (source.isLive) parts.push(button("Remove", () => removeArea(state.area), { class: "danger" }));
  } else if (state.here) {
    parts.push(paragraph("At one spot on the map"), button("Show all", () => search({ here: "" })));
  }
  const look = () => [answer?.message, answer?.photo, parts.map((part) => part?.textContent)];
  reconcile(byId("answer"), [0], look, () => html("div", { style: "display: contents" }, ...parts));
  byId("answer").hidden = !parts.length;
}

function showClosest() {
  answer = { ...answer, message: "Not seen. These look most like it, and are probably other things.", ids: answer.closest, closest: null };
  return search({});
}

const isLiteral = (text) => parseSearch(text).words.every((word) => /^\d+$/.test(word) || Object.hasOwn(FILTERS, word) || MARKS.includes(word));

function typed(text) {
  byId("search").value = text;
  answer = null;
  return search({ q: text, asked: 0, here: "", area: "" });
}

// Asks the memory by words or by a photo's file, and again for as long as it is still indexing.
async function ask(question, id = 0) {
  const isText = typeof question === "string";
  const own = (answer = { message: "Searching…", ids: isText ? null : [], photo: isText ? null : URL.createObjectURL(question) });
  if (!isText) byId("search").value = "";
  await search({ q: isText ? question : "", asked: +isText, show: "all", here: "", area: "", id });
  while (answer === own) {
    const result = await source.ask(question).catch((error) => ({ code: "unavailable", message: error.message }));
    if (answer !== own) return;
    if (result.code === "still_indexing") {
      own.message = sentence(result.message);
      await update({}, true);
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      continue;
    }
    const found = result.code === "found";
    // Words that the memory has no answer to may still be a part of some names.
    const ids = found ? [...result.matches, ...result.alternatives] : isText ? null : [];
    const message = found ? `${result.sentence} ${sentence(result.doubt)}` : sentence(result.message);
    Object.assign(own, { message, doubt: result.doubt, ids, closest: result.near_misses });
    own.unseen = result.code === "not_seen" && !isText && question;
    const hidesOthers = found && ids.length > 1 && !matchMedia("(min-width: 1100px)").matches;
    return update({ id: id || (found && !hidesOthers && !task ? ids[0] : 0) });
  }
}

async function submitted(event) {
  event.preventDefault();
  const text = byId("search").value.trim();
  byId("search").blur(); // a phone's keyboard would cover the answer
  typed(text);
  const { cards } = await source.things({ ...filter(), start: 0, count: PAGE });
  if (state.q !== text) return;
  const named = cards.filter((card) => card.name && fold(card.name) === fold(text)), meant = named.length ? named : cards;
  if (source.isLive && !named.length && !isLiteral(text)) return ask(text);
  if (text && meant.length === 1) choose(meant[0].id);
}

function listenForPhotos() {
  const photoIn = (transfer) => [...transfer.files].at(0);
  byId("by-photo").onclick = () => byId("photo").click();
  byId("photo").onchange = (event) => {
    if (photoIn(event.target)) ask(photoIn(event.target));
    event.target.value = "";
  };
  addEventListener("paste", (event) => photoIn(event.clipboardData) && ask(photoIn(event.clipboardData)));
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") ask(photoIn(event.dataTransfer));
    });
  }
}

// Brings the page into line with its address.
function restore() {
  source.takeKey?.();
  const before = state;
  state = readAddress();
  byId("search").value = state.q;
  byId("period").value = state.period || "";
  map.summary = null;
  if (before.q !== state.q) answer = null;
  return source.isLive && state.asked && !answer ? ask(state.q, state.id) : update();
}

// "Seen a minute ago" goes out of date by itself, and the relief takes long to draw.
let polls = 0, reliefRevision = 0;
async function refreshSlowly() {
  if (reliefRevision !== summary.revision) [reliefRevision, map.relief] = [summary.revision, await source.relief()];
  await loadChosen();
}

async function poll() {
  try {
    if (summary && document.hidden) return;
    const before = summary, hadTrouble = !byId("trouble").hidden;
    summary = await source.summary();
    byId("trouble").hidden = true;
    if (!before) restore();
    else if (hadTrouble || summary.revision !== before.revision) await update({}, true);
    await drawCameras(summary.cameras);
    if (polls++ % SLOW_POLLS === 0) await refreshSlowly();
  } catch (error) {
    complain(error);
  } finally {
    if (source.isLive) setTimeout(poll, POLL_MS);
  }
}

document.body.classList.toggle("is-live", source.isLive);
byId("search").placeholder = source.isLive ? "Where is my red mug?" : "Search by name, label, id or state";
byId("search").oninput = (event) => typed(event.target.value);
byId("searching").onsubmit = (event) => submitted(event).catch(complain);
byId("tabs").onclick = ({ target }) => target.dataset.tab && update({ tab: target.dataset.tab, page: 0 });
byId("period").onchange = ({ target }) => update({ period: +target.value, page: 0 });
byId("maps").onchange = ({ target }) => update({ map: +target.value, view: "", here: "", id: 0 });
byId("fit").onclick = () => update({ view: "", here: "", area: "" }).then(fitAll);
byId("new-area").onclick = nameArea;
byId("rename").onclick = () => rename(chosen);
byId("back").onclick = async () => {
  const { id } = state;
  await update({ id: 0 });
  [...document.querySelectorAll(`.panel [data-id="${id}"]`)].find((node) => node.offsetParent)?.focus();
};
addEventListener("keydown", (event) => event.key === "Escape" && !byId("dialog").open && (task ? setTask(null) : update({ id: 0 })));
addEventListener("popstate", restore);
if (source.isLive) listenForPhotos();
poll();
