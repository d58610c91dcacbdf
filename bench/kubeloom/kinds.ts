import { controller, defineOperator } from 'kubeloom';
import { otherKind, widgetDigest } from '../inputs/widget.ts';
import { params, tallied, widgetKind } from './common.ts';

const kinds = params.kinds!;

const controllers = Array.from({ length: kinds }, (_, number) =>
  controller(`gadget-${number}`)
    .for(widgetKind(otherKind(number)))
    .setup(tallied)
    .reconcile(({ spec }, { deps: tally }) => {
      tally.count();
      tally.mark('done', spec.index * kinds + number, widgetDigest(spec));
    }),
);

export default defineOperator(import.meta.url, { controllers });
