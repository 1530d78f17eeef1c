// The samples' pictures: files beside the page, or cells of the sprites within it.
// Either kind loads a picture only when it is asked for.

import { document } from "./browser.js";
import { packed, pictureOf } from "./data.js";
import { element, span } from "./dom.js";

// Up to this many pixels a side, a picture is enlarged without smoothing.
const COARSE = 32;
const MOST_KEPT_FILES = 500;

const isLoaded = (image) => image.complete && image.naturalWidth > 0;

class Files {
  #kept = new Map();

  has = () => true;

  element(point) {
    const onload = () => image.classList.toggle("coarse", image.naturalWidth <= COARSE);
    const onerror = () => image.replaceWith(span("picture absent", "picture missing"));
    const image = element("img", {
      className: "picture",
      alt: "",
      loading: "lazy",
      onload,
      onerror,
    });
    image.src = pictureOf[point];
    return image;
  }

  /** The first arguments of `drawImage`, or nothing yet: `whenLoaded`, if given, has it fetched. */
  source(point, whenLoaded) {
    if (!this.#kept.has(point) && whenLoaded) {
      if (this.#kept.size >= MOST_KEPT_FILES) this.#kept.delete(this.#kept.keys().next().value);
      this.#kept.set(point, element("img", { src: pictureOf[point], onload: whenLoaded }));
    }
    const image = this.#kept.get(point);
    return image && isLoaded(image) && [image, 0, 0, image.naturalWidth, image.naturalHeight];
  }
}

class Sprites {
  #texts = document.querySelectorAll(".sprite");
  #images = [];

  has = (point) => pictureOf[point] >= 0;

  element(point) {
    if (!this.has(point)) return span("picture absent", "no room for a picture");
    const { width, height } = packed.cells;
    const className = Math.max(width, height) <= COARSE ? "picture coarse" : "picture";
    const canvas = element("canvas", { width, height, className });
    const draw = () => {
      const source = this.source(point, draw);
      if (source) canvas.getContext("2d").drawImage(...source, 0, 0, width, height);
    };
    draw();
    return canvas;
  }

  source(point, whenLoaded) {
    const { width, height, step_x, step_y, columns, per_sprite } = packed.cells;
    const [number, cell] = [
      Math.floor(pictureOf[point] / per_sprite),
      pictureOf[point] % per_sprite,
    ];
    const image = (this.#images[number] ??= element("img", { src: this.#texts[number].text }));
    if (isLoaded(image)) {
      return [image, (cell % columns) * step_x, Math.floor(cell / columns) * step_y, width, height];
    }
    if (whenLoaded) image.addEventListener("load", whenLoaded, { once: true });
    return undefined;
  }
}

/** Null for a table. */
export const pictures = pictureOf && (packed.cells ? new Sprites() : new Files());

/** Draws a picture around a place, with `side` as its longer side. */
export function drawPicture(context, source, x, y, side) {
  const longer = Math.max(source[3], source[4]);
  const [width, height] = [(source[3] * side) / longer, (source[4] * side) / longer];
  const box = [x - width / 2, y - height / 2, width, height];
  context.imageSmoothingEnabled = longer > COARSE;
  context.drawImage(...source, ...box);
  context.strokeRect(...box);
}
