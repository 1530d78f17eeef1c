// Says which part follows which names of the view, and starts. page.py joins the modules into one.

import { document, ResizeObserver } from "./browser.js";
import { drawChartsWhenNear } from "./charts.js";
import { startControls } from "./controls.js";
import { showFilters } from "./filters.js";
import { gallery } from "./gallery.js";
import { listenToMap } from "./gestures.js";
import { ignoreSecondClicks } from "./keys.js";
import { showLegend } from "./legend.js";
import { map } from "./map.js";
import { showList, startReview } from "./review.js";
import { showSample } from "./sample.js";
import { startSaving } from "./saving.js";
import { FILTERS, selection } from "./selection.js";
import { view } from "./view.js";

// In this order: the later ones read what the earlier ones have worked out.
view.watch(FILTERS, () => {
  selection.update();
  showFilters();
});
view.watch(["sort", ...FILTERS], () => gallery.followSelection());
view.watch(["across", "up"], () => map.followAxes());
view.watch(["across", "up", "at"], () => map.followPlace());
view.watch(["colour", ...FILTERS], () => {
  map.followColours();
  showLegend();
});
view.watch(["sample"], () => {
  showSample();
  gallery.layOut();
});
view.watch(["sample", "pictures"], map.redraw);
view.watch(["list", "page", "hide"], showList);

ignoreSecondClicks();
startControls();
startReview();
startSaving();
map.resize();
view.start();
map.draw();
listenToMap();
new ResizeObserver(() => map.resize()).observe(map.frame);
drawChartsWhenNear();
document.body.classList.add("ready");
