/** VS Code hears of a key in the view only after the page has, so a chord would type its letter. */

const MODIFIERS = ["Control", "Alt", "Shift", "Meta"];

export function keepChordsOutOfText(): void {
  let inChord = false;
  document.addEventListener(
    "keydown",
    (event) => {
      if (MODIFIERS.includes(event.key)) return;
      if (inChord) event.preventDefault(); // VS Code still gets the key
      // Tandem's chords start with Ctrl+Alt+K, and VS Code's own with Ctrl+K, or Cmd+K on a Mac.
      const own = navigator.userAgent.includes("Mac") ? event.metaKey : event.ctrlKey;
      const held = (own || (event.ctrlKey && event.altKey)) && !event.getModifierState("AltGraph");
      inChord = !inChord && held && !event.shiftKey && (event.code === "KeyK" || event.key === "k");
    },
    { capture: true },
  );
  window.addEventListener("blur", () => (inChord = false));
}
