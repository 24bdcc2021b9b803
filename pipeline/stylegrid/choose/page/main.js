// State, drawing and keys.

const VIEWS = { Grid: gridView, All: browseView, Starred: starredView, Failures: failuresView };
const KEYS_HELP = "Arrows move · Enter opens · S stars · 1 to 4 switch tabs";

// The two longest axes of the grid make the first table; failing those, styles against contents.
const gridAxes = varying.filter((axis) => axis.name.match(/^(alpha|beta|mix (?!mean)|keep|stroke)/));
const longest = gridAxes.toSorted((a, b) => b.values.length - a.values.length).slice(0, 2);
const [firstAcross = null, firstDown = null] = [
  ...gridAxes.filter((axis) => longest.includes(axis)).reverse(),
  ...[styleAxis, contentAxis].filter((axis) => axis.at),
];
const isDense = everything.length >= (firstAcross?.values.length ?? 1) * (firstDown?.values.length ?? 1) / 2;
const state = {
  tab: !everything.length ? "Failures" : isDense ? "Grid" : "All",
  across: firstAcross,
  down: firstDown,
  chosen: new Map(),
  filters: new Map(),
  words: "",
  pages: {},
};
let shown = [];

const tileOf = (picture) => document.querySelector(`figure[data-picture="${picture}"]`);

function update(changes) {
  Object.assign(state, changes);
  const view = everything.length || state.tab !== "Grid" ? VIEWS[state.tab]() : browseView();
  shown = view.shown;
  drawControls([...view.controls.filter(Boolean), make("p", { className: "keys" }, KEYS_HELP)]);
  const focused = document.activeElement.id;
  byId("main").replaceChildren(...view.main.filter(Boolean));
  byId(focused)?.focus();
  drawTabs();
}

// The slider or box in use stays in the page: replacing it would end the drag or the typing.
function drawControls(fields) {
  const panel = byId("controls");
  const active = document.activeElement;
  const twin = active.matches("aside input") && fields.find((f) => f.querySelector(":scope > input")?.id === active.id);
  if (!twin) {
    panel.replaceChildren(...fields);
    byId(active.id)?.focus();
    return;
  }
  const kept = active.parentElement;
  for (const old of [...panel.children, ...kept.children]) if (old !== kept && old !== active) old.remove();
  active.before(...[...twin.children].slice(0, -1));
  kept.before(...fields.slice(0, fields.indexOf(twin)));
  kept.after(...fields.slice(fields.indexOf(twin) + 1));
}

function drawTabs() {
  const counts = { Starred: everything.filter(isStarred).length, Failures: data.failedFiles };
  const tab = (name) =>
    make("button", { ariaPressed: name === state.tab, onclick: () => update({ tab: name, pages: {} }) },
      name, counts[name] > 0 && make("small", {}, counts[name].toLocaleString()));
  byId("tabs").replaceChildren(...Object.keys(VIEWS).map(tab));
  byId("download").disabled = !counts.Starred;
}

function flipStar(picture) {
  toggleStar(picture);
  tileOf(picture)?.classList.toggle("starred", isStarred(picture));
  if (viewer.open) openViewer(picture);
  drawTabs();
}

function neighbour(from, key) {
  const tiles = [...document.querySelectorAll("figure")];
  if (!from) return tiles[0];
  const sameColumn = (tile) => Math.abs(tile.offsetLeft - from.offsetLeft) < 2;
  const line = key === "ArrowUp" || key === "ArrowDown" ? tiles.filter(sameColumn) : tiles;
  return line[line.indexOf(from) + (key === "ArrowUp" || key === "ArrowLeft" ? -1 : 1)];
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("aside input, select")) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const focused = viewer.open ? tileOf(viewed) : event.target.closest("figure");
  const picture = viewer.open ? viewed : focused && Number(focused.dataset.picture);
  if (viewer.open && (key === "ArrowLeft" || key === "ArrowRight")) {
    openViewer(shown[shown.indexOf(viewed) + (key === "ArrowLeft" ? -1 : 1)] ?? viewed);
  } else if (key.startsWith("Arrow")) {
    const next = neighbour(focused, key);
    if (next) viewer.open ? openViewer(Number(next.dataset.picture)) : next.focus();
  } else if (key === "s" && picture !== null) {
    flipStar(picture);
  } else if (key === "b" && viewer.open) {
    setWipe(byId("wipe").value > 50 ? 0 : 100);
  } else if (key === "Enter" && focused && !viewer.open) {
    openViewer(picture);
  } else if (!viewer.open && Object.keys(VIEWS)[key - 1]) {
    update({ tab: Object.keys(VIEWS)[key - 1], pages: {} });
  } else {
    return;
  }
  event.preventDefault();
});

byId("download").onclick = () => download("starred", []);
byId("total").textContent = `${everything.length.toLocaleString()} picture${everything.length === 1 ? "" : "s"}`;
setWipe(0);
update({});
