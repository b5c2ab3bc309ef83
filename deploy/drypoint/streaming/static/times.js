const UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
const TIME = new Intl.DateTimeFormat([], { timeStyle: "medium" });
const DATE_AND_TIME = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });

export const dateAndTime = (iso) => DATE_AND_TIME.format(new Date(iso));

/** With its date, unless that is today. */
export function clockTime(iso) {
  const when = new Date(iso);
  return (when.toDateString() === new Date().toDateString() ? TIME : DATE_AND_TIME).format(when);
}

/** Such as 20261231-235959, in the viewer's time zone. */
export function fileStamp(iso) {
  const when = new Date(iso);
  const local = new Date(when - when.getTimezoneOffset() * 60_000).toISOString();
  return local.slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
}

/** In its two largest units. */
export function duration(seconds) {
  if (seconds < 1) return `${seconds.toFixed(1)} s`;
  let left = Math.round(seconds);
  const parts = [];
  for (const [unit, length] of UNITS) {
    if (left >= length) parts.push(`${Math.floor(left / length)} ${unit}`);
    left %= length;
  }
  return parts.slice(0, 2).join(" ");
}
