import { controller, defineOperator } from 'kubeloom';
import { tallied, Widget } from './common.ts';

/** A fixed amount of work, of about 0.2 ms. Spinning until a time would finish on a thread that gets no CPU. */
const ROUNDS = 120_000;

const widgets = controller('widget')
  .for(Widget)
  .setup(tallied)
  .reconcile(({ spec }, { deps: tally }) => {
    let hash = spec.index + 1;
    for (let round = 0; round < ROUNDS; round++) hash = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d);
    if (hash === 0) throw new Error('Each round is one-to-one, so only 0 leads to 0');
    tally.observe(spec);
  });

export default defineOperator(import.meta.url, { controllers: [widgets] });
