/** Cuts a text to `maxBytes` of UTF-8, with an ellipsis. A character that is cut in two becomes U+FFFD. */
export function clip(text: string, maxBytes: number): string {
  if (Buffer.byteLength(text) <= maxBytes) return text;
  return `${Buffer.from(text).toString('utf8', 0, maxBytes - 6)}…`;
}
