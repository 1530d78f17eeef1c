// Draws each chart from the JSON beside it; see charts.py. Plotly takes a second to start, so it
// stays packed until a chart comes near the screen.

import { document, getComputedStyle, IntersectionObserver } from "./browser.js";
import { inflate } from "./data.js";
import { byId, element } from "./dom.js";
import { themed } from "./theme.js";

let plotly;

async function loadPlotly() {
  document.head.append(element("script", { text: await inflate(byId("plotly").text).text() }));
  return globalThis.Plotly;
}

async function drawChart(chart) {
  const axis = {
    automargin: true,
    fixedrange: true,
    gridcolor: themed("line"),
    zeroline: false,
    title: { standoff: 8 },
  };
  const template = {
    layout: {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: themed("soft") },
      paper_bgcolor: themed("card"),
      plot_bgcolor: themed("card"),
      margin: { l: 8, r: 8, t: 8, b: 8 },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      hovermode: "x unified",
      dragmode: false,
      xaxis: axis,
      yaxis: axis,
    },
  };
  const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
  const config = { displayModeBar: false, responsive: true };
  (await (plotly ??= loadPlotly())).newPlot(chart, data, { ...layout, template }, config);
}

export function drawChartsWhenNear() {
  const observer = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      observer.unobserve(target);
      drawChart(target);
    }
  });
  for (const chart of document.querySelectorAll(".chart")) observer.observe(chart);
}
