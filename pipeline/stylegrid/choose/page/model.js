// The pictures, their axes, and the stars. A picture is its index into the columns.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const everything = data.ids.map((_, picture) => picture);
const [contentAxis, styleAxis] = data.axes;
const varying = data.axes.filter((axis) => axis.at);

const placeOn = (axis, picture) => (axis.at ? axis.at[picture] : 0);
const labelOf = (axis, place) => axis.values[place][0];
const address = (path) => "../" + path.split("/").map(encodeURIComponent).join("/");
const thumbnailsOf = (axis, place) => axis.values[place].slice(1).map(address);
const thumbnail = (picture) => address(`gallery/thumbnails/${data.ids[picture]}.jpg`);
const titleOf = (axis) => axis.name.replace(/^alpha/, "α").replace(/^beta/, "β").replace("_", " ");
const placesOf = (axis, pictures) =>
  [...new Set(pictures.map((picture) => placeOn(axis, picture)))].sort((a, b) => a - b);

const starKey = `stylegrid ${data.root}`;
const stars = new Set(JSON.parse(localStorage.getItem(starKey) ?? "[]"));
const isStarred = (picture) => stars.has(data.ids[picture]);

function toggleStar(picture) {
  if (!stars.delete(data.ids[picture])) stars.add(data.ids[picture]);
  localStorage.setItem(starKey, JSON.stringify([...stars]));
}

function starredSpec(name, settings) {
  // JSON's strings are YAML's too, so no name can break out of its quotes.
  const ids = everything.filter(isStarred).map((picture) => `  - ${JSON.stringify(data.ids[picture])}`);
  return [
    "#!/usr/bin/env -S stylegrid run",
    "kind: again",
    `root: ${JSON.stringify(data.root)}`,
    `output: ${name}`,
    ...settings,
    "ids:",
    ...ids,
    "",
  ].join("\n");
}

// The pictures at the chosen places on all axes but two. A choice that the earlier ones rule out
// moves to the nearest place that has pictures, so a sparse root never shows an empty grid.
function slice(across, down, chosen) {
  let pictures = everything;
  const sliders = [];
  for (const axis of varying.filter((axis) => axis !== across && axis !== down)) {
    const places = placesOf(axis, pictures);
    const wanted = chosen.get(axis) ?? (axis.name.match(/^(alpha|beta)/) ? places.at(-1) : places[0]);
    const place = places.reduce((a, b) => (Math.abs(b - wanted) < Math.abs(a - wanted) ? b : a));
    pictures = pictures.filter((picture) => axis.at[picture] === place);
    sliders.push({ axis, places, place });
  }
  return { pictures, sliders };
}

function filtered(filters, words) {
  const wanted = words.toLowerCase().split(/\s+/).filter(Boolean);
  const text = (picture) =>
    [contentAxis, styleAxis]
      .map((axis) => labelOf(axis, placeOn(axis, picture)))
      .concat(data.ids[picture])
      .join(" ")
      .toLowerCase();
  const rules = [...filters];
  return inOrder.filter(
    (picture) =>
      rules.every(([axis, place]) => axis.at[picture] === place) &&
      wanted.every((word) => text(picture).includes(word)),
  );
}

const inOrder = everything.toSorted((a, b) => {
  const axis = varying.find((axis) => axis.at[a] !== axis.at[b]);
  return axis ? axis.at[a] - axis.at[b] : 0;
});
