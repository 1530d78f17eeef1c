// What a row of each list holds.

import { actionsFor, chooseButton, dismissButton, excludeButton, keepButton } from "./actions.js";
import { corrections, isEmpty, NO_CORRECTION } from "./corrections.js";
import { excludedPictures, points } from "./data.js";
import { button, byId, div, element, note, span } from "./dom.js";
import { revealMap } from "./map.js";
import { openSample } from "./sample.js";
import { selectOnly } from "./selection.js";
import { counted, grouped } from "./text.js";
import { correctionInWords, tile } from "./tiles.js";

const MOST_ABREAST = 9;

const reasonOf = (text) => element("p", { className: "reason" }, text);
const withPart = (point) => tile(point, openSample, points.part[point]);

const onTheMap = byId("explorer").matches(".no-plane") ? "in the gallery" : "on the map";

export const mapButton = (text, filter) =>
  button(`${text} ${onTheMap}`, () => {
    selectOnly(filter);
    revealMap();
  });

/** What there is to choose between copies by. */
function fileFacts(point, isBest) {
  const [width, height, sharpness] = ["width", "height", "sharpness"].map((n) => points[n][point]);
  return note(
    isBest && span("best", "Best. "),
    !Number.isNaN(width) && `${width}\u00a0×\u00a0${height}. `,
    !Number.isNaN(sharpness) && `Sharpness ${sharpness.toFixed(2)}.`,
  );
}

function groupRow({ points: members, reason, best, certainty }, name, kind) {
  const keepable = (point, i) =>
    div(
      "member",
      withPart(point),
      fileFacts(point, point === best),
      keepButton(`${i + 1}`, point, members),
    );
  // One of each part and label first, since those are what there is to choose between.
  const kinds = members.map((point) => `${points.part[point]}\n${points.label[point]}`);
  const isFirst = (_, i) => kinds.indexOf(kinds[i]) === i;
  const shown = [...new Set([best ?? members[0], ...members.filter(isFirst), ...members])].slice(
    0,
    MOST_ABREAST,
  );
  const all = `Show all ${grouped(members.length)}`;
  return [
    div("abreast", ...shown.map(keepable)),
    div(
      "verdict",
      reasonOf(reason),
      certainty && note(certainty),
      div(
        "actions",
        chooseButton(members, "Label all…"),
        excludeButton(members, "Exclude all"),
        dismissButton(members, kind),
        mapButton(all, { case: name }),
      ),
    ),
  ];
}

export function caseRow(found, name, kind) {
  const { points: [point, ...others], reason, witnesses } = found;
  if (others.length) return groupRow(found, name, kind);
  return [
    div("abreast", div("suspect", withPart(point)), ...witnesses.map(withPart)),
    div("verdict", reasonOf(reason), actionsFor(point, [kind])),
  ];
}

export function alertRow({ message, points: members, absent }, position) {
  const list = element("textarea", { readOnly: true, rows: 5, "aria-label": "Ids" });
  list.value = absent.join("\n");
  return [
    div("abreast", ...members.slice(0, MOST_ABREAST).map(withPart), absent.length && list),
    div(
      "verdict",
      reasonOf(message),
      absent.length && note(`${counted(absent.length, "id")} that this run does not hold.`),
      members.length &&
        mapButton(`Show all ${grouped(members.length)}`, { alert: position + 1 }),
    ),
  ];
}

export const warningRow = (text) => [div("verdict", reasonOf(text))];
export const skippedRow = ({ id, reason }) => [span("id", id), div("verdict", reasonOf(reason))];

const pictureOfExcluded = new Map(excludedPictures);

/** An input that this run left out, and that is therefore no point. */
function formerTile(id) {
  const src = pictureOfExcluded.get(id);
  return div("", src && element("img", { src, alt: "", className: "picture" }), span("id", id));
}

export function correctionRow(id) {
  const point = points.withId(id);
  const isPending = corrections.pending.has(id);
  const words = correctionInWords(id, isPending ? points.label[point] : undefined) || "withdrawn";
  const was = corrections.appliedTo(id).source_label ?? points.label[point];
  const withdraw = () => corrections.make([[id, NO_CORRECTION]]);
  const restore = () => corrections.make([[id, corrections.applied.get(id)]]);
  return [
    div("abreast", point === undefined ? formerTile(id) : withPart(point)),
    div(
      "verdict",
      reasonOf(words),
      was && was !== corrections.of(id).label && note(`The source labels it ${was}.`),
      note(isPending ? "Not applied yet." : "In the table that this run read."),
      !isEmpty(corrections.of(id))
        ? button("Withdraw", withdraw)
        : corrections.applied.has(id) && button("Restore", restore),
    ),
  ];
}
