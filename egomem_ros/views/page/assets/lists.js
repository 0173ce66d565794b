// The gallery of things and the list of changes, a page at a time.
const PAGE = 60;
const FILTERS = { all: "All", moved: "Moved", missing: "Missing", hand: "In a hand", unverified: "Unverified", named: "Named", ignored: "Ignored" };

function cardOf(card, attributes = {}) {
  const mark = markOf(card, since());
  return html(
    attributes.onclick ? "button" : "div",
    { class: `card ${mark}`, title: card.title, "data-id": card.id, ...attributes },
    cropOf(card.id),
    html("span", { class: "called" }, card.name || card.label || card.title),
    html("span", { class: "line state" }, mark === "moved" ? mark : card.state),
  );
}

// With `steady`, the cards that are there keep their order, so that none jumps away from under a finger.
function drawThings({ cards, counts, total }, steady) {
  const places = new Map([...byId("gallery").children].map((node, n) => [node.item.id, n]));
  if (steady) cards = [...cards].sort((a, b) => (places.get(a.id) ?? -1) - (places.get(b.id) ?? -1));
  const look = (card) => [card.id, card.title, markOf(card, since()), source.edition];
  reconcile(byId("gallery"), cards, look, (card) => cardOf(card, { onclick: () => choose(card.id) }));
  const filters = Object.keys(FILTERS).filter((name) => counts[name] || name === "all" || name === state.show);
  reconcile(byId("filters"), filters, (name) => [name, counts[name], name === state.show], (name) =>
    button(`${FILTERS[name]} ${number(counts[name] ?? 0)}`, () => search({ show: name }), {
      class: name, "aria-pressed": name === state.show,
    }),
  );
  for (const mark of ["hand", "unverified"]) byId(`key-${mark}`).hidden = !counts[mark];
  const count = counts[state.show] ?? 0, start = state.page * PAGE;
  const range = count > PAGE ? `${number(start + 1)}–${number(start + cards.length)} of ${number(count)}` : "";
  const text = range || (total ? `${number(count)} of ${number(total)} things` : "Nothing has been seen yet.");
  drawPager("things", text, start + PAGE < count);
  markChosen();
}

function drawChanges({ changes, more }) {
  const row = (change) =>
    html(
      "button",
      { class: `change ${change.kind}`, "data-id": change.id, onclick: () => choose(change.id) },
      cropOf(change.id),
      html(
        "span",
        {},
        html("span", { class: "line" }, html("span", { class: "state" }, sentence(change.what)), `: ${change.title}`),
        html("span", { class: "line faint" }, change.when),
        html("span", { class: "line faint", title: change.where }, change.where),
      ),
    );
  reconcile(byId("change-list"), changes, (change) => [change, source.edition], row);
  const period = state.period ? `In the ${byId("period").selectedOptions[0].text.slice(5)} up to ${summary.last_seen.when}, newest first.` : "Newest first.";
  byId("changes-note").textContent = changes.length ? period : "Nothing has changed.";
  drawPager("changes", "", more);
  markChosen();
}

function drawPager(panel, text, more) {
  const turn = (step) => () => update({ page: state.page + step }).then(() => byId(panel).scrollTo(0, 0));
  const parts = [["‹ Previous", state.page > 0, -1], [text], ["Next ›", more, 1]];
  reconcile(byId(`${panel}-pager`), parts, (part) => part, ([label, enabled, step]) =>
    step ? Object.assign(button(label, turn(step)), { disabled: !enabled }) : html("span", { class: "faint", role: "status" }, label),
  );
}

function markChosen() {
  for (const node of document.querySelectorAll(".panel [data-id]")) node.setAttribute("aria-current", +node.dataset.id === state.id);
}
