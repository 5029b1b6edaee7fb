/** What `verify` and `prove` say of some edits. */

import type { Verdict } from "../src/protocol.ts";
import { capitalized } from "../src/wording.ts";
import { element, icon } from "./dom.ts";

export function verdictLabel({ verified, proven }: Verdict): HTMLElement {
  const [style, name, words] =
    verified === null
      ? ["muted", "circle-large", "Not verified"]
      : !verified
        ? ["failed", "error", "Failed verification"]
        : proven
          ? ["passed", "verified-filled", "Verified, proven"]
          : ["passed", "pass", "Verified"];
  const title = verified && proven ? "The tests pass, and fail without the change" : "";
  return Object.assign(element("span", `verdict ${style}`, icon(name), words), { title });
}

/** Whatever the proof found beyond "proven", such as that existing tests were changed. */
export function proofCaveat({ verified, proof }: Verdict): HTMLElement | false {
  const words = verified ? proof.replace(/^proven(; |$)/, "") : "";
  return !!words && element("p", "caveat", icon("warning"), `${capitalized(words)}.`);
}
