// A polygon is its corners in one list: x, y, x, y, ...

/** A function that says whether a place lies inside. */
export function insideOf(corners) {
  const xs = Float64Array.from(corners.filter((_, i) => i % 2 === 0));
  const ys = Float64Array.from(corners.filter((_, i) => i % 2 === 1));
  const [left, right] = [Math.min(...xs), Math.max(...xs)];
  const [low, high] = [Math.min(...ys), Math.max(...ys)];
  return (x, y) => {
    if (x < left || x > right || y < low || y > high) return false;
    let isInside = false;
    for (let i = 0, j = xs.length - 1; i < xs.length; j = i++) {
      if (ys[i] > y === ys[j] > y) continue;
      if (x < xs[i] + ((xs[j] - xs[i]) * (y - ys[i])) / (ys[j] - ys[i])) isInside = !isInside;
    }
    return isInside;
  };
}

export const cornersOf = (polygon) =>
  Array.from({ length: polygon.length / 2 }, (_, i) => polygon.slice(2 * i, 2 * i + 2));
