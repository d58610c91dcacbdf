#!/usr/bin/env node
// Starting is most of a small build, and Node loads one CommonJS file far sooner than the package's ES modules. So
// `build` has a bundle of its own. The other commands load users' code, which must share the package's modules.
const fs = require('node:fs');
const path = require('node:path');
const { Script } = require('node:vm');

/**
 * Runs a bundle, and keeps the code that V8 compiled for it during the first run that succeeds. Node's own compile
 * cache is missing from Node 20. The cache lies in the package, so only someone who can change the code can change it.
 */
function runCached(filename) {
  // V8 compares only the length of the source.
  const key = [fs.statSync(filename).mtimeMs, process.version, process.arch].join('-');
  const cache = path.join(__dirname, `../../chunks/build-${key}.cache`);
  let cachedData;
  try {
    cachedData = fs.readFileSync(cache);
  } catch {
    // There is none yet, or it is another user's.
  }
  const source = `(function (require, __filename) {${fs.readFileSync(filename, 'utf8')}\n})`;
  const script = new Script(source, { filename, cachedData });
  process.on('exit', (code) => {
    if (code !== 0 || script.cachedDataRejected === false) return;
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

if (process.argv[2] === 'build') runCached(path.join(__dirname, 'build-entry.cjs'));
else void import('./main.js');
