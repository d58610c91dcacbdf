#!/usr/bin/env node
// Starting is most of a small build, and Node loads one CommonJS file far sooner than the package's ES modules. So
// `build` has a bundle of its own. The other commands load users' code, which must share the package's modules.

if (process.argv[2] === 'build') {
  require('node:module').enableCompileCache?.();
  require('./build-entry.cjs');
} else void import('./main.js');
