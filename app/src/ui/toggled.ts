/** A list with an item in it, or not. */
export function toggled<T>(list: T[], item: T, isIn: boolean): T[] {
  return [...list.filter((other) => other !== item), ...(isIn ? [item] : [])];
}
