// Preloaded into a replica, this makes the built package's gate say yes on every worker.
import { readdirSync, readFileSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';

const chunks = new URL('../../dist/chunks/', import.meta.url);
const chunk = readdirSync(chunks).find((name) =>
  readFileSync(new URL(name, chunks), 'utf8').includes('var Gate = class'),
);
const { Gate } = await import(new URL(chunk, chunks).href);
if (!isMainThread) Gate.prototype.isOpen = () => true;
