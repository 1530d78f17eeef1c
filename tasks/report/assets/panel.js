// What the page says about samples: the tooltip, the galleries' tiles and the side panel.

const MOST_MATCHES = 30;

class Panel {
  aside = byId("panel");

  /** `onChoose` is called with the point whose tile was clicked. */
  constructor(points, thumbnails, onChoose) {
    Object.assign(this, { points, thumbnails, onChoose });
  }

  /** A point's picture, label and id. */
  describe(point, remark) {
    const { id, label } = this.points;
    const words = element(
      "span",
      { className: "words" },
      label[point] && element("span", { className: "label" }, label[point]),
      element("span", { className: /^\d+$/.test(id[point]) ? "id row" : "id" }, element("bdi", {}, id[point])),
      remark && element("span", { className: "remark" }, remark),
    );
    return [this.thumbnails?.picture(point), words].filter(Boolean);
  }

  tile(point, remark) {
    const onclick = () => this.onChoose(point);
    const properties = { className: "tile", title: this.points.id[point], onclick };
    return element("button", properties, ...this.describe(point, remark));
  }

  show(point) {
    const { suggested, confidence, predicted, role, error, count, arrival } = this.points;
    const facts = Object.entries({
      suggested: suggested[point],
      confidence: suggested[point] && confidence[point].toFixed(2),
      predicted: predicted[point],
      role: role[point].replace("_", " "),
      error: rounded(error[point]),
      arrived: arrival[point],
    }).flatMap(([name, value]) => (value ? [element("dt", {}, name), element("dd", {}, value)] : []));
    const neighbors = this.points.neighborsOf(point);
    const some = neighbors.length < count[point] ? `${neighbors.length} of ` : "";
    this.fill(
      element("div", { className: "subject" }, ...this.describe(point)),
      element("dl", { className: "facts" }, ...facts),
      element("h3", {}, `${some}${grouped(count[point])} neighbours, by weight`),
      this.list(neighbors.map((each) => this.tile(each.point, each.weight.toFixed(3)))),
    );
  }

  /** List the ids that contain `text`, an exact match first, and return their points. */
  search(text) {
    const { id } = this.points;
    const fold = (each) => each.normalize().toLowerCase();
    this.folded ??= id.map(fold);
    const wanted = fold(text);
    const found = [...id.keys()].filter((point) => this.folded[point].includes(wanted));
    found.sort((a, b) => (id[b] === text) - (id[a] === text) || id[a].length - id[b].length);
    const some = found.length > MOST_MATCHES ? `${MOST_MATCHES} of ` : "";
    const matches = `${some}${grouped(found.length)} ${found.length > 1 ? "matches" : "match"}`;
    this.fill(
      element("h3", {}, found.length ? matches : `No id contains “${text}”`),
      this.list(found.slice(0, MOST_MATCHES).map((point) => this.tile(point))),
    );
    return found;
  }

  /** With nothing chosen: a few samples to start from. */
  suggest(examples) {
    this.fill(
      element("h3", {}, "Click a point, or one of these"),
      this.list(examples.map((point) => this.tile(point))),
    );
  }

  list(tiles) {
    return element("div", { className: this.thumbnails ? "tiles" : "rows" }, ...tiles);
  }

  fill(...children) {
    this.aside.replaceChildren(...children);
    this.aside.scrollTop = 0;
  }
}
