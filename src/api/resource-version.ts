const ORDERED = /^[1-9]\d*$/;

/**
 * Negative if `a` is older than `b`, for two versions of one resource type. Extension servers may use versions that
 * have no order: two different ones give NaN, so every comparison with the result is false.
 */
export function compareVersions(a: string, b: string): number {
  if (a === b) return 0;
  if (!ORDERED.test(a) || !ORDERED.test(b)) return NaN;
  return a.length - b.length || (a < b ? -1 : 1);
}
