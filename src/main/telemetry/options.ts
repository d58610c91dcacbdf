import { type Duration, toMilliseconds } from '../../api/duration.ts';
import { ConfigError } from '../../api/errors.ts';
import { checkInteger, checkOptions } from '../../api/options.ts';

export interface EndpointOptions {
  /** 0 takes a free port, which `manager.endpoints` tells. */
  port: number;
  /** '127.0.0.1'. In a Pod give '::' or '0.0.0.0', since the kubelet and Prometheus call from outside. */
  host?: string;
}

export interface HealthOptions extends EndpointOptions {
  /** 1 minute. How long the engine may be stuck before /healthz fails. */
  stuckAfter?: Duration;
}

export interface TelemetryOptions {
  /** Serves /metrics. Off by default. */
  metrics?: EndpointOptions;
  /** Serves /readyz and /healthz. Off by default. With the host and port of `metrics`, one server does both. */
  health?: HealthOptions;
}

export interface TelemetrySettings {
  metrics: Required<EndpointOptions> | undefined;
  health: Required<EndpointOptions> | undefined;
  stuckAfter: number;
}

const ADDRESS = { port: 'any', host: 'string' } as const;

export function telemetrySettings({ metrics, health }: TelemetryOptions): TelemetrySettings {
  if (metrics) checkOptions('metrics', metrics, ADDRESS);
  if (health) checkOptions('health', health, { ...ADDRESS, stuckAfter: 'any' });
  return {
    metrics: metrics && addressOf('metrics', metrics),
    health: health && addressOf('health', health),
    stuckAfter: toMilliseconds(health?.stuckAfter ?? '1m', 'health.stuckAfter'),
  };
}

function addressOf(what: string, { port, host = '127.0.0.1' }: EndpointOptions): Required<EndpointOptions> {
  // Node would take it to mean every interface.
  if (host === '') throw new ConfigError(`${what}.host is empty. For every interface, give '::' or '0.0.0.0'`);
  return { host, port: checkInteger(`${what}.port`, port, 0, 65_535) };
}
