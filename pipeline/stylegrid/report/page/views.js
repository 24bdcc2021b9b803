// The four tabs. Text enters the page as text nodes only.

const GRID_ROWS = 20;
const GRID_COLUMNS = 10;
const PAGE_SIZE = 120;
const MAX_CHOICES = 200;
const MAX_SWATCHES = 30;

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

const image = (src, alt = "") => make("img", { loading: "lazy", alt, src });
const field = (label, ...parts) => make("div", { className: "field" }, label, ...parts);
const heading = (text, value) => make("h2", {}, text, value && make("b", { title: value }, value));

function choice(id, options, current, choose) {
  const items = options.map(([label, value]) => make("option", { selected: value === current }, label));
  const onchange = (event) => choose(options[event.target.selectedIndex][1]);
  return make("select", { id, ariaLabel: id, onchange }, ...items);
}

function tile(picture, caption) {
  const star = make("button", { className: "star", tabIndex: -1, ariaLabel: "Star" }, "★");
  star.onclick = (event) => {
    event.stopPropagation();
    flipStar(picture);
  };
  const figure = make("figure", { tabIndex: 0, onclick: () => openViewer(picture) }, image(thumbnail(picture)), star, caption);
  figure.dataset.picture = picture;
  figure.classList.toggle("starred", isStarred(picture));
  return figure;
}

function pager(key, count, size, noun) {
  const last = Math.max(0, Math.ceil(count / size) - 1);
  const page = Math.min(state.pages[key] ?? 0, last);
  const turn = (to, label) =>
    make("button", {
      id: `${key} ${label}`,
      disabled: to < 0 || to > last,
      onclick: () => update({ pages: { ...state.pages, [key]: to } }),
    }, label);
  const end = Math.min(count, (page + 1) * size);
  const where = `${noun} ${(page * size + 1).toLocaleString()}–${end.toLocaleString()} of ${count.toLocaleString()}`;
  return {
    of: (items) => items.slice(page * size, end),
    bar: last > 0 && make("div", { className: "pager" }, turn(page - 1, "Previous"), where, turn(page + 1, "Next")),
  };
}

function slider({ axis, places, place }) {
  const choose = (to) => update({ chosen: new Map(state.chosen).set(axis, to) });
  const title = heading(titleOf(axis), labelOf(axis, place));
  const pictured = axis.values[place].length > 1;
  if (!pictured && places.length < 2) return null;
  const large = pictured && make("div", { className: "input" }, ...thumbnailsOf(axis, place).map((src) => image(src)));
  if (places.length < 2) return field(title, large);
  if (pictured && places.length <= MAX_SWATCHES) {
    const swatch = (to) =>
      make("button", {
        id: `${axis.name} ${to}`,
        title: labelOf(axis, to),
        ariaPressed: to === place,
        onclick: () => choose(to),
      }, ...thumbnailsOf(axis, to).map((src) => image(src)));
    return field(title, large, make("div", { className: "swatches" }, ...places.map(swatch)));
  }
  const range = make("input", { id: axis.name, ariaLabel: axis.name, type: "range", max: places.length - 1 });
  range.value = places.indexOf(place);
  range.oninput = () => choose(places[range.value]);
  return field(title, large, range);
}

function gridView() {
  const { across, down } = state;
  const { pictures, sliders } = slice(across, down, state.chosen);
  const [columnPages, rowPages] = [[across, "columns", GRID_COLUMNS], [down, "rows", GRID_ROWS]].map(
    ([axis, noun, size]) => {
      const places = axis ? placesOf(axis, pictures) : [0];
      const pages = pager(noun, places.length, size, noun);
      return { bar: pages.bar, places: pages.of(places) };
    },
  );
  const key = (column, row) => `${column} ${row}`;
  const cells = new Map(pictures.map((p) => [key(across?.at[p] ?? 0, down?.at[p] ?? 0), p]));
  const label = (axis, place, className) =>
    make("div", { className }, ...(axis ? [
      ...thumbnailsOf(axis, place).map((src) => image(src)),
      make("span", { title: labelOf(axis, place) }, axis.values[place].length < 2 && make("i", {}, titleOf(axis)), labelOf(axis, place)),
    ] : []));
  const table = make("div", { className: "grid" }, make("div"), ...columnPages.places.map((place) => label(across, place, "column")));
  table.style.setProperty("--columns", columnPages.places.length);
  for (const row of rowPages.places) {
    const found = columnPages.places.map((column) => cells.get(key(column, row)));
    table.append(label(down, row, "row"), ...found.map((p) => (p === undefined ? make("div", { className: "gap" }) : tile(p))));
  }

  const options = [["none", null], ...varying.map((axis) => [titleOf(axis), axis])];
  const pick = (side, other) => (axis) =>
    update({ [side]: axis, [other]: axis && axis === state[other] ? state[side] : state[other], pages: {} });
  const sole = [contentAxis, styleAxis].filter((axis) => !axis.at).map((axis) => ({ axis, places: [0], place: 0 }));
  return {
    controls: [
      make("div", { className: "pair" },
        field(heading("across"), choice("across", options, across, pick("across", "down"))),
        field(heading("down"), choice("down", options, down, pick("down", "across")))),
      ...[...sliders, ...sole].toSorted((a, b) => !!a.axis.values[0][1] - !!b.axis.values[0][1]).map(slider),
    ],
    main: [columnPages.bar, rowPages.bar, table],
    shown: rowPages.places.flatMap((row) => columnPages.places.map((column) => cells.get(key(column, row)))).filter((p) => p !== undefined),
  };
}

function wall(pictures, emptyNote) {
  if (!pictures.length) return [make("p", { className: "note" }, emptyNote)];
  const pages = pager("wall", pictures.length, PAGE_SIZE, "pictures");
  const caption = (picture) => {
    const at = (axis) => labelOf(axis, placeOn(axis, picture));
    const numbers = varying.filter((axis) => axis !== contentAxis && axis !== styleAxis);
    const sources = [contentAxis, styleAxis].flatMap((axis) => thumbnailsOf(axis, placeOn(axis, picture)));
    return make("figcaption", {}, ...sources.map((src) => image(src)),
      make("span", {}, make("b", {}, `${at(contentAxis)} · ${at(styleAxis)}`), numbers.map((axis) => `${titleOf(axis)} ${at(axis)}`).join(" · ")));
  };
  return [pages.bar, make("div", { className: "wall" }, ...pages.of(pictures).map((p) => tile(p, caption(p))))];
}

function browseView() {
  const shown = filtered(state.filters, state.words);
  const search = make("input", { id: "search", type: "search", placeholder: "File name or id", value: state.words });
  search.oninput = () => update({ words: search.value, pages: {} });
  const filter = (axis) => {
    const options = [["any", undefined], ...axis.values.map(([label], place) => [label, place])];
    return field(heading(titleOf(axis)), choice(`filter ${axis.name}`, options, state.filters.get(axis), (place) => {
      const filters = new Map(state.filters);
      place === undefined ? filters.delete(axis) : filters.set(axis, place);
      update({ filters, pages: {} });
    }));
  };
  return {
    controls: [field(heading("search"), search), ...varying.filter((axis) => axis.values.length <= MAX_CHOICES).map(filter)],
    main: wall(shown, "No picture matches."),
    shown,
  };
}

function download(name, settings) {
  const href = URL.createObjectURL(new Blob([starredSpec(name, settings)], { type: "application/yaml" }));
  make("a", { href, download: `${name}.yaml` }).click();
}

function starredView() {
  const shown = inOrder.filter(isStarred);
  const offer = (label, name, settings, effect) =>
    field(
      make("button", { disabled: !shown.length, onclick: () => download(name, settings) }, label),
      make("p", {}, make("code", {}, `stylegrid run ${name}.yaml`), ` then renders ${effect}.`));
  return {
    controls: [
      offer("Spec for print", "print", ["size: original", "quality: full"], "them at the photos' own size and full quality"),
      offer("Spec as previewed", "starred", [], "exactly these"),
    ],
    main: wall(shown, "Nothing is starred yet. Press S on a picture, or click its star."),
    shown,
  };
}

function failuresView() {
  const pages = pager("failures", data.failures.length, PAGE_SIZE, "files");
  const row = (tag, ...cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  const rows = pages.of(data.failures).map((failure) => row("td", failure.path, failure.reason, failure.count_all));
  const more = data.failedFiles > data.failures.length && " The failures folder lists them all.";
  return {
    controls: [rows.length > 0 && make("p", {}, "Mend these files and run the job again. Only what is missing is rendered.", more)],
    main: rows.length
      ? [pages.bar, make("table", {}, row("th", "File at fault", "Reason", "Pictures"), ...rows)]
      : [make("p", { className: "note" }, "Nothing failed.")],
    shown: [],
  };
}
