// Renders each chart with plotly.js, and downloads it on request. studies/result/chart_fields.h
// lists the keys of a chart.
const COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"];
const LIGHT_COLORS = ["#8fc1e0", "#f0ad7a", "#8ad1bc", "#e8c1d7", "#f0e442", "#dddddd", "#999999"];
const MARKER_SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down"];
const PAGE_FIGURE_WIDTH = 390;
// 89 mm, the width of one column in a journal, in CSS pixels.
const EXPORTED_FIGURE_WIDTH = 336;

// Escapes the HTML tags and placeholders that plotly.js interprets in labels.
const escapeLabel = (text) => text.replace(/[&<>%$]/g, (character) => `&#${character.charCodeAt(0)};`);

// Returns one color per category. Each verdict outcome has a fixed color.
function getCategoryColors(categoryNames) {
  const palette = LIGHT_COLORS.concat(COLORS);
  const outcomeColors = { accepted: LIGHT_COLORS[0], refuted: LIGHT_COLORS[1], inconclusive: LIGHT_COLORS[5] };
  return categoryNames.map((name, index) => outcomeColors[name] || palette[index % palette.length]);
}

function makeHeatmapTraces(series, zAxis) {
  const heatmap = { type: "heatmap", x: series.x, y: series.y, z: series.z, hoverongaps: false, hovertemplate: "%{x}, %{y}: %{text}<extra></extra>" };
  heatmap.text = series.z.map((value) => (value === null ? "" : escapeLabel(zAxis.names[value] || value.toPrecision(4))));
  if (zAxis.names.length) {
    const categoryColors = getCategoryColors(zAxis.names);
    const categoryCount = categoryColors.length;
    const colorscale = categoryColors.flatMap((color, index) => [[index / categoryCount, color], [(index + 1) / categoryCount, color]]);
    const legendTraces = zAxis.names.map((name, index) => ({ x: [null], y: [null], name: escapeLabel(name), mode: "markers", marker: { symbol: "square", size: 11, color: categoryColors[index] } }));
    return [{ ...heatmap, colorscale, zmin: -0.5, zmax: categoryCount - 0.5, showscale: false }, ...legendTraces];
  }
  const colorbar = { thickness: 10, outlinewidth: 0, title: { text: escapeLabel(zAxis.scale === "log" ? `log10 ${zAxis.title}` : zAxis.title), side: "right" } };
  if (zAxis.scale === "signed") return [{ ...heatmap, colorbar, zmin: -1, zmax: 1, colorscale: [[0, COLORS[0]], [0.5, "#f4f4f4"], [1, COLORS[1]]] }];
  return [{ ...heatmap, colorbar, colorscale: "Viridis", z: zAxis.scale === "log" ? series.z.map((value) => value && Math.log10(value)) : series.z }];
}

function makeTraces(series, chart) {
  if (series.mark === "picture") return [];
  if (series.mark === "cells") return makeHeatmapTraces(series, chart.z);
  const outcomeColor = { accepted: COLORS[0], refuted: COLORS[1], inconclusive: COLORS[6] }[series.name];
  const color = series.colour < 0 ? "#222222" : outcomeColor || COLORS[series.colour % COLORS.length];
  const name = escapeLabel(series.name);
  // Series with equal names share one legend entry, which shows the points if there are any.
  const legendGroup = chart.series.filter((candidate) => candidate.name === series.name && candidate.mark !== "band");
  const legendSeries = legendGroup.find((candidate) => candidate.mark === "points") || legendGroup[0];
  const trace = { x: series.x, y: series.y, name, legendgroup: name, showlegend: name !== "" && legendSeries === series, mode: "lines" };
  trace.text = series.labels.map(escapeLabel);
  trace.hovertemplate = `${series.labels.length ? "%{text}<br>" : ""}%{x:.5~g}, %{y:.5~g}<extra>%{fullData.name}</extra>`;
  if (series.mark === "band") {
    const boundaryTrace = { ...trace, line: { width: 0, color }, showlegend: false };
    return [{ ...boundaryTrace, y: series.lower }, { ...boundaryTrace, y: series.upper, fill: "tonexty", fillcolor: `${color}44` }];
  }
  if (series.lower.length) {
    const computeErrorBarLengths = (endpoints) => endpoints.map((endpoint, index) => Math.abs(endpoint - series.y[index]));
    trace.error_y = { array: computeErrorBarLengths(series.upper), arrayminus: computeErrorBarLengths(series.lower), thickness: 1, width: 0, color: series.mark === "bars" ? "#222222" : color };
  }
  const pointCount = chart.series.reduce((sum, { mark, x }) => sum + (mark === "points" ? x.length : 0), 0);
  const size = pointCount > 1000 ? 3 : pointCount > 100 ? 4.5 : 6;
  const stylesBySeriesType = {
    line: { line: { color, width: 1.7 } },
    dashes: { line: { color, width: 1.3, dash: "4px,3px" } },
    rule: { line: { color: "#888888", width: 1 } },
    bars: { type: "bar", marker: { color }, textposition: "none" },
    points: { mode: "markers", marker: { color, size, symbol: MARKER_SYMBOLS[Math.max(series.colour, 0) % MARKER_SYMBOLS.length] } },
    crosses: { mode: "markers", marker: { size, symbol: "x-thin", line: { color, width: 1.3 } } },
  };
  return [{ ...trace, ...stylesBySeriesType[series.mark] }];
}

function makeAxisLayout(axis) {
  const axisLayout = { title: { text: escapeLabel(axis.title), standoff: 6 }, type: axis.scale, automargin: true, zeroline: false, showgrid: false, showline: true, ticks: "outside", ticklen: 4, exponentformat: "power" };
  return axis.names.length ? { ...axisLayout, tickvals: axis.names.map((name, index) => index), ticktext: axis.names.map(escapeLabel) } : axisLayout;
}

// Returns the tick settings of a logarithmic axis: powers of 10 if `values` span more than 3
// decades, a 1-2-5 sequence if they span more than 0.7, and otherwise the default.
function makeLogTickLayout(values) {
  const exponents = values.filter((value) => value > 0).map(Math.log10);
  const [minExponent, maxExponent] = [Math.min, Math.max].map((selectExtremum) => exponents.reduce((a, b) => selectExtremum(a, b), exponents[0]));
  const decadeCount = maxExponent - minExponent;
  if (decadeCount > 3) return { dtick: Math.ceil(decadeCount / 6) };
  if (!(decadeCount > 0.7)) return {};
  const tickvals = [0, 1, 2, 3, 4].flatMap((decade) => [1, 2, 5].map((mantissa) => Number(`${mantissa}e${Math.floor(minExponent) + decade}`)));
  return { tickvals, ticktext: tickvals.map(String) };
}

// Returns the plotly.js figure for `chart`. The legend is above the plot, and increases its height.
function makeFigure(chart, width, fontSize) {
  const data = chart.series.flatMap((series) => makeTraces(series, chart));
  const legendEntries = data.filter((trace) => trace.name && trace.showlegend !== false);
  const maxNameLength = Math.max(0, ...legendEntries.map((trace) => trace.name.length));
  const legendColumnCount = Math.max(1, Math.floor((width - 60) / (45 + 0.55 * fontSize * maxNameLength)));
  const legendHeight = 20 * Math.ceil(legendEntries.length / legendColumnCount);
  const layout = { width, height: Math.round(0.8 * width + legendHeight), font: { family: "Helvetica, Arial, sans-serif", size: fontSize, color: "#1a1a1a" }, showlegend: legendEntries.length > 0, hovermode: "closest" };
  layout.margin = { l: 45, r: 12, t: 12 + legendHeight, b: 40 };
  layout.legend = { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", tracegroupgap: 0, itemsizing: "constant" };
  for (const axisName of ["x", "y"]) {
    layout[`${axisName}axis`] = makeAxisLayout(chart[axisName]);
    if (chart[axisName].scale === "log") Object.assign(layout[`${axisName}axis`], makeLogTickLayout(chart.series.flatMap((series) => series[axisName])));
  }
  for (const { x, y, labels } of chart.series.filter((series) => series.mark === "picture")) {
    layout.images = [{ source: `data:image/png;base64,${labels[0]}`, xref: "x", yref: "y", x: x[0], y: y[1], sizex: x[1] - x[0], sizey: y[1] - y[0], sizing: "stretch", layer: "below", opacity: 0.55 }];
    Object.assign(layout.xaxis, { range: x, constrain: "domain" });
    Object.assign(layout.yaxis, { range: y, constrain: "domain", scaleanchor: "x" });
  }
  return { data, layout };
}

function downloadFigure(element, chart, format) {
  const filename = chart.title.replace(/[^\p{L}\p{N}]+/gu, "-") || "figure";
  if (format !== "csv") return Plotly.downloadImage(element, { format, filename, scale: format === "png" ? 4 : 1 });
  const href = URL.createObjectURL(new Blob([element.dataset.csv], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: `${filename}.csv` }).click();
}

for (const element of document.querySelectorAll("[data-chart]")) {
  const chart = JSON.parse(element.dataset.chart);
  Plotly.newPlot(element, { ...makeFigure(chart, PAGE_FIGURE_WIDTH, 11), config: { displayModeBar: false } });
  for (const button of element.parentElement.querySelectorAll("button")) button.onclick = () => downloadFigure(element, chart, button.value);
}

// Replaces the body of the page with a JSON array that holds the SVG and the size of each chart.
// `visfit report --figures` calls this function in a headless browser.
async function exportFigures(charts) {
  const renderedFigures = [];
  for (const chart of charts) {
    const figure = makeFigure(chart, EXPORTED_FIGURE_WIDTH, 10);
    const { width, height } = figure.layout;
    const dataUrl = await Plotly.toImage(figure, { format: "svg", width, height });
    renderedFigures.push({ svg: decodeURIComponent(dataUrl.slice(dataUrl.indexOf(",") + 1)), width, height });
  }
  const text = JSON.stringify(renderedFigures).replace(/</g, "\\u003c");
  document.body.replaceChildren(Object.assign(document.createElement("script"), { type: "application/json", text }));
}
