// Runs a user's operator until it has reconciled every object once, or for a minute.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import type { Operator } from 'kubeloom';
import { importModule } from '../../src/shared/operator-module.ts';
import { report } from '../operators/protocol.ts';

const LONGEST_PASS = 60_000;

const [file, workers, optionsFile] = process.argv.slice(2);
// The copy of kubeloom that the operator itself imports.
const entry = pathToFileURL(createRequire(file).resolve('kubeloom/manager')).href;
const { Manager } = (await import(entry)) as typeof import('kubeloom/manager');
const operator = (await importModule(pathToFileURL(file).href)).default as Operator<unknown>;
const options = optionsFile ? (JSON.parse(readFileSync(optionsFile, 'utf8')) as object) : {};
const manager = new Manager(operator, { ...options, kubeConfig: process.env.KUBECONFIG, workers: Number(workers) });

function progress(phase: string): void {
  const sum = (field: 'reconciles' | 'errors'): number =>
    manager.stats().controllers.reduce((total, controller) => total + controller[field], 0);
  report({ phase, reconciles: sum('reconciles'), errors: sum('errors') });
}

const stop = new AbortController();
process.stdin.on('end', () => stop.abort()).resume();
const running = manager.run(stop.signal);
await Promise.race([running, manager.ready]);
progress('ready');
await Promise.race([running, manager.settle({ horizon: 0 }), sleep(LONGEST_PASS, undefined, { ref: false })]);
progress('done');
await running;
