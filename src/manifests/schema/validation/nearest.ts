/** Edits that turn one word into the other, where swapping two neighbours counts as one. */
function distance(from: string, to: string): number {
  let older: number[] = [];
  let previous = Array.from({ length: to.length + 1 }, (_, column) => column);
  for (let row = 1; row <= from.length; row++) {
    const current = [row];
    for (let column = 1; column <= to.length; column++) {
      const replace = previous[column - 1] + (from[row - 1] === to[column - 1] ? 0 : 1);
      const swapped = row > 1 && column > 1 && from[row - 1] === to[column - 2] && from[row - 2] === to[column - 1];
      const swap = swapped ? older[column - 2] + 1 : Infinity;
      current.push(Math.min(replace, swap, previous[column] + 1, current[column - 1] + 1));
    }
    [older, previous] = [previous, current];
  }
  return previous[to.length];
}

const fold = (word: string): string => word.toLowerCase().replaceAll(/[-_]/g, '');

/** The candidate that `word` is most likely a misspelling of, if any is close. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  const wanted = fold(word);
  let limit = Math.min(3, Math.floor(wanted.length / 3));
  let best: string | undefined;
  for (const candidate of candidates) {
    const folded = fold(candidate);
    if (Math.abs(folded.length - wanted.length) > limit) continue;
    const edits = distance(wanted, folded);
    if (edits <= limit) [best, limit] = [candidate, edits - 1];
  }
  return best;
}
