// One picture, large, with its content under a wipe.

const viewer = byId("viewer");
const viewedPicture = () => data.ids.indexOf(state.viewed);

// Opening is a step in the browser's history, so that Back closes the picture.
function view(picture) {
  const place = shown.indexOf(picture);
  const pages = state.tab === "Grid" || place < 0 ? state.pages : { ...state.pages, wall: Math.floor(place / PAGE_SIZE) };
  update({ viewed: data.ids[picture], pages }, !state.viewed);
}

function closeViewer() {
  const picture = viewedPicture();
  update({ viewed: null });
  tileOf(picture)?.focus();
}

function drawViewer() {
  const picture = viewedPicture();
  if (picture < 0) return viewer.close();
  // Browsers show no TIFF, for one.
  byId("after").onerror = (event) => {
    explainFailure(event);
    Object.assign(event.target, { onerror: null, src: thumbnail(picture) });
  };
  byId("after").src = address(data.paths[picture]);
  const [[photo]] = filesOf(contentAxis, placeOn(contentAxis, picture));
  byId("stage").classList.toggle("alone", !photo);
  if (photo) byId("before").src = address(photo);

  const step = (by, label, sign) => {
    const next = shown.includes(picture) ? shown[shown.indexOf(picture) + by] : undefined;
    return button(sign, () => view(next), { id: label, ariaLabel: label, disabled: next === undefined });
  };
  const facts = data.axes
    .filter((axis) => axis.notable && !inputAxes.includes(axis) && valueOf(axis, picture) !== "none")
    .map((axis) => heading(titleOf(axis), describe(axis, picture)));
  const scores = SCORES.filter((name) => data.scores[name][picture] !== null).map((name) => heading(name, `${data.scores[name][picture]}%`));
  const alike = { tab: "All", order: `like, ${data.ids[picture]}`, viewed: null, filters: {}, ranges: {}, words: "", pages: {} };
  byId("facts").replaceChildren(...[
    make("div", { className: "actions" },
      step(-1, "Previous picture", "←"),
      button(isStarred(picture) ? "★ Starred" : "☆ Star", () => flipStar(picture), { id: "star", className: isStarred(picture) ? "primary" : "" }),
      button("Close", closeViewer, { id: "close" }),
      step(1, "Next picture", "→")),
    data.scores && button("More like this", () => update(alike, true)),
    make("p", {}, "Drag across the picture to compare. B shows the photo, S stars, ← and → move on."),
    ...inputAxes.filter((axis) => filesOf(axis, placeOn(axis, picture)).length).map((axis) => inputFiles(axis, placeOn(axis, picture))),
    field(...facts, ...scores, heading("id", data.ids[picture])),
    make("a", { href: address(data.paths[picture]), target: "_blank" }, "Open the file"),
  ].filter(Boolean));
  if (!viewer.open) viewer.showModal();
}

function setWipe(percent) {
  byId("wipe").value = percent;
  byId("stage").style.setProperty("--wipe", `${percent}%`);
}

byId("after").onload = ({ target }) =>
  byId("stage").style.setProperty("--shape", target.naturalWidth / target.naturalHeight);
byId("wipe").oninput = (event) => setWipe(event.target.value);
viewer.oncancel = (event) => {
  event.preventDefault();
  closeViewer();
};
