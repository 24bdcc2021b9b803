// The tabs that list pictures a page at a time, and the failures.

const PAGE_SIZE = 120;
const MAX_CHOICES = 200;

const pagesShowing = (picture) => ({ ...state.pages, wall: Math.floor(shown.indexOf(picture) / PAGE_SIZE) });

function wall(pictures, emptyNote) {
  if (!pictures.length) return [make("p", { className: "note" }, emptyNote)];
  const pages = pager("wall", pictures.length, PAGE_SIZE, "pictures");
  const caption = (picture) => {
    const numbers = varying.filter((axis) => !inputAxes.includes(axis) && valueOf(axis, picture) !== "none");
    const facts = numbers.map((axis) => `${titleOf(axis)} ${valueOf(axis, picture)}`);
    const sortedBy = SCORES.find((name) => state.order.startsWith(name));
    if (sortedBy) facts.unshift(`${sortedBy} ${data.scores[sortedBy][picture] ?? "?"}%`);
    return make("figcaption", {}, ...inputAxes.flatMap((axis) => imagesOf(axis, placeOn(axis, picture))),
      make("span", {}, make("b", {}, ...wrapping(valueOf(styleAxis, picture))), [valueOf(contentAxis, picture), ...facts].join(" · ")));
  };
  const tiles = pages.of(pictures).map((picture) => tile(picture, caption(picture)));
  return [pages.bar("top"), make("div", { className: "wall" }, ...tiles), pages.bar("bottom")];
}

function picksView() {
  return {
    controls: [make("p", {}, "Pictures that reach their style, keep their subject, and differ from each other. Open one to find more like it.")],
    main: wall(data.picks, "Nothing is scored yet."),
    shown: data.picks,
  };
}

function ordered(pictures) {
  const [name, direction] = state.order.split(", ");
  if (name === "like" && data.scores && data.ids.includes(direction)) return byLikeness(pictures, data.ids.indexOf(direction));
  return SCORES.includes(name) ? byScore(pictures, name, direction === "least first" ? -1 : 1) : pictures;
}

function allView() {
  const shown = ordered(filtered(state));
  const search = make("input", { id: "search", type: "search", placeholder: "File name or id", value: state.words });
  search.oninput = () => update({ words: search.value, pages: {} });
  const orders = [["by name", ""], ...SCORES.flatMap((name) => [name, `${name}, least first`]).map((order) => [order, order])];
  if (state.order.startsWith("like")) orders.push(["most like the first", state.order]);
  const filter = (axis) => {
    const options = [["any", ""], ...axis.values.map(([label], place) => [label, keyOf(axis, place)])];
    const wanted = state.filters[axis.name] ?? "";
    const place = placeOfKey(axis, wanted);
    if (wanted && place < 0) options.push([`${wanted} (no pictures)`, wanted]);
    const choose = (key) => update({ filters: { ...state.filters, [axis.name]: key }, pages: {} });
    return field(heading(titleOf(axis)), choice(`filter ${axis.name}`, options, place < 0 ? wanted : keyOf(axis, place), choose));
  };
  return {
    controls: [
      field(heading("search"), search),
      data.scores && field(heading("order"), choice("order", orders, state.order, (order) => update({ order, pages: {} }))),
      ...varying.map((axis) => (axis.drawn ? rangeField(axis) : axis.values.length <= MAX_CHOICES && filter(axis))),
    ],
    main: wall(shown, "No picture matches."),
    shown,
  };
}

function starredView() {
  const shown = inOrder.filter(isStarred);
  const offer = (label, onclick, name, effect) =>
    field(button(label, onclick), make("p", {}, make("code", {}, `stylegrid run ${name}.yaml`), ` then renders ${effect}.`));
  return {
    controls: isExport ? [] : [
      shown.length > 0 && offer("Spec for print", downloadPrintSpec, "print", "them at the photos' own size and the best quality"),
      shown.length > 0 && offer("Spec as previewed", () => downloadSpec("starred", []), "starred", "exactly these"),
      stars.size > 0 && field(button("Save stars", downloadStars), make("p", { id: "whereabouts" }, starsWhereabouts())),
    ],
    main: wall(shown, "Nothing is starred yet. Press the star on a picture."),
    shown,
  };
}

function failuresView() {
  const pages = pager("failures", data.failures.length, PAGE_SIZE, "files");
  const row = (tag, ...cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  const rows = pages.of(data.failures).map((failure) => row("td", failure.path, failure.reason, failure.count_all));
  const advice = [
    "Mend these files and run the job again. Only what is missing is rendered.",
    data.mirror && " If you mend or remove a drawn painting, photos draw other paintings, and the run needs --replace.",
    data.failedFiles > data.failures.length && " The failures folder lists them all.",
  ];
  return {
    controls: [rows.length > 0 && make("p", {}, ...advice)],
    main: rows.length
      ? [pages.bar("top"), make("table", {}, row("th", "File at fault", "Reason", "Pictures"), ...rows), pages.bar("bottom")]
      : [make("p", { className: "note" }, "Nothing failed.")],
    shown: [],
  };
}
