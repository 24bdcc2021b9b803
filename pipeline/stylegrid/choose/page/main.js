// Drawing, the tabs and the keys.

const VIEWS = { Picks: picksView, Grid: gridView, All: allView, Starred: starredView, Failures: failuresView };
const TABS = [data.picks?.length && "Picks", "Grid", "All", "Starred", data.failures && "Failures"].filter(Boolean);
const KEYS_HELP = "Arrows move · Enter opens · S stars · Digits switch tabs";
const PHOTOS_NOTE = "This page names your folders and shows your photos. To send it, use stylegrid gallery --export.";
const RECEIVER_NOTE = "Star the pictures that you like. Then press Save stars, and send that file back.";

let shown = [];

const tileOf = (picture) => byId(`picture ${picture}`);

function draw() {
  const focused = document.activeElement.id;
  const view = everything.length || state.tab !== "Grid" ? VIEWS[state.tab]() : allView();
  shown = view.shown;
  const notes = make("div", { className: "notes" }, make("p", { className: "keys" }, KEYS_HELP), !isExport && make("p", {}, PHOTOS_NOTE));
  drawControls([...view.controls, constants(), notes].filter(Boolean));
  byId("main").replaceChildren(...[isExport && make("p", { className: "request" }, RECEIVER_NOTE), ...view.main].filter(Boolean));
  drawTabs();
  drawViewer();
  byId(focused)?.focus({ preventScroll: true });
}

// The inputs in use, which come last in their field, stay in the page: replacing them would end
// the drag or the typing.
function drawControls(fields) {
  const panel = byId("controls");
  const active = document.activeElement;
  const kept = active.matches("aside input") && active.closest(".field");
  const twin = kept && fields.find((field) => field.querySelector(`#${CSS.escape(active.id)}`));
  if (!twin) return panel.replaceChildren(...fields);
  const inputs = kept.lastChild;
  for (const old of [...panel.children, ...kept.children]) if (old !== kept && old !== inputs) old.remove();
  inputs.before(...[...twin.children].slice(0, -1));
  kept.before(...fields.slice(0, fields.indexOf(twin)));
  kept.after(...fields.slice(fields.indexOf(twin) + 1));
}

const showTab = (tab) => navigate({ tab, pages: {} });

function drawTabs() {
  const counts = { Starred: everything.filter(isStarred).length, Failures: data.failedFiles };
  const tab = (name) =>
    make("button", { id: `tab ${name}`, ariaPressed: name === state.tab, onclick: () => showTab(name) },
      name, counts[name] > 0 && make("small", {}, counts[name].toLocaleString()));
  byId("tabs").replaceChildren(...TABS.map(tab));
  byId("download").disabled = !counts.Starred;
}

function flipStar(picture) {
  toggleStar(picture);
  // Behind the large view the list stays as it is, so that the next picture can still be reached.
  if (state.tab === "Starred" && !viewer.open) return draw();
  tileOf(picture)?.classList.toggle("starred", isStarred(picture));
  drawTabs();
  drawViewer();
}

// The picture that an arrow leads to, which may be on another page.
function neighbour(picture, key) {
  const back = key === "ArrowUp" || key === "ArrowLeft";
  if (picture === null) return shown[state.tab === "Grid" ? 0 : pageOf("wall") * PAGE_SIZE];
  if (key === "ArrowLeft" || key === "ArrowRight") return shown[shown.indexOf(picture) + (back ? -1 : 1)];
  const tiles = [...document.querySelectorAll("figure")];
  if (state.tab !== "Grid") {
    const perRow = tiles.filter((tile) => tile.offsetTop === tiles[0].offsetTop).length;
    return shown[shown.indexOf(picture) + (back ? -perRow : perRow)];
  }
  const column = tiles.filter((tile) => tile.offsetLeft === tileOf(picture)?.offsetLeft);
  const next = column[column.indexOf(tileOf(picture)) + (back ? -1 : 1)];
  return next && Number(next.dataset.picture);
}

function moveTo(picture) {
  if (viewer.open) return view(picture);
  if (!tileOf(picture)) update({ pages: pagesShowing(picture) });
  tileOf(picture).focus();
}

document.addEventListener("keydown", (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const isTyping = event.target.matches("aside input:not([type=range])");
  const isAdjusting = event.target.matches("aside input, select") && key.startsWith("Arrow");
  if (event.ctrlKey || event.metaKey || event.altKey || isTyping || isAdjusting) return;
  const focused = event.target.closest("figure");
  const picture = viewer.open ? viewedPicture() : focused && Number(focused.dataset.picture);
  const tab = /^\d$/.test(key) && Object.keys(VIEWS)[key];
  if (key.startsWith("Arrow")) {
    const next = neighbour(picture, key);
    if (next !== undefined) moveTo(next);
  } else if (key === "s" && picture !== null) {
    flipStar(picture);
  } else if (key === "b" && viewer.open) {
    togglePhoto();
  } else if (key === "Enter" && focused && !viewer.open) {
    view(picture);
  } else if (!viewer.open && TABS.includes(tab)) {
    showTab(tab);
  } else {
    return;
  }
  event.preventDefault();
});

addEventListener("storage", () => {
  readBrowserStars();
  draw();
});
// On a phone the pictures come first, and the options open on request.
const narrow = matchMedia("(max-width: 800px)");
(narrow.onchange = () => (byId("panel").open = !narrow.matches))();
byId("download").textContent = isExport ? "Save stars" : "Download print spec";
byId("download").onclick = isExport ? downloadStars : downloadPrintSpec;
document.body.classList.toggle("export", isExport);
byId("total").textContent = `${everything.length.toLocaleString()} picture${everything.length === 1 ? "" : "s"}`;
readBrowserStars();
followAddress();
sendStars();
