// What page.py packed. A point is a sample that the page holds, known by its position.

import { byId } from "./dom.js";

export function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

/** Columns with one entry for each point; see `Points.packed`. */
async function unpackPoints({ texts, numbers }) {
  const arrays = Object.entries(numbers).map(async ([name, [type, content]]) => [
    name,
    new globalThis[type](await inflate(content).arrayBuffer()),
  ]);
  const values = {
    ...await inflate(texts).json(),
    ...Object.fromEntries(await Promise.all(arrays)),
  };
  const { id, axes, strongest, weights } = values;
  const n = id.length;
  const listed = strongest.length / n;
  let pointOfId;
  return {
    ...values,
    n,
    nAxes: axes.length / n,
    axis: (number) => axes.subarray(number * n, (number + 1) * n),
    withId: (wanted) => (pointOfId ??= new Map(id.map((each, i) => [each, i]))).get(wanted),
    neighborsOf: (point) =>
      Array.from(strongest.subarray(point * listed, (point + 1) * listed), (other, rank) => ({
        point: other,
        weight: weights[point * listed + rank],
      })).filter((neighbor) => neighbor.point >= 0),
  };
}

export const packed = JSON.parse(byId("data").textContent);
/** The declarations of the columns that the run has; see checks/column.py. */
export const columns = packed.points.columns;
const [unpacked, contents, places] = await Promise.all([
  unpackPoints(packed.points),
  inflate(packed.lists).json(),
  inflate(packed.pictureOf).json(),
]);
export const [points, pictureOf] = [unpacked, places];
export const { lists, alerts, warnings, skipped, earlier, excludedPictures, slots } = contents;
