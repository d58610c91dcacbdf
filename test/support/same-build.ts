import { expect } from 'vitest';
import { kubeloom, runProgram } from './cli.ts';
import { tool } from './tools.ts';

/** Runs `build` with us and then with kustomize, expects `code` and the same output of both, and gives our result. */
export async function sameBuild(args: string[], { code = 0, ...options }: any = {}) {
  const ours = await kubeloom(['build', ...args], options);
  const theirs = await runProgram(await tool('kustomize'), ['build', ...args], options);
  expect(theirs.code, theirs.stderr).toBe(code);
  expect(ours.code, ours.stderr).toBe(code);
  expect(ours.stdout).toBe(theirs.stdout);
  return ours;
}
