import type { Condition, KubeObject } from 'kubeloom';

/** The custom resource of the operator workloads. The peers in other languages declare the same fields. */
export interface Widget extends KubeObject {
  spec: WidgetSpec;
  status?: { conditions?: Condition[]; observedGeneration?: number; round?: string };
}

export interface WidgetSpec {
  description: string;
  env: { name: string; value: string }[];
  image: string;
  index: number;
  /** No later revision of this object will come. */
  last: boolean;
  ports: { name: string; port: number }[];
  replicas: number;
  resources: Record<string, string>;
  revision: number;
  /** When the replay server sent this revision, in microseconds since 1970. */
  sentAt?: string;
}

export const WIDGET = { group: 'bench.example.com', version: 'v1', kind: 'Widget', plural: 'widgets' };
export const API_VERSION = `${WIDGET.group}/${WIDGET.version}`;
/** The other kinds of the replay server, which have the same fields. */
export const otherKind = (number: number): string => `Gadget${number}`;
export const pluralOf = (kind: string): string => `${kind.toLowerCase()}s`;

/** How many objects share a `group` label, however many objects there are. */
export const GROUP_SIZE = 10;
export const NAMESPACES = 20;

export const widgetKey = (index: number): { namespace: string; name: string } => ({
  namespace: `team-${index % NAMESPACES}`,
  name: `widget-${index}`,
});

/** What a reconciler works out from an object. It is wrong for an old revision, or for text that was decoded wrongly. */
export function widgetDigest({ description, env, index, ports, replicas, revision }: WidgetSpec): number {
  let digest = index + replicas + revision + env.length + Buffer.byteLength(description);
  for (const { port } of ports) digest += port;
  return digest;
}
