import { controller, defineOperator } from 'kubeloom';
import { ConfigMap } from 'kubeloom/kinds';
import { widgetDigest } from '../inputs/widget.ts';
import { params, resyncs, tallied, Widget } from './common.ts';

const round = params.round!;

// Unlike the peers, it compares nothing itself: leaving out a write that changes nothing is kubeloom's job.
const widgets = controller('widget')
  .for(Widget)
  .owns(ConfigMap, { labels: { round } })
  .source(resyncs)
  .setup(tallied)
  .reconcile(async (widget, { apply, status, deps: tally }) => {
    const { metadata, spec } = widget;
    const written = widget.status?.round === round;
    tally.count();
    await apply(ConfigMap, {
      metadata: { name: `${metadata.name}-${round}`, labels: { round } },
      data: { description: spec.description, image: spec.image },
    });
    status.set({ observedGeneration: metadata.generation, round });
    if (written) tally.mark('synced', spec.index);
    if (tally.resyncing) tally.mark('done', spec.index, widgetDigest(spec));
  });

export default defineOperator(import.meta.url, { controllers: [widgets] });
