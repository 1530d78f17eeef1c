// Draws each chart from the JSON beside it; see charts.py.

function drawCharts() {
  const axis = {
    automargin: true,
    fixedrange: true,
    gridcolor: "#eceef2",
    zeroline: false,
    title: { standoff: 8 },
  };
  const template = {
    layout: {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#475063" },
      margin: { l: 8, r: 8, t: 8, b: 8 },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      hovermode: "x unified",
      dragmode: false,
      xaxis: axis,
      yaxis: axis,
    },
  };
  const config = { displayModeBar: false, responsive: true };
  return Promise.all(
    [...document.querySelectorAll(".chart")].map((chart) => {
      const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
      return Plotly.newPlot(chart, data, { ...layout, template }, config);
    }),
  );
}
