// The points and their thumbnails. page.py joins the scripts into one module.

const byId = (id) => document.getElementById(id);
const grouped = (count) => count.toLocaleString("en");
const rounded = (value) =>
  Number.isInteger(value) || (value >= 100 && value < 1e6)
    ? grouped(Math.round(value))
    : value.toPrecision(3);

/** Strings among `children` become text, never markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

/** Columns with one entry for each point; see `Points.packed`. */
async function unpack(packed) {
  const array = async (name, Type) => new Type(await inflate(packed[name]).arrayBuffer());
  const texts = await inflate(packed.texts).json();
  const n = texts.id.length;
  const axes = await array("axes", Float32Array);
  const neighbors = await array("neighbors", Int32Array);
  const weights = await array("weights", Float32Array);
  const listed = neighbors.length / n;
  return {
    ...texts,
    n,
    confidence: await array("confidence", Float32Array),
    error: await array("error", Float64Array),
    count: await array("count", Int32Array),
    axis: (number) => axes.subarray(number * n, (number + 1) * n),
    neighborsOf: (point) =>
      Array.from(neighbors.subarray(point * listed, (point + 1) * listed), (other, rank) => ({
        point: other,
        weight: weights[point * listed + rank],
      })).filter((neighbor) => neighbor.point >= 0),
  };
}

class Thumbnails {
  static async load({ cells, sprites, slots }) {
    const loading = sprites.map(
      (src) =>
        new Promise((resolve, reject) => {
          const image = element("img", { src, onload: () => resolve(image), onerror: reject });
        }),
    );
    return Object.assign(new Thumbnails(), { cells, slots, sprites: await Promise.all(loading) });
  }

  has(point) {
    return this.slots[point] >= 0;
  }

  /** The width and height of a picture whose longer side is `side`. */
  size(side) {
    const { width, height } = this.cells;
    return [width, height].map((length) => (length * side) / Math.max(width, height));
  }

  draw(context, point, ...box) {
    const { width, height, step_x, step_y, columns, per_sprite } = this.cells;
    const sprite = this.sprites[Math.floor(this.slots[point] / per_sprite)];
    const cell = this.slots[point] % per_sprite;
    const corner = [(cell % columns) * step_x, Math.floor(cell / columns) * step_y];
    context.imageSmoothingEnabled = !this.isCoarse;
    context.drawImage(sprite, ...corner, width, height, ...box);
  }

  picture(point) {
    if (!this.has(point)) return element("span", { className: "picture absent" }, "not sampled");
    const { width, height } = this.cells;
    const className = this.isCoarse ? "picture coarse" : "picture";
    const canvas = element("canvas", { width, height, className });
    this.draw(canvas.getContext("2d"), point, 0, 0, width, height);
    return canvas;
  }

  get isCoarse() {
    return Math.max(this.cells.width, this.cells.height) <= 32;
  }
}
