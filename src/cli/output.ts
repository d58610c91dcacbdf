/** A reader such as `head` may stop early. The command still finishes, and its exit code still says how it went. */
export function guardStdout(): void {
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code === 'EPIPE') return;
    console.error(`Error: cannot write the output: ${error.message}`);
    process.exit(1);
  });
}

/** Writes to stdout (1) or stderr (2) without loading Node's streams, which takes as long as a small build. */
export function writeDirectly(descriptor: 1 | 2, text: string | Uint8Array): void {
  const bytes = typeof text === 'string' ? Buffer.from(text) : text;
  let written = 0;
  try {
    // A Windows console needs the stream to decode UTF-8.
    while (written < bytes.length && process.platform !== 'win32') {
      written += process.getBuiltinModule('node:fs').writeSync(descriptor, bytes, written);
    }
  } catch {
    // The stream waits for a full pipe that does not block, and reports any other failure.
  }
  if (written === bytes.length) return;
  if (descriptor === 1) guardStdout();
  else if (process.stderr.listenerCount('error') === 0) process.stderr.on('error', () => {});
  (descriptor === 1 ? process.stdout : process.stderr).write(bytes.subarray(written));
}
