import type { Logger } from '../api/logger.ts';

const MAX_REMEMBERED = 1000;

/** A Warning header is `299 - "quoted text"`, in UTF-8. */
export function warningText(header: string): string {
  const text = Buffer.from(header, 'latin1').toString();
  return /^\d+ \S+ "(.*)"$/.exec(text)?.[1].replace(/\\(.)/g, '$1') ?? text;
}

/** Logs each of the server's warnings once: a deprecated version earns the same one on every request. */
export function warningLogger(log: Logger): (warning: string) => void {
  const seen = new Set<string>();
  return (warning) => {
    if (seen.has(warning)) return;
    if (seen.size === MAX_REMEMBERED) seen.clear();
    seen.add(warning);
    log.warn({ warning }, 'The API server gave a warning');
  };
}
