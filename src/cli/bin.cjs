#!/usr/bin/env node
// Starting is most of a small build, and Node loads one CommonJS file far sooner than the package's ES modules. So
// `build` and `validate` have bundles of their own. `run` and `generate` load users' code, which must share the
// package's modules.
const fs = require('node:fs');
const path = require('node:path');
const { Script } = require('node:vm');

/**
 * Runs a command's bundle, and keeps the code that V8 compiled for it during the first run that does its work.
 * Node's own compile cache is missing from Node 20. The cache lies in the package, so only someone who can change the
 * code can change it.
 */
function runCached(command, goodCodes) {
  const filename = path.join(__dirname, `${command}-entry.cjs`);
  // V8 compares only the length of the source.
  const key = [fs.statSync(filename).mtimeMs, process.version, process.arch].join('-');
  const cache = path.join(__dirname, `../../chunks/${command}-${key}.cache`);
  let cachedData;
  try {
    cachedData = fs.readFileSync(cache);
  } catch {
    // There is none yet, or it is another user's.
  }
  const source = `(function (require, __filename) {${fs.readFileSync(filename, 'utf8')}\n})`;
  const script = new Script(source, { filename, cachedData });
  process.on('exit', (code) => {
    if (!goodCodes.includes(code) || script.cachedDataRejected === false) return;
    try {
      const partial = `${cache}.${process.pid}.cache`;
      const descriptor = fs.openSync(partial, 'wx');
      fs.writeFileSync(descriptor, script.createCachedData());
      fs.fsyncSync(descriptor);
      fs.renameSync(partial, cache);
    } catch {
      // The package is read-only.
    }
  });
  script.runInThisContext()(require, filename);
}

if (process.argv[2] === 'build') runCached('build', [0]);
else if (process.argv[2] === 'validate') runCached('validate', [0, 1]);
else void import('./main.js');
