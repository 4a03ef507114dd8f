// Elements, colours and numbers, as every part of the page shows them.

// They tell apart with any colour vision, on light, on dark and on footage.
const COLOURS = ["#e69f00", "#3fa7e0", "#12b886", "#d47fb0", "#f0703a", "#9a8cf2", "#c2b800"];
const UNUSUAL = "#a98bf5";

export const $ = (selector) => document.querySelector(selector);

/** Make an element. Strings among the children stay text. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function painted(target, colour) {
  target.style.setProperty("--colour", colour);
  return target;
}

export const swatch = (colour) => painted(element("span", { className: "swatch" }), colour);

/** Return the name, key and colour of a class. A model of what is usual has the label null. */
export function look(classes, label) {
  const position = Object.keys(classes).indexOf(label);
  if (position < 0) return { name: label ? "removed class" : "unusual", colour: UNUSUAL };
  return { ...classes[label], colour: COLOURS[position % COLOURS.length] };
}

/** Write a time as a player does, such as 1:02:03.4. */
export function clock(seconds, decimals = 1) {
  const rounded = Number(seconds.toFixed(decimals));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export function duration(seconds) {
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
