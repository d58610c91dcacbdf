import { failure } from '../failure.ts';

export type Matcher = (text: string) => boolean;

export const isLiteral = (pattern: string): boolean => !/[\\.+*?()|[\]{}^$]/.test(pattern);

/** The syntax that JavaScript and RE2 share, with nothing repeated but single characters. */
const SHARED_SYNTAX = /^(?:(?:[\w/:@ .=,-]|\\[./d-]|\[\^?[\w.-]+\])[*+?]?|[|^$]|\((?!\?)|\))*$/;

/**
 * Compiles one of Go's regular expressions. A backtracking engine runs those on which it cannot take long, which is
 * nearly all; the others load an RE2 engine, whose time is linear.
 */
export function compilePattern(pattern: string, anchoring: 'whole' | 'anywhere'): Matcher {
  if (isLiteral(pattern)) return anchoring === 'whole' ? (text) => text === pattern : (text) => text.includes(pattern);
  const source = anchoring === 'whole' ? `^(?:${pattern})$` : pattern;
  const count = (symbols: RegExp): number => pattern.match(symbols)?.length ?? 0;
  const simple = pattern.length < 1000 && count(/[*+?]/g) <= 2 && count(/\(/g) <= 2 && SHARED_SYNTAX.test(pattern);
  try {
    const native = simple ? new RegExp(source, 'u') : undefined;
    let linear = native ? undefined : linearMatcher(source);
    return (text) => (native && text.length < 300 ? native.test(text) : (linear ??= linearMatcher(source))(text));
  } catch {
    if (simple) return compilePattern(`(?:${pattern})`, anchoring);
    throw failure(`'${pattern}' is not a valid regular expression`);
  }
}

function linearMatcher(source: string): Matcher {
  const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);
  const compiled = (require('re2js') as typeof import('re2js')).RE2JS.compile(source);
  return (text) => compiled.matcher(text).find();
}
