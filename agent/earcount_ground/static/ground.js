const TO_DO_SHOWN = 200, TRACK_POINTS = 3000;
const paths = new Map(), cards = new Map();
const map = new TrialMap(showSelected);
let chosenVisit = null, visitsShown = "", lastDrawn = "";

function showSelected() {
  const id = map.selected;
  byId("selected").textContent = id == null ? "Choose a plot to see its count." : plotSummary(id, map.plots.get(id));
}

function showVisits(news) {
  const current = JSON.stringify(news.visit), all = JSON.stringify([news.visits, news.visit]);
  if (all === visitsShown) return;
  visitsShown = all;
  const option = (visit) => element("option", { value: JSON.stringify(visit) }, visit.filter(Boolean).join(" · "));
  byId("visit").replaceChildren(...news.visits.map(option));
  byId("visit").value = current;
  byId("visit").hidden = byId("exports").hidden = !news.visit;
  for (const link of byId("exports").querySelectorAll("a")) link.search = new URLSearchParams({ visit: current });
}

function showProgress() {
  const ids = map.layout.ids, plot = (id) => map.plots.get(id);
  const unseen = ids.filter((id) => isUnseen(plot(id))), flagged = ids.filter((id) => !isUnseen(plot(id)) && plot(id).redo);
  const sound = [...map.plots.values()].filter((one) => !one.redo), toDo = [...flagged, ...unseen];
  byId("done").textContent = `${sound.length} of ${ids.length}`;
  byId("mean").textContent = shown(sound.length ? sound.reduce((sum, one) => sum + one.ears_per_m2, 0) / sound.length : null);
  Object.assign(byId("flagged"), { textContent: flagged.length, className: flagged.length ? "bad" : "" });
  byId("unseen").textContent = unseen.length;
  const chip = (id, at) =>
    element("button", { className: at < flagged.length ? "bad" : "", onclick: () => map.select(id) }, at < flagged.length ? `${id}: ${inWords(plot(id).flags)}` : id);
  const note = toDo.length > TO_DO_SHOWN ? `and ${toDo.length - TO_DO_SHOWN} more` : toDo.length ? "" : ids.length ? "Nothing: every plot has a sound count." : "No plots yet.";
  byId("to-do").replaceChildren(...toDo.slice(0, TO_DO_SHOWN).map(chip), element("p", { className: "soft" }, note));
}

function fix(position) {
  if (!position) return "none";
  return position.accuracy_m < 1 ? `±${shown(position.accuracy_m * 100)} cm` : `±${shown(position.accuracy_m, 1)} m`;
}

function showDevice(device) {
  if (!cards.has(device.name)) {
    cards.set(device.name, element("section", {}, element("div", { className: "column" }), element("img", { alt: "The camera's last picture", hidden: true })));
    byId("devices").append(cards.get(device.name));
  }
  const card = cards.get(device.name), [text, picture] = card.children, live = device.live ?? {}, status = device.status ?? {};
  const problems = [inWords(status.faults ?? []), device.missing && `${device.missing} of its results are not here yet${device.online ? "" : ": start it again, or run earcount sync --all on it"}`];
  card.className = `card${device.online ? "" : " stale"}`;
  text.replaceChildren(
    element("div", { className: "between" }, element("h3", {}, device.name), element("span", { className: `pill${device.online ? "" : " off"}` }, `${device.online ? "" : "offline, "}${lastHeard(device)}`)),
    facts([
      ["Plot", live.plot_id ?? "–"],
      ["Ears", shown(live.walk?.ears ?? live.ears)],
      [live.walk ? "Ears/m²" : "Ears/m² with alleys", shown(live.walk?.ears_per_m2 ?? live.ears_per_m2)],
    ]),
    facts([["FPS", shown(live.fps)], ["Fix", fix(live.position)], ["Temperature", shown(status.temperature_c, 0, " °C")]]),
    element("p", { className: "soft" }, `Unsent results: ${shown(status.unsent)}`),
    ...problems.filter(Boolean).map((problem) => element("p", { className: "bad" }, problem)),
  );
  if (device.previews && picture.complete && picture.dataset.number !== `${device.previews}`) {
    picture.dataset.number = device.previews;
    Object.assign(picture, { hidden: false, src: `/preview?${new URLSearchParams({ device: device.name, n: device.previews })}` });
  }
}

function take(news, afresh) {
  showVisits(news);
  if (news.layout) Object.assign(map, { layout: news.layout, plots: new Map() });
  for (const plot of news.plots) map.plots.set(plot.plot_id, plot);
  for (const device of news.devices) {
    device.path = [...((!afresh && paths.get(device.name)) || []), ...device.track].slice(-TRACK_POINTS);
    paths.set(device.name, device.path);
    showDevice(device);
  }
  map.devices = news.devices;
  byId("no-devices").hidden = news.devices.length > 0;
  byId("to-walk").hidden = !news.devices.some((device) => device.live?.walk);
  byId("dropped").textContent = news.dropped ? `Malformed or oversized messages dropped: ${news.dropped}` : "";
  if (news.layout || news.plots.length || afresh) showProgress(), showSelected();
  const drawn = JSON.stringify([news.epoch, news.revision, news.visit, news.devices.map((device) => device.online)]);
  if (drawn !== lastDrawn) map.draw();
  lastDrawn = drawn;
}

byId("visit").onchange = (event) => { chosenVisit = event.target.value; map.view = null; };
followNews(() => (chosenVisit ? { visit: chosenVisit } : {}), take, () => {
  for (const card of cards.values()) {
    card.classList.add("stale");
    Object.assign(card.querySelector(".pill"), { className: "pill off", textContent: "not known" });
  }
});
