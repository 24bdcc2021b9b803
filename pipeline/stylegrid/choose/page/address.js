// The state and the browser's history. The address holds the state as the axes' own values, since
// their places change when the root gains pictures.

// The two longest axes of the grid make the first table; failing those, styles against contents.
const gridAxes = varying.filter((axis) => !axis.drawn && axis.name.match(/^(alpha|beta|mix (?!mean)|keep|stroke|abstraction|variant)/));
const longest = gridAxes.toSorted((a, b) => b.values.length - a.values.length).slice(0, 2);
const [firstAcross, firstDown] = [
  ...gridAxes.filter((axis) => longest.includes(axis)).reverse(),
  ...[styleAxis, contentAxis].filter((axis) => axis.at),
];
const isDense = everything.length >= (firstAcross?.values.length ?? 1) * (firstDown?.values.length ?? 1) / 2;
// Picks help only where there are clearly more pictures than picks.
const hasChoice = data.picks?.length > 0 && everything.length > 24;

// Each value is text, or an object of texts by the name of an axis or a pager.
const START = {
  tab: !everything.length ? "Failures" : hasChoice ? "Picks" : isDense && !isExport ? "Grid" : "All",
  across: firstAcross?.name ?? "",
  down: firstDown?.name ?? "",
  chosen: Object.fromEntries(varying.map((axis) => [axis.name, keyOf(axis, usualPlace(axis))])),
  filters: {},
  from: {},
  to: {},
  words: "",
  order: "",
  pages: {},
  viewed: "",
};
let state = START;

// What `history.state` holds. An entry that `opened` a picture lies right after its list's.
const newEntry = (opened = false) => ({ key: `stylegrid scroll ${Math.random()}`, opened });
let entry = newEntry();

// The defaults are written too, because more pictures would change them.
function addressOf(some) {
  const pairs = Object.entries(some).flatMap(([key, value]) =>
    typeof value === "object" ? Object.entries(value).map(([name, one]) => [`${key}.${name}`, one]) : [[key, value]]);
  return `#${new URLSearchParams(pairs.filter(([key, value]) => value || key === "across" || key === "down"))}`;
}

function stateInAddress() {
  const found = structuredClone(START);
  for (const [key, value] of new URLSearchParams(location.hash.slice(1))) {
    const [group, name] = key.split(".");
    const kind = Object.hasOwn(START, group) && typeof START[group];
    if (kind === "string") found[group] = value;
    if (kind === "object" && name) found[group][name] = value;
  }
  return TABS.includes(found.tab) ? found : START;
}

// The browser restores only the window's scrolling, and here it is the main panel that scrolls.
function saveScroll() {
  sessionStorage.setItem(entry.key, JSON.stringify([byId("main").scrollLeft, byId("main").scrollTop]));
}

function update(changes) {
  state = { ...state, ...changes };
  history.replaceState(entry, "", addressOf(state));
  draw();
}

// A change that Back undoes. Unless it opens a picture, it starts at the top.
function navigate(changes) {
  const address = addressOf({ ...state, ...changes });
  if (address !== addressOf(state)) {
    saveScroll();
    entry = newEntry(Boolean(changes.viewed));
    history.pushState(entry, "", address);
  }
  update(changes);
  if (!changes.viewed) byId("main").scrollTo(0, 0);
}

function followAddress() {
  entry = history.state ?? newEntry();
  update(stateInAddress());
  byId("main").scrollTo(...JSON.parse(sessionStorage.getItem(entry.key) ?? "[0, 0]"));
}

addEventListener("pagehide", saveScroll);
addEventListener("popstate", () => {
  const [picture, tab] = [viewedPicture(), state.tab];
  saveScroll();
  followAddress();
  if (!viewer.open && state.tab === tab && shown.includes(picture)) moveTo(picture);
});
