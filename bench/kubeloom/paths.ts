// One small operator for each path of the engine that the other workloads do not take.
import { controller, defineIndex, defineOperator, generationChanged, type Controller } from 'kubeloom';
import { GROUP_SIZE, otherKind, widgetDigest, widgetKey, type Widget as Found } from '../inputs/widget.ts';
import { report } from '../operators/protocol.ts';
import type { Tally } from '../operators/tally.ts';
import { params, resyncs, tallied, Widget, widgetKind, type Config } from './common.ts';

const Gadget = widgetKind(otherKind(0));
const groupOf = ({ metadata }: Found): string => metadata.labels!.group;
const byGroup = defineIndex(Widget, 'group', groupOf);
const widgets = controller('widget').setup(tallied);

/** Tallies the Widget as the lookup returned it, so that a wrong lookup gives a wrong checksum. */
function observeAmong(found: Found[], { spec }: Found, tally: Tally): void {
  const expected = Math.min(GROUP_SIZE, params.objects - (spec.index - (spec.index % GROUP_SIZE)));
  const self = found.find((other) => other.spec.index === spec.index);
  tally.observe(self && found.length === expected ? self.spec : { ...spec, revision: 1e6 });
}

const OPERATORS: Record<string, () => Controller<Config>> = {
  index: () =>
    widgets
      .for(Widget)
      .indexes(byGroup)
      .reconcile(async (widget, { cache, deps }) =>
        observeAmong(await cache.list(byGroup, groupOf(widget)), widget, deps),
      ),

  labels: () =>
    widgets
      .for(Widget)
      .reconcile(async (widget, { cache, deps }) =>
        observeAmong(await cache.list(Widget, { labels: { group: groupOf(widget) } }), widget, deps),
      ),

  predicate: () =>
    widgets
      .for(Widget, { when: (widget, old) => widget.spec.replicas !== old?.spec.replicas })
      .reconcile((widget, { deps }) => deps.observe(widget.spec)),

  mapper: () =>
    widgets
      .for(Widget)
      .watches(Gadget, { map: (gadget) => widgetKey(gadget.spec.index) })
      .reconcile(async (widget, { cache, deps }) => deps.observe((await cache.get(Gadget, widget))!.spec)),

  'fan-out': () =>
    widgets
      .for(Widget)
      .watches(Gadget, { map: (_, { cache }) => cache.keys(Widget) })
      .reconcile(async ({ spec }, { cache, deps }) => {
        const gadget = await cache.get(Gadget, widgetKey(0));
        deps.observe({ ...spec, last: gadget!.spec.last });
      }),

  // Every key waits for an hour; a resync then brings each forward into the next second.
  requeue: () =>
    widgets
      .for(Widget)
      .source(resyncs)
      .reconcile(({ spec }, { trigger, deps }) => {
        const due = trigger.reasons.includes('requeue');
        deps.observe({ ...spec, last: due });
        if (!due) return { requeueAfter: deps.resyncing ? 1 + ((spec.index * 7919) % 1000) : '1h' };
      }),

  // Events that trigger nothing, then reconciles that no event caused. Only the last event passes the predicate.
  'main-thread': () =>
    widgets
      .for(Widget, { when: generationChanged })
      .source(resyncs)
      .reconcile(({ spec }, { deps }) => {
        deps.count();
        deps.mark('synced', spec.index);
        if (deps.resyncing) deps.mark('done', spec.index, spec.last ? widgetDigest(spec) : 0);
        else if (spec.last) report({ phase: 'played' });
      }),
};

export default defineOperator(import.meta.url, { controllers: [OPERATORS[params.path!]()] });
