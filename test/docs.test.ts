import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, tempProject, typeErrors } from './support/project.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const docs = readdirSync(join(ROOT, 'docs')).filter((name) => name.endsWith('.md'));
const pages = ['README.md', 'CHANGELOG.md', ...docs.map((name) => `docs/${name}`)];

test("every TypeScript sample compiles, with the Website example as its './operator.ts'", async () => {
  const samples = pages.flatMap((page) =>
    [...read(page).matchAll(/^```ts\n(.*?)^```$/gms)].map(([, code], n) => [
      `${basename(page, '.md')}-${n + 1}.ts`,
      code,
    ]),
  );
  expect(samples.length).toBeGreaterThan(docs.length);
  const files = { ...Object.fromEntries(samples), 'operator.ts': read('examples/website/operator.ts') };
  expect(await typeErrors(tempProject(files, ['vitest', 'prom-client', '@kubernetes', '@opentelemetry']))).toBe('');
});

test('every link leads to a file and a heading, and the README lists every page', () => {
  const slug = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page;
      const hasHeading = () => [...read(target).matchAll(/^#+ (.*)$/gm)].some(([, text]) => slug(text) === anchor);
      return existsSync(join(ROOT, target)) && (!anchor || hasHeading()) ? [] : [`${page}: ${link}`];
    }),
  );
  expect(broken).toEqual([]);
  expect(docs.filter((name) => !read('README.md').includes(`(docs/${name})`))).toEqual([]);
});
