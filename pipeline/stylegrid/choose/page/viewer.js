// One picture, large, with its content under a wipe.

const viewer = byId("viewer");
const viewedPicture = () => data.ids.indexOf(state.viewed);
const photoOf = (picture) => filesOf(contentAxis, placeOn(contentAxis, picture))[0][0];
let pictureOnStage = -1;

// Opening is a step in the browser's history, so that Back closes the picture.
function view(picture) {
  const pages = state.tab === "Grid" || !shown.includes(picture) ? state.pages : pagesShowing(picture);
  (viewer.open ? update : navigate)({ viewed: data.ids[picture], pages });
}

// Closing takes that step back, so that the next Back leaves the list.
viewer.onclose = () => {
  const picture = viewedPicture();
  if (picture < 0 || viewer.open) return;
  if (entry.opened) return history.back();
  update({ viewed: "" });
  tileOf(picture)?.focus();
};

function drawStage(picture) {
  // Browsers show no TIFF, for one.
  byId("after").onerror = (event) => {
    explainFailure(event);
    Object.assign(event.target, { onerror: null, src: thumbnail(picture) });
  };
  byId("after").src = urlOf(data.paths[picture]);
  byId("stage").classList.toggle("alone", !photoOf(picture));
  if (photoOf(picture)) byId("before").src = urlOf(photoOf(picture));
  setWipe(0);
}

const seriesOffer = (picture) =>
  field(heading("this look on other photos"),
    make("code", { id: "series" }, seriesCommand(picture)),
    button("Download series spec", () => downloadSeriesSpec(picture)));

function drawViewer() {
  const picture = viewedPicture();
  if (picture >= 0 && picture !== pictureOnStage) drawStage(picture);
  pictureOnStage = picture;
  if (picture < 0) return viewer.close();

  const step = (by, label, sign) => {
    const next = shown.includes(picture) ? shown[shown.indexOf(picture) + by] : undefined;
    return button(sign, () => view(next), { id: label, ariaLabel: label, disabled: next === undefined });
  };
  const facts = data.axes
    .filter((axis) => !inputAxes.includes(axis) && valueOf(axis, picture) !== "none")
    .map((axis) => heading(titleOf(axis), describe(axis, picture)));
  const scores = SCORES.filter((name) => data.scores[name][picture] !== null).map((name) => heading(name, `${data.scores[name][picture]}%`));
  const alike = { tab: "All", order: `like, ${data.ids[picture]}`, viewed: "", filters: {}, from: {}, to: {}, words: "", pages: {} };
  byId("facts").replaceChildren(...[
    make("div", { className: "actions" },
      step(-1, "Previous picture", "←"),
      button(isStarred(picture) ? "★ Starred" : "☆ Star", () => flipStar(picture), { id: "star", className: isStarred(picture) ? "primary" : "" }),
      button("Close", () => viewer.close(), { id: "close" }),
      step(1, "Next picture", "→")),
    data.scores && button("More like this", () => navigate(alike)),
    make("div", { className: "pair" },
      ...inputAxes.filter((axis) => filesOf(axis, placeOn(axis, picture)).length).map((axis) => inputFiles(axis, placeOn(axis, picture)))),
    field(...facts, ...scores, heading("id", data.ids[picture])),
    !isExport && seriesOffer(picture),
    make("a", { href: urlOf(data.paths[picture]), target: "_blank" }, "Open the file"),
    make("div", { className: "notes" },
      photoOf(picture) && make("p", {}, "Drag across the picture to compare it with the photo."),
      make("p", { className: "keys" }, "Arrows move · S stars", photoOf(picture) && " · B shows the photo")),
  ].filter(Boolean));
  if (!viewer.open) viewer.showModal();
}

function setWipe(percent) {
  byId("wipe").value = percent;
  byId("stage").style.setProperty("--wipe", `${percent}%`);
}

const togglePhoto = () => setWipe(byId("wipe").value > 50 ? 0 : 100);

byId("after").onload = ({ target }) =>
  byId("stage").style.setProperty("--shape", target.naturalWidth / target.naturalHeight);
byId("wipe").oninput = (event) => setWipe(event.target.value);
