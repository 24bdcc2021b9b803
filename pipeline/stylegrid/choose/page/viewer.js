// One picture, large, with its content under a wipe.

const byId = (id) => document.getElementById(id);
const viewer = byId("viewer");
let viewed = null;

function openViewer(picture) {
  viewed = picture;
  // Browsers show no TIFF, for one.
  byId("after").onerror = (event) => Object.assign(event.target, { onerror: null, src: thumbnail(picture) });
  byId("after").src = address(data.paths[picture]);
  byId("before").src = thumbnailsOf(contentAxis, placeOn(contentAxis, picture))[0];
  const source = (axis) => {
    const place = placeOn(axis, picture);
    const thumbnails = thumbnailsOf(axis, place).map((src) => image(src));
    return field(heading(axis.name, labelOf(axis, place)), make("div", { className: "input" }, ...thumbnails));
  };
  const facts = data.axes
    .filter((axis) => axis !== contentAxis && axis !== styleAxis && (axis.at || axis.name.match(/^(alpha|beta|method|quality)/)))
    .map((axis) => heading(titleOf(axis), labelOf(axis, placeOn(axis, picture))));
  byId("facts").replaceChildren(
    make("div", { className: "pair" },
      make("button", { className: isStarred(picture) ? "primary" : "", onclick: () => flipStar(picture) }, isStarred(picture) ? "★ Starred" : "☆ Star"),
      make("button", { onclick: () => viewer.close() }, "Close")),
    make("p", {}, "Drag across the picture to compare. B shows the photo, S stars, ← and → move on."),
    source(contentAxis),
    source(styleAxis),
    field(...facts, heading("id", data.ids[picture])),
    make("a", { href: address(data.paths[picture]), target: "_blank" }, "Open the file"),
  );
  if (!viewer.open) viewer.showModal();
}

function setWipe(percent) {
  byId("wipe").value = percent;
  byId("stage").style.setProperty("--wipe", `${percent}%`);
}

byId("after").onload = ({ target }) =>
  byId("stage").style.setProperty("--shape", target.naturalWidth / target.naturalHeight);
byId("wipe").oninput = (event) => setWipe(event.target.value);
viewer.onclose = () => tileOf(viewed)?.focus();
