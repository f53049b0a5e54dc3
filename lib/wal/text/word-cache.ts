const SLOTS = 256;

/**
 * Remembers what a few words mean. A Map would hash each newly cut string outside the compiled
 * code.
 */
export class WordCache<T> {
  readonly #words = new Array<string | undefined>(SLOTS).fill(undefined);
  readonly #meanings = new Array<T | undefined>(SLOTS).fill(undefined);
  readonly #find: (word: string) => T | undefined;

  constructor(find: (word: string) => T | undefined) {
    this.#find = find;
  }

  get(word: string): T | undefined {
    if (word === "") return undefined;
    const slot =
      (word.length * 37 + word.charCodeAt(0) * 11 + word.charCodeAt(word.length - 1)) % SLOTS;
    if (this.#words[slot] !== word) {
      this.#meanings[slot] = this.#find(word);
      this.#words[slot] = word;
    }
    return this.#meanings[slot];
  }
}
