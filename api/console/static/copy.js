// Makes the copy buttons work. The console needs no other script, and without this one they stay hidden.
"use strict";

/** @param {HTMLElement} button It follows the element whose text it copies. */
async function copy(button) {
  const source = /** @type {Element} */ (button.previousElementSibling);
  getSelection()?.selectAllChildren(source);
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // Over plain HTTP a browser has no clipboard API.
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

for (const button of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-copy]"))) {
  button.hidden = false;
  button.addEventListener("click", () => copy(button));
}
