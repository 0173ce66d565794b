// The chosen thing: where it is, its last picture, and its timeline.
function drawDetail(object) {
  byId("title").textContent = object.title;
  byId("summary").textContent = object.sentence;
  byId("doubt").textContent = sentence((answer?.ids?.[0] === object.id && answer.doubt) || object.doubt);
  byId("exactly").textContent = object.exactly;
  byId("appearance").textContent = `Last appearance: ${object.appearance}`;
  byId("rename").textContent = object.name ? "Rename" : "Name";
  reconcile(byId("last-seen"), [object], () => [object.picture, object.box], lastPicture);
  reconcile(byId("timeline"), object.events, (event) => [object.id, event, source.edition], (event) =>
    html(
      "li",
      { class: event.kind },
      html(
        "div",
        {},
        html("span", { class: "state" }, sentence(event.what)),
        html("p", { class: "faint" }, event.when),
        html("p", { class: "faint" }, event.where),
      ),
      ...(source.isLive ? stayParts(object, event) : []),
    ),
  );
  if (source.isLive) reconcile(byId("actions"), actionsFor(object), (action) => [object.id, action[0]], actionButton);
}

function lastPicture({ picture, box }) {
  if (!picture) return html("p", { class: "faint" }, "No picture is stored.");
  const frame = svg("svg", { class: "frame", viewBox: "0 0 4 3", role: "img", "aria-label": "The thing when it was last seen" });
  const image = new Image();
  image.onload = () => {
    const { width, height } = image;
    fill(frame, { viewBox: `0 0 ${width} ${height}` }, [svg("image", { href: picture, width, height }), rectangle(box)]);
  };
  image.src = picture;
  return frame;
}
