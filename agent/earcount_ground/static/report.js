const PAGE = 200, GALLERY = 24;
const { layout, plots, headings } = JSON.parse(byId("data").textContent);
const map = new TrialMap(showSelected);
Object.assign(map, { layout, plots: new Map(plots.map((plot) => [plot.plot_id, plot])) });

// Each column: its heading, what it sorts by, its text, and whether it is a number.
const columns = [
  ["Plot", (plot) => plot.plot_id],
  ...headings.map((heading) => [heading, (plot) => plot.columns[heading] || null]),
  ["Ears/m²", (plot) => plot.ears_per_m2, (plot) => shown(plot.ears_per_m2), true],
  ["95% interval", (plot) => plot.ci95?.[0], interval, true],
  ["Ears", (plot) => plot.ears, (plot) => shown(plot.ears), true],
  ["Area, m²", (plot) => plot.area_m2, (plot) => shown(plot.area_m2, 2), true],
  ["Flags", (plot) => inWords(plot.flags) || null],
];
const collator = new Intl.Collator(undefined, { numeric: true });
let ordered = plots, rowsShown = PAGE;

function figure(plot, src) {
  return element("figure", {}, element("img", { src, alt: `Ears found in plot ${plot.plot_id}` }));
}

function showSelected(id) {
  const plot = map.plots.get(id), scale = plot?.scale_source ? `. Scale by ${inWords([plot.scale_source])}` : "";
  byId("selected").textContent = plot ? plotSummary(id, plot) + scale : "Choose a plot, here or in the table, to see its evidence.";
  byId("evidence").replaceChildren(...(plot?.evidence ?? []).map((src) => figure(plot, src)));
}

function showRows(limit = rowsShown) {
  const wanted = byId("filter").value.toLowerCase();
  const fitting = ordered.filter((plot) => !wanted || columns.some(([, value, , number]) => !number && value(plot)?.toLowerCase().includes(wanted)));
  const cell = (plot, [heading, value, text = value, number]) =>
    element("td", { className: number ? "number" : heading === "Flags" && plot.redo ? "bad" : "" }, text(plot));
  const choose = (plot) => { map.select(plot.plot_id); byId("selected").scrollIntoView({ block: "center" }); };
  const row = (plot) => element("tr", { onclick: () => choose(plot) }, ...columns.map((column) => cell(plot, column)));
  byId("plots").tBodies[0].replaceChildren(...fitting.slice(0, limit).map(row));
  Object.assign(byId("more"), { hidden: fitting.length <= limit, textContent: `Show more of the ${fitting.length}` });
}

function sortBy(head, [, value, , number]) {
  const sign = head.ariaSort === "ascending" ? -1 : 1;
  for (const other of head.parentNode.children) other.ariaSort = null;
  head.ariaSort = sign > 0 ? "ascending" : "descending";
  const compare = (a, b) => (a == null || b == null ? (a == null) - (b == null) : sign * (number ? a - b : collator.compare(a, b)));
  ordered = [...plots].sort((one, other) => compare(value(one), value(other)));
  showRows();
}

byId("plots").tHead.rows[0].append(...columns.map((column) => {
  const head = element("th", { className: column[3] ? "number" : "" });
  head.append(element("button", { onclick: () => sortBy(head, column) }, column[0]));
  return head;
}));
byId("filter").oninput = () => showRows();
byId("more").onclick = () => showRows((rowsShown *= 5));
addEventListener("beforeprint", () => showRows(Infinity));
addEventListener("afterprint", () => showRows());

const pictured = plots.filter((plot) => plot.evidence.length).sort((one, other) => other.redo - one.redo);
byId("gallery").parentNode.hidden = !pictured.length;
byId("gallery").append(...pictured.slice(0, GALLERY).map((plot) => {
  const made = figure(plot, plot.evidence[plot.evidence.length >> 1]);
  made.append(element("figcaption", { className: plot.redo ? "bad" : "soft" }, plotSummary(plot.plot_id, plot)));
  return made;
}));
showRows();
showSelected(null);
