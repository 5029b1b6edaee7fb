/** A chat's transcript, with a note of which items the view has yet to get. */

import type { Item } from "./messages.ts";
import type { Moment } from "./protocol.ts";

type OfKind<Kind> = Item & { kind: Kind };

export class Items {
  readonly all: Item[] = [];
  private readonly changed = new Set<number>();

  add(item: Item): number {
    const index = this.all.length;
    this.put(index, item);
    return index;
  }

  /** Replaces an item, which keeps its moment. */
  put(index: number, item: Item): void {
    const moment = this.all[index]?.moment;
    this.all[index] = moment ? { ...item, moment } : item;
    this.changed.add(index);
  }

  setMoment(index: number, moment: Moment | undefined): void {
    const item = this.all[index];
    if (!item) return;
    this.all[index] = { ...item, moment };
    this.changed.add(index);
  }

  /** Replaces each item of that kind for which `change` returns another. */
  update<Kind extends Item["kind"]>(
    kind: Kind,
    change: (item: OfKind<Kind>) => Item | false,
  ): void {
    for (const [index, item] of this.all.entries()) {
      const changed = item.kind === kind && change(item as OfKind<Kind>);
      if (changed) this.put(index, changed);
    }
  }

  /** The items that have come or changed since the last call, in order. */
  takeChanges(): [number, Item][] {
    const indexes = [...this.changed].sort((a, b) => a - b);
    this.changed.clear();
    return indexes.flatMap((index) => (this.all[index] ? [[index, this.all[index]]] : []));
  }
}
