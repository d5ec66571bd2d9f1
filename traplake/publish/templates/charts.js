// Small SVG charts. Text only ever enters the page as text nodes.

const byId = (id) => document.getElementById(id);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), -Infinity);
const smallest = (values) => -largest(values.map((value) => -value));
const percent = (share) => `${number(100 * share)}%`;
const shortened = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

function number(value) {
  return value.toLocaleString("en", Math.abs(value) < 10 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 });
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const tip = (text) => svg("title", {}, text);
const label = (x, y, text, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, text);
const line = (kind, x1, y1, x2, y2) => svg("line", { class: kind, x1, y1, x2, y2 });

function draw(host, height, name, ...marks) {
  host.replaceChildren(svg("svg", { width: host.clientWidth, height, role: "img", "aria-label": name }, ...marks));
}

function roundStep(span, steps) {
  const power = 10 ** Math.floor(Math.log10(span / steps));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= span / steps);
}

function ticks(low, high, steps) {
  const step = roundStep(high - low, steps), first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, at) => +((first + at) * step).toPrecision(12));
}

// Columns are { name, parts, note, chosen, onClick }. Without parts a column is drawn as missing, not as zero.
function stackedColumns(host, columns, series, { name, format = number, height = 250, top = null }) {
  const left = 46, band = Math.min(110, (host.clientWidth - left) / Math.max(columns.length, 1));
  const longest = Math.min(14, largest([0, ...columns.map((column) => column.name.length)]));
  const slanted = longest * 6.5 > band, floor = height - (slanted ? 16 + longest * 4.6 : 22);
  const most = top || Math.max(largest(columns.map((column) => sum(column.parts ?? []))), 0) || 1;
  const y = (value) => floor - ((floor - 10) * value) / most;
  const axis = ticks(0, most, 5).flatMap((value) => [
    line("grid", left, y(value), host.clientWidth, y(value)),
    label(left - 6, y(value) + 4, format(value), "end"),
  ]);
  const bars = columns.map((column, position) => {
    const x = left + band * (position + 0.12), width = band * 0.76, middle = x + width / 2;
    let reached = 0;
    const parts = column.parts?.map((value, at) => {
      reached += value;
      const box = { x, width, y: y(reached), height: Math.max(0, floor - y(value)), fill: series[at].colour };
      return value > 0 && svg("rect", box, tip(`${column.name}\n${series[at].name}: ${format(value)}\n${column.note ?? ""}`));
    }) ?? svg("rect", { class: "missing", x, width, y: 10, height: floor - 10, "pointer-events": "all" });
    const text = label(middle, floor + 15, shortened(column.name, 14), slanted ? "end" : "middle");
    if (slanted) text.setAttribute("transform", `rotate(-45 ${middle} ${floor + 8})`);
    const group = svg("g", { class: column.chosen ? "column chosen" : "column" }, tip(`${column.name}\n${column.note ?? ""}`), parts, text);
    group.onclick = column.onClick;
    return group;
  });
  draw(host, height, name, axis, bars);
}

// Rows are { name, value, text, colour, lower, upper }.
function rowBars(host, rows, name) {
  const left = Math.min(190, host.clientWidth * 0.42), step = 21;
  const room = host.clientWidth - left - 10 - 6 * largest([0, ...rows.map((row) => row.text.length)]);
  const most = largest(rows.map((row) => Math.max(row.value, row.upper ?? 0))) || 1;
  const x = (value) => left + (Math.max(room, 10) * value) / most;
  const marks = rows.map((row, at) =>
    svg("g", { class: "row" }, tip(`${row.name}: ${row.text}`),
      label(left - 8, at * step + 14, shortened(row.name, Math.floor(left / 6.2)), "end"),
      svg("rect", { x: left, y: at * step + 3, width: x(row.value) - left, height: 14, fill: row.colour ?? "#1f6650" }),
      row.upper != null && svg("line", { x1: x(row.lower), x2: x(row.upper), y1: at * step + 10, y2: at * step + 10, stroke: "#1d2622" }),
      label(host.clientWidth, at * step + 14, row.text, "end")));
  draw(host, rows.length * step + 2, name, marks);
}

// Points are [name, x, y, lower, upper]. Counts that differ widely are shown as log(1 + count), which keeps zeros.
function againstTruth(host, points, xName, yName) {
  const height = 330, left = 54, floor = height - 38;
  const most = Math.max(10, largest(points.flatMap((point) => point.slice(1, 3)))) * 1.15;
  const wide = most > 30 * smallest(points.map((point) => point[1])), scale = wide ? Math.log1p : Number;
  const along = (value) => scale(Math.min(value, most)) / scale(most);
  const x = (value) => left + 6 + (host.clientWidth - left - 18) * along(value);
  const y = (value) => floor - 6 - (floor - 14) * along(value);
  const steps = wide ? [0, 1, 3, 10, 30, 100, 300, 1e3, 3e3, 1e4, 1e5, 1e6].filter((value) => value <= most) : ticks(0, most, 6);
  const axes = steps.flatMap((value) => [
    line("grid", x(value), 8, x(value), floor), label(x(value), floor + 14, number(value)),
    line("grid", left, y(value), x(most), y(value)), label(left - 4, y(value) + 4, number(value), "end"),
  ]);
  const marks = points.flatMap(([name, truth, value, lower, upper]) => [
    upper != null && line("interval", x(truth), y(lower), x(truth), y(upper)),
    svg("circle", { class: "dot", cx: x(truth), cy: y(value), r: 3 }, tip(`${name}\n${xName}: ${number(truth)}\n${yName}: ${number(value)}`)),
  ]);
  const side = label(12, floor / 2, yName);
  side.setAttribute("transform", `rotate(-90 12 ${floor / 2})`);
  draw(host, height, `${yName} against ${xName}`, axes, line("rule", x(0), y(0), x(most), y(most)), marks, label((left + x(most)) / 2, height - 4, xName), side);
}

// Sites are { name, latitude, longitude, value, note }. Degrees east are shrunk to fit the middle latitude.
function siteMap(host, sites, height = 300) {
  const width = host.clientWidth;
  const [[east, across], [north, up]] = ["longitude", "latitude"].map((key) => {
    const values = sites.map((site) => site[key]);
    return [(largest(values) + smallest(values)) / 2, largest(values) - smallest(values)];
  });
  const shrink = Math.max(0.2, Math.cos((north * Math.PI) / 180));
  const span = across + up > 0 ? Math.max(up, (across * shrink * height) / width) * 1.5 : 12;
  const scale = height / Math.max(span, 0.002);
  const x = (longitude) => width / 2 + (longitude - east) * scale * shrink;
  const y = (latitude) => height / 2 - (latitude - north) * scale;
  // The coast is good to a few kilometres, and would put a shore's traps in the sea on a closer map.
  const land = span < 1
    ? svg("rect", { width, height, fill: "#f1f0e4" })
    : svg("use", { href: "#land", transform: `translate(${x(0)} ${y(0)}) scale(${(scale * shrink) / 50} ${scale / 50})` });
  const halfWide = width / 2 / scale / shrink, halfHigh = height / 2 / scale;
  const degrees = [
    ...ticks(east - 0.8 * halfWide, east + 0.85 * halfWide, 4).map((at) => label(x(at), height - 4, `${Math.abs(at)}°${at < 0 ? "W" : "E"}`)),
    ...ticks(north - 0.8 * halfHigh, north + 0.9 * halfHigh, 4).filter((at) => Math.abs(at) <= 90)
      .map((at) => label(4, y(at) + 4, `${Math.abs(at)}°${at < 0 ? "S" : "N"}`, "start")),
  ];
  const most = largest(sites.map((site) => site.value ?? 0)) || 1, biggest = sites.length > 40 ? 5 : 11;
  const marks = sites.map((site) => {
    const r = site.value == null ? 3 : Math.max(2, biggest * Math.sqrt(site.value / most));
    const [cx, cy] = [x(site.longitude), y(site.latitude)];
    return svg("g", {}, tip(`${site.name}\n${site.note}`),
      svg("circle", { class: site.value == null ? "site unknown" : "site", cx, cy, r }),
      sites.length <= 12 && label(cx + r + 3, cy + 4, shortened(site.name, 16), "start"));
  });
  const km = roundStep((width / scale) * 111.2, 8), bar = (km / 111.2) * scale;
  draw(host, height, "Map of the sites", land, degrees, marks, line("rule", width - 10 - bar, 20, width - 10, 20), label(width - 10, 14, `${number(km)} km`, "end"));
}
