const HARMLESS = JSON.parse(byId("keys").dataset.harmless);
const keys = [...byId("keys").children];
let announced, sound, refusal = "";

function beep(times) {
  navigator.vibrate?.(Array(2 * times - 1).fill(180));
  for (let time = 0; sound && time < times; time++) {
    const tone = new OscillatorNode(sound, { frequency: times > 1 ? 330 : 880 });
    tone.connect(sound.destination);
    tone.start(sound.currentTime + 0.25 * time);
    tone.stop(sound.currentTime + 0.25 * time + 0.15);
  }
}

function showLast(last) {
  const redo = last && (last.ears_per_m2 == null || last.flags.some((flag) => !HARMLESS.includes(flag)));
  Object.assign(byId("last"), { className: redo ? "bad" : "", textContent: last ? `${redo ? "Redo " : ""}${plotSummary(last.plot_id, last)}` : "None yet" });
  if (last && announced !== undefined && JSON.stringify(last) !== announced) beep(redo ? 3 : 1);
  announced = JSON.stringify(last);
}

function take(news) {
  const rigs = news.devices.filter((device) => device.live?.walk), choice = byId("rig");
  for (const { name } of rigs) if (![...choice.options].some((option) => option.value === name)) choice.append(element("option", { value: name }, name));
  choice.hidden = rigs.length < 2;
  const rig = rigs.find((device) => device.name === choice.value), walk = rig?.live.walk, counting = walk?.state === "counting";
  for (const key of keys) key.disabled = !rig?.online || (key.value === "start" && counting) || (key.value === "stop" && !counting);
  if (!rig) return;
  const next = walk.next_plot_id == null ? "That was the last plot" : `Start counts ${walk.next_plot_id}`;
  byId("now").className = `card${counting ? " counting" : ""}`;
  byId("place").textContent = `Plot ${walk.number} of ${walk.plots}`;
  Object.assign(byId("heard"), { className: `pill${rig.online ? "" : " off"}`, textContent: `${rig.online ? "" : "offline, "}${lastHeard(rig)}` });
  byId("name").textContent = rig.live.plot_id;
  byId("state").textContent = counting
    ? `Counting: ${shown(walk.ears)} ears, ${shown(walk.ears_per_m2)} ears/m²`
    : walk.state === "stopped" ? `Stopped. ${next}` : `Ready${walk.counted_before ? ", and counted before" : ""}`;
  byId("warnings").textContent = [refusal, walk.notice, inWords([...walk.flags, ...(rig.status?.faults ?? [])])].filter(Boolean).join(". ");
  showLast(walk.last);
}

for (const key of keys) {
  key.onclick = async () => {
    sound ??= new AudioContext();
    const body = JSON.stringify({ device: byId("rig").value, action: key.value });
    const answer = await fetch("/press", { method: "POST", headers: { "Content-Type": "application/json" }, body, signal: AbortSignal.timeout(2000) }).catch(() => null);
    refusal = answer?.ok ? "" : "That press may not have reached the rig";
  };
}
followNews(() => ({ brief: 1 }), take, () => keys.forEach((key) => (key.disabled = true)));
