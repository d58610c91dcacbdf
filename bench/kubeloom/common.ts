import { defineResource, type Resource } from 'kubeloom';
import { pluralOf, WIDGET, widgetKey, type Widget as WidgetObject } from '../inputs/widget.ts';
import { readParams } from '../operators/protocol.ts';
import { Tally } from '../operators/tally.ts';

export interface Config {
  tally: SharedArrayBuffer;
}

export const params = readParams();

export const widgetKind = (kind: string): Resource<WidgetObject> =>
  defineResource<WidgetObject>({ ...WIDGET, kind, plural: pluralOf(kind) });
export const Widget = widgetKind(WIDGET.kind);

export const tallied = ({ config }: { config: Config }): Tally => new Tally(config.tally);

/** A source that reconciles every Widget again when the harness asks for a resync. */
export async function resyncs(enqueue: (key: { name: string }) => void, signal: AbortSignal): Promise<void> {
  const all = (): void => {
    for (let index = 0; index < params.objects; index++) enqueue(widgetKey(index));
  };
  process.stdin.on('resync', all);
  await new Promise((resolve) => signal.addEventListener('abort', resolve));
}
