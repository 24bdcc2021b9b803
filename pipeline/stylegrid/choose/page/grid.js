// The Grid tab: two axes as a table, and sliders for the rest.

const GRID_ROWS = 20;
const GRID_COLUMNS = 10;
const MAX_SWATCHES = 30;

const usualPlace = (axis) => (axis.name.match(/^(alpha|beta|abstraction|edition)/) ? axis.values.length - 1 : 0);

// One picture for each cell that has any. An axis gets a slider only if some cell has several of
// its values, and a cell that lacks the chosen value takes its nearest. So no picture hides another.
function sliced(across, down) {
  const key = (picture) => `${placeOn(across, picture)} ${placeOn(down, picture)}`;
  let cells = [...Map.groupBy(inRanges(inOrder, state), key).values()];
  const sliders = [];
  for (const axis of varying.filter((axis) => axis !== across && axis !== down)) {
    if (cells.every((cell) => cell.every((picture) => axis.at[picture] === axis.at[cell[0]]))) continue;
    const places = placesOf(axis, cells.flat());
    const nearestTo = (wanted) => (a, b) => (Math.abs(b - wanted) < Math.abs(a - wanted) ? b : a);
    const chosen = placeOfKey(axis, state.chosen[axis.name]);
    const place = places.reduce(nearestTo(chosen < 0 ? usualPlace(axis) : chosen));
    cells = cells.map((cell) => {
      const nearest = cell.map((picture) => axis.at[picture]).reduce(nearestTo(place));
      return cell.filter((picture) => axis.at[picture] === nearest);
    });
    // Another photo or painting is no stand-in for the one that was asked for.
    if (axis === contentAxis || axis === styleAxis) cells = cells.filter((cell) => axis.at[cell[0]] === place);
    sliders.push({ axis, places, place });
  }
  return { pictures: cells.map((cell) => cell[0]), sliders };
}

function slider({ axis, places, place }) {
  const choose = (to) => update({ chosen: { ...state.chosen, [axis.name]: keyOf(axis, to) } });
  const pictured = inputAxes.includes(axis);
  const title = pictured ? heading(titleOf(axis), !filesOf(axis, place).length && "none") : heading(titleOf(axis), labelOf(axis, place));
  const large = pictured && inputFiles(axis, place);
  if (places.length < 2) return field(title, large);
  if (pictured && places.length <= MAX_SWATCHES) {
    const swatch = (to) => {
      const shown = imagesOf(axis, to);
      const properties = { id: `${axis.name} ${to}`, title: labelOf(axis, to), ariaPressed: to === place, onclick: () => choose(to) };
      return make("button", properties, ...(shown.length ? shown : [labelOf(axis, to)]));
    };
    return field(title, large, make("div", { className: "swatches" }, ...places.map(swatch)));
  }
  const range = make("input", { id: axis.name, ariaLabel: axis.name, type: "range", max: places.length - 1 });
  range.value = places.indexOf(place);
  range.oninput = () => choose(places[range.value]);
  range.onpointerup = () => setTimeout(() => range.blur()); // so that the arrow keys move among the pictures again
  return field(title, large, range);
}

function gridView() {
  const [across, down] = [axisNamed(state.across), axisNamed(state.down)];
  const { pictures, sliders } = sliced(across, down);
  const [columns, rows] = [[across, "columns", GRID_COLUMNS], [down, "rows", GRID_ROWS]].map(([axis, noun, size]) => {
    const places = placesOf(axis, pictures);
    const pages = pager(noun, places.length, size, noun);
    return { bar: pages.bar, places: pages.of(places) };
  });
  const cells = new Map(pictures.map((p) => [`${placeOn(across, p)} ${placeOn(down, p)}`, p]));

  // Any other axis is either the same in all cells, and shown aside, or named under each picture.
  const others = varying.filter((axis) => axis !== across && axis !== down);
  const uneven = others.filter((axis) => placesOf(axis, pictures).length > 1);
  const even = [...inputAxes.filter((axis) => !axis.at && axis.notable), ...others]
    .filter((axis) => pictures.length && !uneven.includes(axis) && !sliders.some((one) => one.axis === axis))
    .map((axis) => ({ axis, places: [], place: placeOn(axis, pictures[0]) }));
  const cell = (picture) => {
    if (picture === undefined) return make("div", { className: "gap" });
    const said = uneven.filter((axis) => valueOf(axis, picture) !== "none");
    const text = said.map((axis) => `${titleOf(axis)} ${valueOf(axis, picture)}`).join(" · ");
    return tile(picture, text && make("figcaption", { title: text }, text));
  };
  const label = (axis, place, className) =>
    make("div", { className }, axis && make("div", {}, ...imagesOf(axis, place)),
      axis && make("span", {}, !inputAxes.includes(axis) && make("i", {}, titleOf(axis)), ...wrapping(labelOf(axis, place))));

  const table = make("div", { className: "grid" }, make("div", { className: "corner" }), ...columns.places.map((place) => label(across, place, "column")));
  table.style.setProperty("--columns", columns.places.length);
  const lines = rows.places.map((row) => columns.places.map((column) => cells.get(`${column} ${row}`)));
  lines.forEach((line, n) => table.append(label(down, rows.places[n], "row"), ...line.map(cell)));

  const options = [["none", ""], ...varying.map((axis) => [titleOf(axis), axis.name])];
  const pick = (side, other) => (name) =>
    update({ [side]: name, [other]: name && name === state[other] ? state[side] : state[other], pages: {} });
  const picturedLast = (a, b) => inputAxes.includes(a.axis) - inputAxes.includes(b.axis);
  return {
    controls: [
      make("div", { className: "pair" },
        field(heading("across"), choice("across", options, state.across, pick("across", "down"))),
        field(heading("down"), choice("down", options, state.down, pick("down", "across")))),
      ...varying.filter((axis) => axis.drawn).map(rangeField),
      ...[...sliders, ...even].toSorted(picturedLast).map(slider),
    ],
    main: [columns.bar("top"), rows.bar("top"), table, columns.bar("bottom"), rows.bar("bottom")],
    shown: lines.flat().filter((picture) => picture !== undefined),
  };
}
