// Searching an image's items by where they are: file, library, section, option or address.

import { addressOf, itemsOf } from "./data.js";
import { count, hex } from "./format.js";
import { matching } from "./matching.js";

/** Without `0x`, a short word such as `add` or `42` is only a word. */
export function addressIn(query) {
  const text = query.trim();
  if (/^0x[\da-f]+$/i.test(text)) return BigInt(text);
  const isAddress = /^[\da-f]{3,16}$/i.test(text) && (/\d/.test(text) || text.length >= 8);
  return isAddress ? BigInt(`0x${text}`) : null;
}

function spans(start, size, address) {
  return start !== null && BigInt(start) <= address && address - BigInt(start) < size;
}

/** More than one only where regions overlap. */
export function holdersOf(image, address) {
  if (image.held?.address !== address) {
    let [base, offset] = [];
    const items = itemsOf(image).filter((item) => {
      if (item.base !== base) [base, offset] = [item.base, Number(address - item.base)];
      return item.offset <= offset && offset < item.offset + item.size;
    });
    image.held = { address, items };
  }
  return image.held.items;
}

export function regionAt(image, address) {
  return image.regions.find(({ origin, size }) => spans(origin, size, address));
}

/** What is at an address, as a sentence. */
export function addressNote(image, address) {
  const [item] = holdersOf(image, address);
  if (item) {
    const offset = Number(address - addressOf(item));
    const where = offset ? `${count(offset)} B into` : "the start of";
    return `${hex(address)} is ${where} ${item.name}, in ${item.region}`;
  }
  // The linker leaves some sections out of a region's figure. Of those, only .tbss takes no room.
  const section = image.sections.find(
    ({ name, size, address: runs, load_address: stored }) =>
      !name.includes("tbss") && (spans(runs, size, address) || spans(stored, size, address)),
  );
  if (section)
    return `${hex(address)} is in section ${section.name}, which no region's figure counts`;
  const region = regionAt(image, address);
  return `${hex(address)} is ${region ? `free, in ${region.name}` : "in no region"}`;
}

/** The files of the options whose names match, and of those below them; and what they size. */
function optionMatches({ options }, pattern) {
  // Nearly any short word is in some option's name, and would bring all of its files.
  const word = pattern.source.toUpperCase();
  const isMeant = word === pattern.source || word.startsWith("CONFIG_");
  const named = options.filter(({ name }) =>
    isMeant ? pattern.test(name) : name === `CONFIG_${word}`,
  );
  const family = new Set(named);
  for (const { name } of family) {
    for (const option of options) if (option.parent === name) family.add(option);
  }
  return {
    files: new Set([...family].flatMap(({ sources }) => sources)),
    sized: new Map(named.flatMap(({ sizes }) => sizes.map((one) => [one.symbol, one.source]))),
  };
}

function inItemPlace(image, pattern) {
  const { source, object, section } = image.items;
  const { files, sized } = optionMatches(image, pattern);
  const has = (text) => text !== null && pattern.test(text);
  const inSource = source.values.map((path) => has(path) || files.has(path));
  const inObject = object.values.map(has);
  // A library's folder is in the build directory, and says nothing of a file whose path is known.
  const inLibrary = object.values.map((path) => has(path?.replace(/^[^(]*\//, "") ?? null));
  const inSection = section.values.map(has);
  const byPath = pattern.source.includes("\\.a") || pattern.source.includes("\\.o");
  return ({ index, symbol, source: path }) =>
    inSource[source.rows[index]] ||
    (path && !byPath ? inLibrary : inObject)[object.rows[index]] ||
    inSection[section.rows[index]] ||
    (sized.size > 0 && sized.get(symbol) === path);
}

/** A line that is pasted from a configuration file stands for its option. */
function withoutValue(query) {
  const line = /^\s*(?:-D)?(CONFIG_\w+)\s*=|^\s*#\s*(CONFIG_\w+) is not set/.exec(query);
  return line ? (line[1] ?? line[2]) : query;
}

export function searchItems(image, text) {
  const query = withoutValue(text);
  const found = matching(itemsOf(image), query, (pattern) => inItemPlace(image, pattern));
  const address = addressIn(query);
  return address === null ? found : [...new Set([...holdersOf(image, address), ...found])];
}
