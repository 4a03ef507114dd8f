// The classes, each with a number key and a colour that it keeps for good.

// Names that `label` would refuse side by side: they differ in letter case, width or spacing.
const loosely = (name) =>
  name
    .replace(/[！-～]/g, (wide) => String.fromCharCode(wide.charCodeAt(0) - 0xfee0))
    .toLowerCase()
    .toUpperCase()
    .replace(/\s+/g, " ");

class Classes {
  /**
   * `keys` has a list of names for each key: the present one, then those that undo or redo may
   * bring back. The list of a free key is empty.
   */
  constructor(keys, inUse) {
    this.keys = structuredClone(keys);
    for (const name of [...inUse].sort()) {
      const own = this.keys.find((names) => names.includes(name));
      if (own?.[0] === name) continue;
      own?.splice(own.indexOf(name), 1);
      const taken = own && !inUse.has(own[0]) ? own : this.keys.find((names) => !names.length);
      if (taken) taken.unshift(name);
      else this.keys.push([name]);
    }
    this.names = this.keys.map(([name]) => name);
  }

  /** Return the class that `text` is another spelling of, or else `text`. */
  spelling(text, except) {
    const others = this.names.filter((name) => name !== undefined && name !== except);
    return others.includes(text) ? text : (others.find((name) => loosely(name) === loosely(text)) ?? text);
  }

  /** Return keys under which `name` takes the key of `old` as soon as it takes its clips. */
  keysToRename(old, name, { isEmpty }) {
    return this.keys.map((names) => {
      const others = names.filter((other) => other !== name);
      if (names[0] !== old) return others;
      if (!name) return [];
      return isEmpty ? [name, ...others] : [...others, name];
    });
  }
}
