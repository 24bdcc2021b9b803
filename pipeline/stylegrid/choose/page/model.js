// The pictures and their axes. A picture is its index into the columns.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const everything = data.ids.map((_, picture) => picture);
const [contentAxis, styleAxis, maskAxis] = data.axes;
const inputAxes = [contentAxis, styleAxis, maskAxis];
const varying = data.axes.filter((axis) => axis.at && !axis.follows);
const SCORES = data.scores ? ["style reached", "subject kept"] : [];
const isExport = !data.root;

const axisNamed = (name) => varying.find((axis) => axis.name === name) ?? null;
const placeOn = (axis, picture) => (axis?.at ? axis.at[picture] : 0);
const labelOf = (axis, place) => axis.values[place][0];
const valueOf = (axis, picture) => labelOf(axis, placeOn(axis, picture));
// How the address names a value. Two files of one name differ by a suffix.
const keyOf = (axis, place) => labelOf(axis, place) + (axis.suffixes?.[place] ?? "");
const urlOf = (path) => data.base + path.split("/").map(encodeURIComponent).join("/");
// The files of an input's value, each as a thumbnail and a caption. A removed file has no thumbnail.
const filesOf = (axis, place) => axis.values[place].slice(1);
const thumbnail = (picture) => urlOf(`${data.thumbnails}/${data.ids[picture]}.jpg`);
const titleOf = (axis) => axis.name.replace(/^alpha/, "α").replace(/^beta/, "β").replace("_", " ");
const placesOf = (axis, pictures) =>
  [...new Set(pictures.map((picture) => placeOn(axis, picture)))].sort((a, b) => a - b);

// -1 if the root has that value no longer. Its suffix may have come or gone since the key was made.
function placeOfKey(axis, key) {
  const exact = axis.values.findIndex((_, place) => keyOf(axis, place) === key);
  return exact >= 0 ? exact : axis.values.findIndex(([label]) => label === key.replace(/\/[0-9a-f]{6}$/, ""));
}

// A mix such as 0.25:0.75, with each weight beside its painting's name.
function describe(axis, picture) {
  const label = valueOf(axis, picture);
  if (!axis.name.startsWith("mix") || label === "none") return label;
  const styles = filesOf(styleAxis, placeOn(styleAxis, picture));
  return label.split(":").map((share, n) => `${Math.round(100 * share)}% ${styles[n][1]}`).join(", ");
}

const inOrder = everything.toSorted((a, b) => {
  const axis = varying.find((axis) => axis.at[a] !== axis.at[b]);
  return axis ? axis.at[a] - axis.at[b] : 0;
});

// `from` and `to` hold the least and the greatest value of drawn axes, by name.
function inRanges(pictures, { from, to }) {
  const limited = varying.filter((axis) => from[axis.name] || to[axis.name]);
  const isOutside = (value, name) => value < parseFloat(from[name]) || value > parseFloat(to[name]);
  return pictures.filter((picture) => !limited.some((axis) => isOutside(+valueOf(axis, picture), axis.name)));
}

function filtered({ filters, from, to, words }) {
  const wanted = words.toLowerCase().split(/\s+/).filter(Boolean);
  const text = (picture) =>
    `${valueOf(contentAxis, picture)} ${valueOf(styleAxis, picture)} ${data.ids[picture]}`.toLowerCase();
  const rules = varying.filter((axis) => filters[axis.name]).map((axis) => [axis, placeOfKey(axis, filters[axis.name])]);
  return inRanges(inOrder, { from, to }).filter(
    (picture) =>
      rules.every(([axis, place]) => axis.at[picture] === place) &&
      wanted.every((word) => text(picture).includes(word)),
  );
}

const embeddings = data.scores && Int8Array.from(atob(data.scores.embeddings), (byte) => byte.charCodeAt(0));

function byLikeness(pictures, model) {
  const size = embeddings.length / everything.length;
  const distances = new Float32Array(everything.length);
  for (const picture of pictures) {
    for (let n = 0; n < size; n++) {
      distances[picture] += (embeddings[picture * size + n] - embeddings[model * size + n]) ** 2;
    }
  }
  distances[model] = -1;
  return pictures.toSorted((a, b) => distances[a] - distances[b]);
}

function byScore(pictures, name, sign) {
  const values = data.scores[name];
  return pictures.toSorted((a, b) => sign * ((values[b] ?? -1) - (values[a] ?? -1)));
}
