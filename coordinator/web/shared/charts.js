// Charts. Each function returns a <figure>, which belongs in an element of class "figures". All take:
//
//   title, note    text above and below
//   wide, height   whether it takes a whole row; the plotting area's pixels
//   x, y           axes: {label, with its unit; scale: "log", or "time" for milliseconds since 1970; or categories: [names];
//                  include: [values that must be in range]; tight: do not round the range; whole: no fractional ticks;
//                  ticks: [values]; lastTick: the largest that makes sense; format: (value) => text}
//
// plot({series, rules, legend}) draws lines, bands, points and intervals.
//   series   [{name, for the legend; points; style: a number, by default its position, or "ink", "muted" or "reference";
//              line: join the points; dashed; band: shade their yRange instead of drawing bars;
//              marks: false for no markers; hollow}]
//   points   [{x, y, xRange: [low, high], yRange, tip: text on hover, href, hollow, size: 1 is normal}]
//            A point with no x or y breaks the line. Series that share a category stand side by side.
//   rules    annotations across the plot: [{x or y, label, tip, style}]
//   legend   further entries: [{name, style, hollow, dashed}]
//
// heatMap({cells: [{x, y, value, tip}], range: [low, high], label, format}) needs categories on both axes.
// histogram({series: [{name, style, values: [numbers]}], rules}) shows shares.

function styledSeries(spec) {
  return spec.series.map((series, i) => ({ ...series, style: series.style ?? i }));
}

function drawRule(rule, axes, labelEnds) {
  const dashes = { "stroke-dasharray": "4 3" }, tip = tooltip(rule.tip ?? rule.label), label = rule.label ?? "";
  if (rule.x == null) {
    const y = axes.y(rule.y);
    return painted(rule.style ?? "muted", tip, stroke([[axes.left, y], [axes.right, y]], dashes),
      chartText(label, axes.left + 6, y < axes.top + 14 ? y + 13 : y - 4, { room: axes.right - axes.left - 6 }));
  }
  // A label takes the first line that has room for it. Failing that, it is left to the tooltip.
  const x = axes.x(rule.x), room = Math.min(160, Math.max(x - axes.left, axes.right - x) - 8);
  const length = Math.min(textWidth(label), room);
  const start = x + length + 4 > axes.right ? x - length - 4 : x + 4;
  const line = label ? labelEnds.findIndex((end) => end < start) : -1;
  if (line >= 0) labelEnds[line] = start + length + 6;
  const corners = [[x, axes.top], [x, axes.bottom]];
  return painted(rule.style ?? "muted", tip, stroke(corners, dashes),
    stroke(corners, { "stroke-width": 8, "stroke-opacity": 0 }),
    line >= 0 && chartText(label, start, axes.top + 11 + 14 * line, { room }));
}

function unbrokenRuns(points, isPresent) {
  const runs = [[]];
  for (const point of points) {
    if (isPresent(point)) runs.at(-1).push(point);
    else runs.push([]);
  }
  return runs.filter((run) => run.length);
}

// `offset` moves the series within its categories, as a share of one.
function drawSeries(series, spec, axes, offset) {
  const x = (value) => axes.x(value) + offset * Math.min(axes.xSlot, 90);
  const y = (value) => axes.y(value) + offset * axes.ySlot;
  const present = (point) => onAxis(spec.x, point.x) && onAxis(spec.y, point.y);
  const ranged = (axis, range) => Boolean(range) && range.every((end) => onAxis(axis, end));
  const bar = (corners) => stroke(corners, { "stroke-width": 1.4, "stroke-opacity": 0.6 });
  const band = (run) => stroke(
    [...run.map((p) => [x(p.x), y(p.yRange[0])]), ...run.map((p) => [x(p.x), y(p.yRange[1])]).reverse()],
    { fill: "currentColor", "fill-opacity": 0.14, stroke: run.length > 1 ? "none" : "currentColor" });
  const mark = (p) => {
    const shape = marker(series.style, x(p.x), y(p.y), { hollow: p.hollow ?? series.hollow, size: p.size }, tooltip(p.tip));
    return p.href ? svg("a", { href: p.href }, shape) : shape;
  };
  const points = series.points.filter(present);
  return painted(series.style,
    series.band ? unbrokenRuns(series.points, (p) => present(p) && ranged(spec.y, p.yRange)).map(band)
      : points.filter((p) => ranged(spec.y, p.yRange)).map((p) => bar(p.yRange.map((end) => [x(p.x), y(end)]))),
    points.filter((p) => ranged(spec.x, p.xRange)).map((p) => bar(p.xRange.map((end) => [x(end), y(p.y)]))),
    series.line && unbrokenRuns(series.points, present).map((run) => stroke(run.map((p) => [x(p.x), y(p.y)]),
      { "stroke-width": series.dashed ? 1.2 : 1.8, "stroke-linejoin": "round", "stroke-dasharray": series.dashed && "4 3" })),
    series.marks !== false && points.map(mark));
}

function plot(spec) {
  const series = styledSeries(spec), points = series.flatMap((each) => each.points);
  const rules = (spec.rules ?? []).filter((rule) => onAxis(spec.x, rule.x) || onAxis(spec.y, rule.y));
  const values = (key) => [...points, ...rules].flatMap((item) => [item[key], ...(item[`${key}Range`] ?? [])]);
  const category = spec.y.categories ? "y" : spec.x.categories && "x";
  const shared = category && distinct(points.map((point) => point[category])).length < points.length;
  const offset = (i) => (shared ? ((i + 0.5) / series.length - 0.5) * 0.75 : 0);
  const rowHeight = shared ? 14 + 10 * series.length : 26;
  const height = spec.height ?? (spec.y.categories ? spec.y.categories.length * rowHeight : 230);
  return chartFigure(spec, (width) => {
    const legend = drawLegend([...series.filter((each) => each.name), ...(spec.legend ?? [])], width);
    const axes = drawAxes(spec, values("x"), values("y"), width, legend.height + 8, height);
    const labelEnds = [0, 0, 0];
    return { height: axes.height, elements: [legend.element, axes.element,
      rules.map((rule) => drawRule(rule, axes, labelEnds)),
      series.map((each, i) => drawSeries(each, spec, axes, offset(i)))] };
  });
}

// Viridis, whose lightness rises steadily, so that it needs no colour vision.
function heatColour(share) {
  const stops = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
  const position = Math.min(1, Math.max(0, share)) * (stops.length - 1);
  const i = Math.min(Math.floor(position), stops.length - 2);
  return `rgb(${stops[i].map((low, c) => Math.round(low + (stops[i + 1][c] - low) * (position - i)))})`;
}

function drawHeatKey(spec, format, width) {
  const steps = 20, step = 4, [low, high] = spec.range.map((end) => format(end));
  const end = width - 12 - textWidth(high), start = end - steps * step;
  return painted("muted",
    chartText(spec.label, start - textWidth(low) - 14, 14, { anchor: "end", room: start - textWidth(low) - 14 }),
    chartText(low, start - 4, 14, { anchor: "end" }), chartText(high, end + 4, 14),
    Array.from({ length: steps }, (_, i) => svg("rect",
      { x: pixel(start + i * step), y: 5, width: step + 0.5, height: 10, fill: heatColour(i / (steps - 1)) })));
}

function heatMap(spec) {
  const format = spec.format ?? formatNumber, [low, high] = spec.range;
  const height = spec.height ?? Math.min(360, Math.max(60, spec.y.categories.length * 28));
  return chartFigure(spec, (width) => {
    const axes = drawAxes(spec, [], [], width, 24, height);
    const gap = Math.min(axes.xSlot, axes.ySlot) > 10 ? 1 : 0;
    const drawCell = (cell) => {
      const share = (cell.value - low) / (high - low || 1), x = axes.x(cell.x), y = axes.y(cell.y);
      const text = format(cell.value), fits = axes.ySlot >= 14 && textWidth(text) + 4 <= axes.xSlot;
      return svg("g", null, tooltip(cell.tip),
        svg("rect", { x: pixel(x - axes.xSlot / 2 + gap), y: pixel(y - axes.ySlot / 2),
          width: pixel(axes.xSlot - gap), height: pixel(axes.ySlot - gap), fill: heatColour(share) }),
        fits && chartText(text, x, y + 4, { anchor: "middle", fill: share > 0.5 ? "#000" : "#fff" }));
    };
    return { height: axes.height, elements: [drawHeatKey(spec, format, width), axes.element,
      spec.cells.filter((cell) => Number.isFinite(cell.value)).map(drawCell)] };
  });
}

function evenBins(values, [low, high], count) {
  const size = (high - low || Math.abs(low) * 0.1 || 1) / count;
  const bins = Array.from({ length: count }, (_, i) => ({ from: low + i * size, to: low + (i + 1) * size, count: 0 }));
  for (const value of values) bins[Math.min(count - 1, Math.floor((value - low) / size))].count++;
  return bins;
}

// Outlines, so that several distributions can overlap.
function histogram(spec) {
  const pooled = spec.series.flatMap((series) => series.values);
  const binCount = Math.min(40, Math.max(8, Math.ceil(Math.sqrt(pooled.length))));
  const outline = (series) => {
    const bins = evenBins(series.values, extent(pooled), binCount);
    const total = series.values.length;
    const corner = (x, count) => ({ x, y: (100 * count) / total, yRange: [0, (100 * count) / total] });
    const points = [corner(bins[0].from, 0),
      ...bins.flatMap((bin) => [corner(bin.from, bin.count), corner(bin.to, bin.count)]), corner(bins.at(-1).to, 0)];
    return { name: series.name, style: series.style, points, line: true, band: true, marks: false };
  };
  return plot({ ...spec, y: { label: "Share (%)", ...spec.y }, series: spec.series.map(outline) });
}
