// The newest stored frame of each camera, with the things that are tracked in it.
async function drawCameras(views) {
  if (byId("camera").offsetParent === null) return;
  const shown = new Map([...byId("camera-views").children].map((node) => [node.item.camera, node.item]));
  for (const view of views) {
    const before = shown.get(view.camera), url = source.url("frame", { tick: view.tick, edition: source.edition });
    // It is fetched before the old one goes, so the picture does not flicker. The memory may have dropped it meanwhile.
    const response = before?.url === url ? null : await fetch(url).catch(() => null);
    if (response?.ok) shown.set(view.camera, { ...view, url, picture: URL.createObjectURL(await response.blob()) });
    else if (before?.url === url) shown.set(view.camera, { ...before, ...view });
    if (response?.ok && before) URL.revokeObjectURL(before.picture);
  }
  const items = views.map((view) => shown.get(view.camera)).filter(Boolean);
  reconcile(byId("camera-views"), items, (view) => [view.picture, view.boxes], cameraView);
}

function cameraView({ camera, when, size: [width, height], boxes, picture }) {
  const area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]), letter = width / 30;
  const taken = [];
  const caption = (text, [left, top]) => {
    const length = 0.62 * letter * text.length;
    const x = Math.max(Math.min(left, width - length), 0), y = Math.max(top - letter / 3, letter);
    if (taken.some((each) => Math.abs(each.y - y) < letter && x < each.x + each.length && each.x < x + length)) return null;
    taken.push({ x, y, length });
    return svg("text", { x, y, "font-size": letter }, text);
  };
  const track = ({ id, title, name, label, box }) =>
    svg(
      "g",
      // The next frame may replace it between the press and the release.
      { role: "button", tabindex: 0, "aria-label": title, onpointerup: () => choose(id), onkeydown: (event) => event.key === "Enter" && choose(id) },
      rectangle(box),
      svg("title", {}, title),
      caption((name || label || `${id}`).slice(0, 24), box),
    );
  return html(
    "div",
    {},
    svg(
      "svg",
      { class: "frame", viewBox: `0 0 ${width} ${height}` },
      svg("image", { href: picture, width, height, preserveAspectRatio: "none" }),
      ...[...boxes].sort((a, b) => area(b) - area(a)).map(track),
    ),
    html("p", { class: "faint" }, `${when}, by ${camera}`),
  );
}
