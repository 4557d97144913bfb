// Builds elements. Strings only ever become text nodes and attribute values, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(2).filter(Boolean));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const ICONS = {
  new: "M12 5v14M5 12h14",
  load: "M4 19V6h6l2 2h7v3M4 19l3-8h15l-3 8z",
  save: "M12 4v11m-4-4 4 4 4-4M5 19h14",
  review: "M4 4v16h16M7 15l4-5 3 3 5-6",
  help: "M9 9a3 3 0 1 1 4.5 2.6c-1 .6-1.5 1.2-1.5 2.4M12 18v.01",
  turn: "M19 12a7 7 0 1 1-2.5-5.4L19 9m0-5v5h-5",
  turnBack: "M5 12a7 7 0 1 0 2.5-5.4L5 9m0-5v5h5",
  flip: "M12 3v18M8.5 8 3 17h5.5zM15.5 8 21 17h-5.5z",
  tip: "M8 20c6 0 8-4 8-8V5m-4 3 4-4 4 4",
  roll: "M4 17c0-6 4-8 8-8h7m-3-4 4 4-4 4",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5M10 10h4v4h-4z",
  place: "m5 13 4.5 4.5L19 7",
  undo: "M9 5 4 10l5 5M4 10h10a5 5 0 0 1 0 10h-3",
  hint: "M9.5 20h5M9.5 16.5c0-2.5-3-3.5-3-7a5.5 5.5 0 0 1 11 0c0 3.5-3 4.5-3 7z",
  first: "M7 6v12M17 6l-6 6 6 6",
  previous: "m15 6-6 6 6 6",
  next: "m9 6 6 6-6 6",
  last: "M17 6v12M7 6l6 6-6 6",
};

export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

/** A button. With `bare`, the label is only for screen readers and the tooltip. */
export function button(label, onclick, { picture, key, kind = "", bare = false } = {}) {
  const title = key ? `${label} (${key})` : label;
  return html(
    "button",
    { type: "button", class: kind, "aria-label": label, title, onclick },
    picture && icon(picture),
    !bare && html("span", {}, label),
  );
}

/** A drop-down list of [value, label] pairs. `onpick` gets the value itself, whatever its type. */
export function select(label, choices, chosen, onpick) {
  const onchange = (event) => onpick(choices[event.target.selectedIndex][0]);
  const options = choices.map(([value, text]) => html("option", { selected: value === chosen }, text));
  return html("select", { "aria-label": label, onchange }, options);
}

/** Replaces an element's children, and gives the focus back to the control of the same name. */
export function refill(parent, ...children) {
  const active = parent.getRootNode().activeElement;
  const label = parent.contains(active) && active.getAttribute("aria-label");
  parent.replaceChildren(...children.flat().filter(Boolean));
  const controls = label ? [...parent.querySelectorAll("[aria-label]")] : [];
  controls.find((control) => control.getAttribute("aria-label") === label)?.focus({ preventScroll: true });
}

/** Sets text only if it differs, so that a live region does not repeat itself. */
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Starts a sentence with a capital, unless it starts with a cell's or a file's name. */
export const capital = (text) => text.replace(/^[a-z](?=[a-z']*(?: |$))/, (letter) => letter.toUpperCase());
