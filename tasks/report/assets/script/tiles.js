// A sample as the page shows it everywhere: its picture, label, id and correction.

import { corrections, following } from "./corrections.js";
import { points } from "./data.js";
import { element, span } from "./dom.js";
import { pictures } from "./pictures.js";

/** `current` is the label that the run has for it. */
export function correctionInWords(id, current) {
  const { label, exclude, dismiss } = corrections.of(id);
  if (exclude) return "excluded";
  if (!label) return dismiss.length ? "✓ fine" : "";
  return label === current ? "✓ confirmed" : `→ ${label}`;
}

export function describe(point, remark) {
  const [id, label] = [points.id[point], points.label[point]];
  const badge = following(span("badge"), (node) => {
    node.textContent = correctionInWords(id, label);
    node.classList.toggle("excluded", corrections.of(id).exclude);
  });
  const words = span(
    "words",
    label && span("label", label),
    span(/^\d+$/.test(id) ? "id row" : "id", element("bdi", {}, id)),
    remark && span("remark", remark),
  );
  return [pictures?.element(point), words, badge].filter(Boolean);
}

export function tile(point, onChoose, remark) {
  const properties = {
    className: "tile",
    title: points.id[point],
    point,
    onclick: () => onChoose(point),
  };
  return element("button", properties, ...describe(point, remark));
}
