// The state, which the address holds, and drawing and keys.

const VIEWS = { Picks: picksView, Grid: gridView, All: allView, Starred: starredView, Failures: failuresView };
const TABS = Object.keys(VIEWS).filter((name) => name !== "Picks" || data.picks.length);
const KEYS_HELP = "Arrows move · Enter opens · S stars · 0 to 4 switch tabs";
const PHOTOS_NOTE = "This gallery includes copies of the photos and paintings.";

// The two longest axes of the grid make the first table; failing those, styles against contents.
const gridAxes = varying.filter((axis) => !axis.drawn && axis.name.match(/^(alpha|beta|mix (?!mean)|keep|stroke|abstraction|variant)/));
const longest = gridAxes.toSorted((a, b) => b.values.length - a.values.length).slice(0, 2);
const [firstAcross, firstDown] = [
  ...gridAxes.filter((axis) => longest.includes(axis)).reverse(),
  ...[styleAxis, contentAxis].filter((axis) => axis.at),
];
const isDense = everything.length >= (firstAcross?.values.length ?? 1) * (firstDown?.values.length ?? 1) / 2;
// Picks help only where there are clearly more pictures than picks.
const hasChoice = data.picks.length > 0 && everything.length > 24;
const START = {
  tab: !everything.length ? "Failures" : hasChoice ? "Picks" : isDense ? "Grid" : "All",
  across: firstAcross?.name ?? null,
  down: firstDown?.name ?? null,
  chosen: {},
  filters: {},
  ranges: {},
  words: "",
  order: "by name",
  pages: {},
  viewed: null,
};
let state = START;
let shown = [];

const tileOf = (picture) => byId(`picture ${picture}`);

function stateInAddress() {
  try {
    const found = { ...START, ...JSON.parse(decodeURIComponent(location.hash.slice(1))) };
    return TABS.includes(found.tab) ? found : START;
  } catch {
    return START;
  }
}

// A `step` is a change that Back undoes.
function update(changes, step = false) {
  state = { ...state, ...changes };
  const changed = Object.entries(state).filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(START[key]));
  history[step ? "pushState" : "replaceState"](null, "", `#${encodeURIComponent(JSON.stringify(Object.fromEntries(changed)))}`);
  draw();
}

function draw() {
  const focused = document.activeElement.id;
  const view = everything.length || state.tab !== "Grid" ? VIEWS[state.tab]() : allView();
  shown = view.shown;
  drawControls([...view.controls, constants(), make("p", { className: "keys" }, KEYS_HELP, make("br"), PHOTOS_NOTE)].filter(Boolean));
  byId("main").replaceChildren(...view.main.filter(Boolean));
  drawTabs();
  drawViewer();
  byId(focused)?.focus({ preventScroll: true });
}

// The slider or box in use stays in the page: replacing it would end the drag or the typing.
function drawControls(fields) {
  const panel = byId("controls");
  const active = document.activeElement;
  const twin = active.matches("aside .field > input") && fields.find((f) => f.querySelector(":scope > input")?.id === active.id);
  if (!twin) return panel.replaceChildren(...fields);
  const kept = active.parentElement;
  for (const old of [...panel.children, ...kept.children]) if (old !== kept && old !== active) old.remove();
  active.before(...[...twin.children].slice(0, -1));
  kept.before(...fields.slice(0, fields.indexOf(twin)));
  kept.after(...fields.slice(fields.indexOf(twin) + 1));
}

const showTab = (tab) => update({ tab, pages: {} }, true);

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
  if (picture === null) return shown[state.tab === "Grid" ? 0 : (state.pages.wall ?? 0) * PAGE_SIZE];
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
  if (!tileOf(picture)) update({ pages: { ...state.pages, wall: Math.floor(shown.indexOf(picture) / PAGE_SIZE) } });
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
    setWipe(byId("wipe").value > 50 ? 0 : 100);
  } else if (key === "Enter" && focused && !viewer.open) {
    view(picture);
  } else if (!viewer.open && TABS.includes(tab)) {
    showTab(tab);
  } else {
    return;
  }
  event.preventDefault();
});

function reload() {
  readBrowserStars();
  state = stateInAddress();
  draw();
}

addEventListener("popstate", reload);
addEventListener("storage", reload);
// On a phone the pictures come first, and the options open on request.
const narrow = matchMedia("(max-width: 800px)");
(narrow.onchange = () => (byId("panel").open = !narrow.matches))();
byId("download").onclick = downloadPrintSpec;
byId("total").textContent = `${everything.length.toLocaleString()} picture${everything.length === 1 ? "" : "s"}`;
setWipe(0);
reload();
sendStars();
