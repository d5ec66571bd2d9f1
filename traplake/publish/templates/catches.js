// The catches by sample, site and season. A sample that lacks a measure is left out of it, never taken as zero.

const COLOURS = ["#3d5a98", "#8fc4e3", "#3f9e8f", "#24704a", "#a3a648", "#e3c96f", "#d9776b", "#8c2f55", "#b273ad"];
const OTHERS = "#cfd3cd";
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

const { samples, ranks } = CHARTS.catches;
// In a study without reads the counts are shown undivided.
const divided = ranks.order.taxa.length > 0;
const isCounted = (sample) => sample.total != null && sample.status === (divided ? "ok" : "no_reads");

// A group's value is the sum of its samples' amounts over the sum of their weights.
const MEASURES = {
  "Individuals per trap-day": { has: (s) => isCounted(s) && s.days > 0, amount: (s) => s.total, weight: (s) => s.days },
  "Individuals per sample": { has: isCounted, amount: (s) => s.total, weight: () => 1 },
  "Share of individuals": { has: (s) => ["ok", "no_count"].includes(s.status) && cellsOf(s).length > 0, amount: () => 1, weight: () => 1, format: percent },
};

const view = { rank: CHARTS.catches.rank, measure: null, site: "", search: "", page: 0, only: null, sample: null };
samples.forEach((sample, position) => (sample.position = position));

const cellsOf = (sample) => ranks[view.rank].cells[sample.position];
const siteOf = (sample) => sample.site ?? "No site";
const colourOf = (place) => COLOURS[place] ?? OTHERS;

function allSeries() {
  const names = ranks[view.rank].taxa.slice(0, COLOURS.length);
  return [...names.map((name, place) => ({ name, colour: COLOURS[place] })), divided ? { name: "Others", colour: OTHERS } : { name: "All animals", colour: COLOURS[0] }];
}

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))).push(item);
  return groups;
}

function column(name, members = []) {
  const measure = MEASURES[view.measure], known = members.filter(measure.has);
  const note = `From ${number(known.length)} of ${number(members.length)} samples`;
  if (!known.length) return { name, note };
  const parts = allSeries().map(() => 0), others = parts.length - 1, weight = sum(known.map(measure.weight));
  for (const sample of known) {
    const amount = measure.amount(sample) / weight;
    parts[others] += amount;
    for (const [place, share] of cellsOf(sample).filter((cell) => cell[0] < others)) {
      parts[place] += share * amount;
      parts[others] -= share * amount;
    }
  }
  return { name, note, parts: parts.map((value, at) => (view.only === null || view.only === at ? value : 0)) };
}

function showColumns(id, columns, height) {
  const { format } = MEASURES[view.measure];
  byId(id).closest(".card").hidden = !columns.length && id !== "by-sample";
  stackedColumns(byId(id), columns, allSeries(), { name: view.measure, format, height, top: format && view.only === null && 1 });
}

function showLegend() {
  const buttons = allSeries().map(({ name, colour }, at) => {
    const button = html("button", { "aria-pressed": view.only === at, title: "Show only this" }, html("i", { style: `background: ${colour}` }), name);
    button.onclick = () => update({ only: view.only === at ? null : at });
    return button;
  });
  byId("legend").replaceChildren(...buttons.slice(0, ranks[view.rank].taxa.length));
}

function showSamples(chosen) {
  const found = chosen.filter((sample) => sample.code.toLowerCase().includes(view.search.trim().toLowerCase()));
  const size = Math.max(10, Math.floor((byId("by-sample").clientWidth - 46) / 18));
  const start = Math.min(view.page, Math.max(0, Math.ceil(found.length / size) - 1)) * size;
  const page = found.slice(start, start + size);
  if (!page.includes(view.sample)) view.sample = page.find((sample) => cellsOf(sample).length) ?? page[0];
  showColumns("by-sample", page.map((sample) => ({
    ...column(sample.code, [sample]),
    note: [sample.site, sample.day, sample.status !== "ok" && sample.detail].filter(Boolean).join(", "),
    chosen: sample === view.sample,
    onClick: () => update({ sample }),
  })), 250);
  byId("shown").value = `Samples ${number(Math.min(start + 1, found.length))} to ${number(start + page.length)} of ${number(found.length)}`;
  byId("earlier").disabled = start === 0;
  byId("later").disabled = start + size >= found.length;
}

function showSample(sample) {
  byId("sample").closest(".card").hidden = !sample || !divided;
  if (!sample || !divided) return;
  const counted = sample.status === "ok";
  const rows = cellsOf(sample).slice(0, CHARTS.catches.listed).map(([place, share, lower, upper]) => ({
    name: ranks[view.rank].taxa[place],
    colour: colourOf(place),
    ...(counted
      ? { value: share * sample.total, lower, upper, text: `${number(share * sample.total)} (${number(lower ?? NaN)} to ${number(upper ?? NaN)})` }
      : { value: share, text: percent(share) }),
  }));
  byId("sample-name").textContent = `Sample ${sample.code}`;
  byId("sample-note").textContent = counted ? `${number(sample.total)} individuals. Its commonest taxa, with 90% intervals.` : sample.detail;
  rowBars(byId("sample"), rows, `Taxa of sample ${sample.code}`);
}

function showSites(chosen) {
  const sites = [...grouped(chosen, siteOf)].map(([name, members]) => column(name, members));
  const named = chosen.some((sample) => sample.site != null);
  byId("by-site").closest(".card").hidden = !named;
  const room = Math.max(10, Math.floor((byId("by-site").clientWidth - 46) / 15));
  if (sites.length > room) sites.sort((a, b) => sum(b.parts ?? []) - sum(a.parts ?? []));
  byId("site-note").textContent = sites.length > room ? `The highest ${room} of ${number(sites.length)}. Choose a site above for any other.` : "";
  showColumns("by-site", named ? sites.slice(0, room) : [], 230);
}

function showSeasons(chosen) {
  const dated = chosen.filter((sample) => sample.day);
  const consecutive = (keyOf, nameOf) => {
    const groups = grouped(dated, keyOf), first = smallest([...groups.keys()]);
    const length = dated.length && largest([...groups.keys()]) - first + 1;
    return Array.from({ length }, (_, at) => column(nameOf(first + at), groups.get(first + at)));
  };
  const years = consecutive((sample) => +sample.day.slice(0, 4), String);
  showColumns("by-year", years.length > 1 ? years : [], 230);
  showColumns("by-month", consecutive((sample) => sample.day.slice(5, 7) - 1, (month) => MONTHS[month]), 230);
}

function showMap(chosen) {
  const placed = chosen.filter((sample) => sample.latitude != null && sample.longitude != null);
  const sites = [...grouped(placed, (s) => s.site ?? `${s.latitude}, ${s.longitude}`)].map(([name, members]) => {
    const { parts, note } = column(name, members), { format = number } = MEASURES[view.measure];
    const { latitude, longitude } = members[0], value = parts && sum(parts);
    return { name, latitude, longitude, value, note: parts ? `${view.measure}: ${format(value)}\n${note}` : note };
  });
  byId("map").closest(".card").hidden = !sites.length;
  if (sites.length) siteMap(byId("map"), sites, 250);
}

function update(changes = {}) {
  Object.assign(view, changes);
  const chosen = samples.filter((sample) => !view.site || siteOf(sample) === view.site);
  const show = () => [showLegend, showSamples, () => showSample(view.sample), showSites, showSeasons, showMap].forEach((part) => part(chosen));
  const hidden = () => [...document.querySelectorAll("#catches .card")].map((card) => card.hidden).join();
  const before = hidden();
  show();
  // A card that came or went has changed the width of the others.
  if (hidden() !== before) show();
}

function offer(id, values, change) {
  byId(id).append(...values.map((value) => html("option", { value }, value)));
  byId(id).onchange = (event) => update({ [id]: event.target.value, ...change });
}

if (byId("catches")) {
  const usable = Object.keys(MEASURES).filter((name) => samples.some(MEASURES[name].has));
  view.measure = usable[0] ?? "Share of individuals";
  offer("measure", usable);
  byId("rank").parentNode.hidden = !divided;
  offer("rank", [...new Set([view.rank, ...Object.keys(ranks)])], { only: null });
  offer("site", [...grouped(samples, siteOf).keys()], { page: 0 });
  byId("search").oninput = (event) => update({ search: event.target.value, page: 0 });
  byId("earlier").onclick = () => update({ page: view.page - 1 });
  byId("later").onclick = () => update({ page: view.page + 1 });
}

function showAll() {
  if (byId("catches")) update();
  for (const [id, chart] of Object.entries(CHARTS.checks)) {
    if (chart.points) againstTruth(byId(id), chart.points, chart.x, chart.y);
    if (chart.rows) rowBars(byId(id), chart.rows, chart.title);
    if (chart.columns) {
      const columns = chart.columns.map(({ name, value, text }) => ({ name, parts: [value], note: text }));
      stackedColumns(byId(id), columns, [{ name: chart.unit, colour: "#1f6650" }], { name: chart.title });
    }
  }
}

showAll();
addEventListener("resize", showAll);
