// What a user can tell the memory. All but what is easily undone goes through a dialog, which shows a refusal in place.
let task = null; // while the user is to point at something: `thing(id)` or `place([x, y])`

function setTask(next, text) {
  task = next;
  document.body.classList.toggle("pointing", !!next?.place);
  map.pin = next?.pin;
  map.draw();
  byId("task").hidden = !next;
  byId("task").replaceChildren(html("p", {}, text), button("Cancel", () => setTask(null)));
}

async function tell(values, next = {}) {
  const { id, message } = await source.tell(values);
  toast(message);
  summary = await source.summary();
  await update({ id, ...next });
}

// `values` takes the form's fields by name, and returns what to tell. `next` changes the page's state afterwards.
function confirmThen(title, parts, verb, values, next) {
  const dialog = byId("dialog"), refusal = html("p", { role: "alert" });
  const submit = html("button", { class: "primary" }, verb);
  const onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      await tell(await values(Object.fromEntries(new FormData(event.target))), next);
      dialog.close();
    } catch (error) {
      refusal.textContent = sentence(error.message);
      submit.disabled = false;
    }
  };
  const buttons = html("div", { class: "row" }, button("Cancel", () => dialog.close()), submit);
  dialog.replaceChildren(html("form", { onsubmit }, html("h2", {}, title), ...parts, refusal, buttons));
  dialog.showModal();
  dialog.querySelector("input")?.select();
}

const field = (label, attributes) => html("label", {}, label, html("input", { autocomplete: "off", ...attributes }));
const paragraph = (text) => html("p", {}, text);

function rename({ id, name }) {
  const parts = [field("It can then be found by this name. An empty one removes the name.", { name: "name", value: name, maxlength: 200 })];
  confirmThen(`Name object ${id}`, parts, "Save", (form) => ({ action: "name", id, name: form.name }));
}

function forget({ id, title }) {
  const warning = "Its pictures and its history are erased, and it is blanked out of other pictures. This cannot be undone.";
  confirmThen(`Forget ${title}?`, [paragraph(warning)], "Forget", () => ({ action: "forget", id }));
}

function merge(object) {
  const thing = async (id) => {
    if (id === object.id) return;
    const other = await source.object({ id });
    setTask(null);
    const pair = html("div", { class: "pair" }, cardOf(object), cardOf(other));
    confirmThen("Are these one thing?", [pair], "Merge", () => ({ action: "merge", id: object.id, other: id }));
  };
  setTask({ thing }, `Choose the thing that is the same as ${object.title}, here or in the list.`);
  return update({ id: 0 });
}

function putDown({ id, title, at }) {
  const place = (point) => {
    setTask(null);
    const fields = [...point, at?.[2] ?? 0].map((value, axis) =>
      field(`${"xyz"[axis]} in metres`, { name: "xyz"[axis], type: "number", step: "any", required: "", value: value.toFixed(2) }),
    );
    const values = ({ x, y, z }) => ({ action: "put_down", id, position: `${x},${y},${z}` });
    confirmThen(`Is ${title} here?`, [html("div", { class: "numbers" }, ...fields)], "Save", values);
  };
  setTask({ place }, "Point at the place where you put it.");
  if (mapKey() !== 0) return update({ map: 0, view: "" });
}

function nameArea() {
  const second = (corner) => (other) => {
    setTask(null);
    const values = ({ name }) => ({ action: "name_area", name, corners: `${corner},${other}` });
    const parts = [field("It then appears in answers, and narrows questions.", { name: "name", required: "", maxlength: 200, placeholder: "kitchen table" })];
    confirmThen("Name this area", parts, "Save", values);
  };
  const first = (corner) => setTask({ place: second(corner), pin: corner }, "Now point at the opposite corner.");
  setTask({ place: first }, "Point at one corner of the area.");
}

function removeArea(name) {
  confirmThen(`Remove the area ${name}?`, [paragraph("The things in it are kept.")], "Remove", () => ({ action: "remove_area", name }), { area: "" });
}

function enrol(file) {
  const encoded = () =>
    new Promise((resolve, reject) => {
      const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result.split(",")[1]), onerror: () => reject(reader.error) });
      reader.readAsDataURL(file);
    });
  const parts = [field("It gets this name when a camera sees it.", { name: "name", required: "", maxlength: 200 })];
  confirmThen("Watch for this thing", parts, "Save", async ({ name }) => ({ action: "enrol", name, photo: await encoded() }));
}

const attempt = (act) => Promise.resolve(act()).catch((error) => toast(error.message));

function awaitedNote(name) {
  const withdraw = () => attempt(() => tell({ action: "enrol", name }));
  return html("div", { class: "note" }, paragraph(`Watching for ${name}`), button("Stop", withdraw));
}

// Each action is a label, a hint and a function of the thing.
function actionsFor({ state }) {
  const erasing = ["Forget", "Erase it and its pictures", forget];
  if (state === "ignored") return [["Stop ignoring", "Show it again", ({ id }) => tell({ action: "ignore", id, undo: true })], erasing];
  const pickUp = ({ id, title }) => confirmThen(`Did you pick up ${title}?`, [], "Yes", () => ({ action: "picked_up", id }));
  return [
    ...(state === "in a hand" ? [] : [["I picked it up", "It is no longer at its place", pickUp]]),
    ["I put it…", "Point at its new place on the map", putDown],
    ["Same as…", "Merge it with another entry of the same thing", merge],
    ["Ignore", "Leave it out of answers and lists, and erase nothing", ({ id }) => tell({ action: "ignore", id })],
    erasing,
  ];
}

const actionButton = ([label, title, act]) => button(label, () => attempt(() => act(chosen)), { title, class: act === forget ? "danger" : "" });

// Where a thing has been in several places, each shows what was seen there, which may have been another thing.
function stayParts({ id, stays, events }, event) {
  const isFirst = events.findLast((each) => each.stay === event.stay) === event;
  if (Object.keys(stays).length < 2 || !stays[event.stay] || !isFirst) return [];
  const picture = () => pictureOf(source.url("stay", { id: event.stay, edition: source.edition }));
  const parts = () => [html("div", { class: "pair" }, picture()), paragraph(`What was seen at ${event.when} gets an entry of its own.`)];
  const part = () => confirmThen("Was this another thing?", parts(), "Part them", () => ({ action: "part", id, at_ns: chosen.stays[event.stay] }));
  return [picture(), button("Not it", part, { title: "What was seen here was another thing" })];
}
