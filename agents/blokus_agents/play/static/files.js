// Records to and from the user's own disk.

import { html } from "./elements.js";

export function download({ name, text }) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/x-blokus-sgf" }));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A file's bytes in base 64. Decoding them is the table's job: old records are not UTF-8. */
export async function readRecord(file, limit) {
  if (file.size > limit) throw new Error(`${file.name} is too large: a record may have up to ${limit / 1024} KiB`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

/** A hidden input whose `click()` asks for a file. Any will do: logs of codes have no suffix of their own. */
export function fileChooser(onfile) {
  const onchange = ({ target }) => {
    if (target.files.length) onfile(target.files[0]);
    target.value = "";
  };
  return html("input", { type: "file", hidden: true, onchange });
}
